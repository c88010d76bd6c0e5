"""Sending each finished trace to a collector, or to the program's own tracer provider."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from opentelemetry import trace as otel
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from sk_magics.base.errors import ArgumentError, SkError, warn
from sk_magics.connectors.opentelemetry import conventions
from sk_magics.models.gateway import Gateway
from sk_magics.models.local import is_local
from sk_magics.tracing.span import MAX_SPANS, Span
from sk_magics.tracing.trace import Trace

_DELAY_MILLISECONDS = 1000
_NANOSECONDS = 10**9


class TraceExport:
    """A kernel's traces on their way out. Spans are sent in the background, and when the process ends."""

    def __init__(
        self, gateway: Gateway, to: str | otel.TracerProvider | None, headers: Mapping[str, str] | None, content: bool
    ) -> None:
        if to is None and not headers and not isinstance(otel.get_tracer_provider(), otel.ProxyTracerProvider):
            to = otel.get_tracer_provider()
        if not (to is None or isinstance(to, str) or (isinstance(to, otel.TracerProvider) and not headers)):
            raise ArgumentError("Traces go to a collector's URL, with any headers, or to a TracerProvider.")
        self._gateway, self._has_content = gateway, content
        self._provider = to if isinstance(to, otel.TracerProvider) else _provider(to, headers)
        self._owns_provider = self._provider is not to
        self._tracer = self._provider.get_tracer("sk_magics")
        for earlier in [each for each in gateway.traces.listeners if isinstance(each, TraceExport)]:
            earlier.stop()
        gateway.traces.listeners.append(self)

    def flush(self) -> None:
        """Send the spans that are waiting."""
        if hasattr(self._provider, "force_flush"):
            self._provider.force_flush()

    def stop(self) -> None:
        """Send the spans that are waiting, and export no more."""
        if self in self._gateway.traces.listeners:
            self._gateway.traces.listeners.remove(self)
            if self._owns_provider and isinstance(self._provider, TracerProvider):
                self._provider.shutdown()
            else:
                self.flush()

    def __call__(self, trace: Trace) -> None:
        try:
            self._export(trace.root, None, trace)
        except Exception as error:  # the run's result has been paid for
            warn(f"The trace was not exported: {type(error).__name__}: {error}")

    def __repr__(self) -> str:
        return f"<TraceExport {'with' if self._has_content else 'without'} prompts and replies>"

    def _export(self, span: Span, parent: Context | None, trace: Trace) -> None:
        def clock(seconds: float) -> int:
            return int(trace.started_at * _NANOSECONDS) + int((seconds - trace.root.start) * _NANOSECONDS)

        attributes = conventions.facts(span) | (conventions.content(span) if self._has_content else {})
        if conventions.is_request(span):
            attributes |= self._server_of(span.name)
        if span is trace.root and trace.left_out:
            attributes["sk_magics.spans_left_out"] = trace.left_out
        kind = otel.SpanKind.CLIENT if conventions.is_request(span) else otel.SpanKind.INTERNAL
        sent = self._tracer.start_span(conventions.name(span), parent, kind, attributes, start_time=clock(span.start))
        if span.error:  # an error's message may quote a prompt, a reply or an argument
            sent.set_status(otel.StatusCode.ERROR, span.error if self._has_content else attributes["error.type"])
        for child in span.children:
            self._export(child, otel.set_span_in_context(sent), trace)
        sent.end(clock(span.start + span.seconds))

    def _server_of(self, model: str) -> conventions.Attributes:
        if is_local(model):
            return {"gen_ai.provider.name": "sk_magics.local"}
        try:
            endpoint = self._gateway.config.resolve().endpoint
        except SkError:  # which is then why the request failed
            endpoint = None
        provider = "azure.ai.openai" if endpoint and endpoint.kind == "azure" else "openai"
        address = {"server.address": urlsplit(endpoint.url).hostname} if endpoint else {}
        return {"gen_ai.provider.name": provider, **address}


def _provider(url: str | None, headers: Mapping[str, str] | None) -> TracerProvider:
    """With no URL, the exporter reads the OTEL_EXPORTER_OTLP_ variables."""
    if url is not None:
        if (parts := urlsplit(url.strip())).scheme not in ("http", "https") or not parts.netloc:
            raise ArgumentError("A collector's URL looks like http://localhost:4318.")
        _check_own_headers(parts.netloc)
        url = parts._replace(path=parts.path.rstrip("/").removesuffix("/v1/traces") + "/v1/traces").geturl()
    provider = TracerProvider(
        resource=Resource.create({SERVICE_NAME: os.environ.get("OTEL_SERVICE_NAME", "sk_magics")})
    )
    exporter = OTLPSpanExporter(url, headers=dict(headers) if headers else None)
    # A trace arrives all at once, and the default queue would drop most of a large one.
    provider.add_span_processor(BatchSpanProcessor(exporter, 5 * MAX_SPANS, _DELAY_MILLISECONDS))
    return provider


def _check_own_headers(host: str) -> None:
    """The exporter adds the environment's headers whatever the URL, and they may hold another collector's key."""
    url, headers = (
        os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")
        for name in ("ENDPOINT", "HEADERS")
    )
    if url and headers and urlsplit(url).netloc.lower() != host.lower():
        raise ArgumentError(
            "OTEL_EXPORTER_OTLP_HEADERS is set for another collector, and would be sent to this one. "
            "Unset it, or give no URL."
        )
