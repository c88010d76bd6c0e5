import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from scripted_server import call, calls, error

import sk_magics as sk


@pytest.fixture
def provider():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.spans = exporter.get_finished_spans
    return provider


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            names = [span.name for each in request.resource_spans for scope in each.scope_spans for span in scope.spans]
            server.received += [(self.path, self.headers["Authorization"], name) for name in names]
            self.send_response_only(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def private_work(server, kernel):
    """Runs of every sort, in which all that users and models write says PRIVATE."""

    @kernel.add
    def check(text: str) -> str:
        raise ValueError(f"bad {text}")

    kernel.memory("notes").save("PRIVATE fact", key="PRIVATE key")
    kernel.function("PRIVATE {{recall $input}}", stop=["PRIVATE stop"])("PRIVATE query")
    server.say(calls(call("main-check", {"text": "PRIVATE argument"}, "1")), "PRIVATE reply")
    kernel.chat("PRIVATE system", tools=["check"]).send("PRIVATE question")
    kernel.function("{{$input}}").map(["PRIVATE row"])
    server.say(error(400, "PRIVATE echo"))
    with pytest.raises(sk.ModelError):
        kernel.plan("PRIVATE goal", method="json")


def test_a_run_becomes_nested_spans_under_the_users_own(server, kernel, provider):
    kernel.export_traces(provider)
    before = time.time_ns()
    with provider.get_tracer("test").start_as_current_span("mine"):
        kernel.function("Hi {{$input}}", name="greet", temperature=0)("Ann")
    request, function, mine = provider.spans()
    assert (request.name, function.name) == ("chat test-model", "invoke_workflow main.greet")
    assert (request.parent.span_id, function.parent.span_id) == (function.context.span_id, mine.context.span_id)
    assert before - 10**6 <= function.start_time <= request.start_time < request.end_time <= function.end_time
    assert dict(request.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "test-model",
        "gen_ai.request.temperature": 0,
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 5,
        "server.address": "127.0.0.1",
        "sk_magics.kind": "model",
        "sk_magics.source": "live",
    }


def test_no_content_leaves_by_default(server, kernel, provider):
    kernel.export_traces(provider)
    private_work(server, kernel)
    kinds = {span.attributes["sk_magics.kind"] for span in provider.spans()}
    assert kinds == {"memory", "embedding", "semantic", "native", "model", "chat", "map", "planning"}
    assert "PRIVATE" not in "".join(span.to_json() for span in provider.spans())
    [failed] = [span for span in provider.spans() if span.name == "execute_tool main.check"]
    assert (failed.status.is_ok, failed.attributes["error.type"]) == (False, "ValueError")


def test_content_leaves_when_asked_for(server, kernel, provider):
    kernel.export_traces(provider, content=True)
    private_work(server, kernel)

    def values(name):
        return [json.loads(span.attributes[name]) for span in provider.spans() if name in span.attributes]

    assert [[part["type"] for part in each["parts"]] for each in values("gen_ai.input.messages")[2]] == [
        ["text"], ["text"], ["tool_call"], ["tool_call_response"],
    ]  # fmt: skip
    assert values("gen_ai.output.messages")[2] == [
        {"role": "assistant", "parts": [{"type": "text", "content": "PRIVATE reply"}], "finish_reason": "stop"}
    ]
    assert values("gen_ai.retrieval.documents") == [[{"id": "PRIVATE key", "score": 0.5, "content": "PRIVATE fact"}]]
    assert values("gen_ai.tool.call.arguments")[-1] == {"text": "PRIVATE argument"}


def test_a_second_export_replaces_the_first_and_can_be_stopped(kernel, provider):
    kernel.export_traces(provider)
    export = kernel.export_traces(provider)
    kernel.embed(["one"])
    export.stop()
    kernel.embed(["two"])
    assert [span.name for span in provider.spans()] == ["embeddings text-embedding-3-small"]


def test_a_large_trace_reaches_a_collector_before_the_process_ends(collector):
    script = (
        "import sys, sk_magics as sk\n"
        "kernel = sk.Kernel()\n"
        "kernel.export_traces(sys.argv[1], headers={'Authorization': 'Basic abc'})\n"
        "inner = kernel.add(lambda: 1, name='inner')\n"
        "kernel.add(lambda: [inner() for _ in range(2500)], name='outer')()"
    )
    subprocess.run([sys.executable, "-c", script, collector.url], check=True)
    assert collector.received.count(("/v1/traces", "Basic abc", "execute_tool main.inner")) == 2500


def test_the_environments_headers_go_only_to_its_collector(server, kernel, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=secret")
    with pytest.raises(sk.ArgumentError, match="another collector"):
        kernel.export_traces(server.url)
    export = kernel.export_traces()
    kernel.embed(["one"])
    export.stop()
    assert collector.received == [("/v1/traces", "secret", "embeddings text-embedding-3-small")]
