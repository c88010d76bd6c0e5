"""The one way to a model. Every request passes here, to be traced, and replayed or sent."""

import contextlib
import dataclasses
import functools
from array import array
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

import orjson

from sk_magics.base import bridge
from sk_magics.base.errors import AccessError, ArgumentError, ContextFullError
from sk_magics.base.usage import Usage
from sk_magics.base.wire import encode, fingerprint
from sk_magics.models import vectors
from sk_magics.models.config import Config, Role
from sk_magics.models.live import LiveModels
from sk_magics.models.reply import OnText, Reply, Request
from sk_magics.models.scope import current_scope
from sk_magics.models.variables import Found
from sk_magics.recording.recording import Recording
from sk_magics.recording.shelf import Slot
from sk_magics.tracing.span import Span
from sk_magics.tracing.trace import TraceLog

_BATCH_TEXTS, _BATCH_BYTES = 256, 280_000  # OpenAI takes 300,000 tokens a request, and a token has at least a byte


class _Lookup:
    """One request's place in the recording and in the journal, whichever are open."""

    def __init__(
        self, recording: Recording | None, request: Request, row: str | None, *, is_sampled: bool, is_paid: bool
    ) -> None:
        self._recording, self._request = recording, request
        self._journal = current_scope().journal if is_paid else None
        self._recorded: Slot | None = None
        self._journalled: Slot | None = None
        self.key = fingerprint(request) if recording or self._journal else ""
        self.found: dict[str, Any] | None = None
        self.source = "live"
        if recording:
            self._recorded = recording.claim(self.key, row) if is_sampled else recording.claim_only_sample(self.key)
            if found := self._recorded.reply:
                self.found, self.source = found, "replayed"
                return
            if recording.mode == "replay":
                raise recording.miss(self._recorded, request)
        if self._journal:
            self._journalled = self._journal.claim(self.key, row)
            if found := self._journalled.reply:
                self.found, self.source, self._journalled = found, "resumed", None
                self.save(lambda: found)

    def save(self, reply: Callable[[], dict[str, Any]]) -> None:
        if self._recording and self._recorded:
            self._recording.save(self._recorded, self._request, reply())
        if self._journal and self._journalled:
            self._journal.save(self._journalled, reply())


class Gateway:
    """A kernel's models, traces and recording. All its coroutines run on the engine."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.traces = TraceLog()
        self.recording: Recording | None = None
        self.live = LiveModels()

    def model(self, role: Role = "chat", named: str | None = None) -> str:
        """The name of the model that a request would go to."""
        if named := named or self.config.named(role):  # this spares each request a look at the environment
            return self.config.resolve().full_name(named) if named.lower().endswith(".gguf") else named
        return self.default_model(role).value

    def default_model(self, role: Role) -> Found:
        return self.config.resolve().model(role, self.recording.models.get(role) if self.recording else None)

    def portable_config(self) -> Config:
        """The settings for another process: no key, and the same server and models whatever its environment says."""
        endpoint = self.config.resolve().endpoint
        config = dataclasses.replace(self.config, api_key=None, base_url=endpoint.url if endpoint else None)
        with contextlib.suppress(AccessError):  # a Python function needs no model
            config = dataclasses.replace(config, model=self.model(), embedding_model=self.model("embedding"))
        return config

    def _chosen_model(self, role: Role, named: str | None) -> str:
        model = self.model(role, named)
        if self.recording and not named:
            self.recording.use_model(role, model)
        return model

    async def complete(
        self,
        request: Request,
        on_text: OnText | None = None,
        *,
        details: dict[str, Any] | None = None,
        recovers_from_overflow: bool = False,
        is_quiet: bool = False,
    ) -> Reply:
        """The model's reply, streamed into `on_text` if that is given. `details` go into the trace.

        With `is_quiet`, the reply's warnings are not passed on. A caller that reacts to a full context says so. The
        overflow is then recorded, and a replay takes the same path.
        """
        model = self._chosen_model("chat", request.get("model"))
        merged = {"model": model, **self.config.defaults, **request}
        request = {name: value for name, value in merged.items() if value is not None} | {"model": model}
        with Span(self.traces, "model", model) as span:
            span.set_request(request)
            span.details.update(details or ())
            scope = current_scope()
            twins = scope.twins if request.get("temperature") == 0 else None
            answer = functools.partial(self._answer, request, on_text, span, recovers_from_overflow)
            if twins is None:
                reply = await answer(scope.row)
            else:
                async with twins.locks[key := fingerprint(request)]:
                    if key not in twins.replies:
                        reply = await answer(twins.row)
                        twins.replies[key] = encode(reply.to_json())
                    else:
                        reply, span.details["source"] = Reply.from_json(orjson.loads(twins.replies[key])), "shared"
            span.set_reply(reply.message)
            span.details["finish"] = reply.finish
            for warning in () if is_quiet else reply.warnings:
                span.warn(warning)
            return reply

    async def _answer(
        self, request: Request, on_text: OnText | None, span: Span, records_overflow: bool, row: str | None
    ) -> Reply:
        lookup = _Lookup(self.recording, request, row, is_sampled=True, is_paid=True)
        span.details["source"] = lookup.source
        if lookup.found is None:
            await bridge.to_engine()
            try:
                reply = await self.live.complete(self.config, request, on_text, span)
            except ContextFullError:
                if records_overflow:
                    lookup.save(lambda: {"context_full": True})
                raise
            lookup.save(reply.to_json)
            self.live.spending.check_measured(self.config)
        elif "context_full" in lookup.found:
            raise ContextFullError(f"The request is longer than the context of {request['model']}.")
        else:
            reply = Reply.from_json(lookup.found)
            span.add_usage(reply.usage)
            if on_text and reply.text:
                on_text(reply.text)
        reply.stored_as = lookup.key, row
        return reply

    def disown(self, replies: Sequence[Reply]) -> None:
        """Say that these replies were of no use, so that a resumed map asks again."""
        if journal := current_scope().journal:
            for reply in replies:
                journal.disown(*reply.stored_as)

    async def embed(
        self, texts: Sequence[str], model: str | None = None, on_batch: Callable[[int], None] | None = None
    ) -> list["array[float]"]:
        """A vector for each text. Texts are recorded one by one, so a replay may batch them differently."""
        if not all(text.strip() for text in texts):
            raise ArgumentError("A blank text cannot be embedded.")
        model = self._chosen_model("embedding", model)
        with Span(self.traces, "embedding", model, {"texts": texts}) as span:
            lookups = {
                text: _Lookup(
                    self.recording, {"model": model, "input": text}, current_scope().row, is_sampled=False, is_paid=True
                )
                for text in dict.fromkeys(texts)
            }
            stored = {text: lookup.found for text, lookup in lookups.items() if lookup.found}
            known = {text: vectors.decode(found["embedding"]) for text, found in stored.items()}
            span.add_usage(sum((Usage(**found["usage"]) for found in stored.values() if "usage" in found), Usage()))
            span.details["source"] = "live" if len(known) < len(lookups) else "replayed"
            if on_batch and known:
                on_batch(len(known))
            for batch in batches([text for text in lookups if text not in known]):
                embedded, usage = await self.live.embed(self.config, model, batch, span)
                known.update(zip(batch, embedded, strict=True))
                for text in batch:
                    share = usage if text is batch[0] else None  # the first text carries the whole request's usage
                    lookups[text].save(lambda: _stored_vector(known[text], share))  # noqa: B023 (called at once)
                self.live.spending.check_measured(self.config)
                if on_batch:
                    on_batch(len(batch))
            span.set_output(f"{len(texts):,} vectors" if len(texts) != 1 else "1 vector")
            return [known[text] for text in texts]

    async def recorded(
        self, request: dict[str, Any], produce: Callable[[], Awaitable[dict[str, Any]]], span: Span | None = None
    ) -> dict[str, Any]:
        """JSON that is replayed like a model's reply, such as the time or a web page. Never journalled."""
        lookup = _Lookup(self.recording, request, current_scope().row, is_sampled=True, is_paid=False)
        if span:
            span.details["source"] = lookup.source
        if lookup.found is not None:
            return lookup.found
        produced = await produce()
        lookup.save(lambda: produced)
        return produced


def _stored_vector(vector: "array[float]", usage: Usage | None) -> dict[str, Any]:
    return {"embedding": vectors.encode(vector), **({"usage": usage.to_json()} if usage else {})}


def batches(texts: list[str]) -> Iterator[list[str]]:
    """The texts in groups that each fit one request."""
    batch: list[str] = []
    size = 0
    for text in texts:
        length = len(text.encode(errors="replace"))
        if batch and (len(batch) == _BATCH_TEXTS or size + length > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += length
    if batch:
        yield batch
