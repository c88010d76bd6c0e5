"""A strict OpenAI-compatible server on loopback. It refuses what OpenAI would, and answers from a script."""

import base64
import contextlib
import json
import re
import socket
import threading
import zlib
from array import array
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LEGAL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
CHAT_FIELDS = {
    "model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format", "stream", "stream_options",
    "temperature", "top_p", "presence_penalty", "frequency_penalty", "max_tokens", "max_completion_tokens", "stop",
    "seed", "logit_bias", "reasoning_effort",
}  # fmt: skip


@dataclass
class Answer:
    """An assistant message. It is streamed if the request asks for that."""

    content: str | None = None
    finish: str = "stop"
    extra: dict = field(default_factory=dict)
    usage: dict | None = field(default_factory=USAGE.copy)


@dataclass
class Raw:
    """An HTTP response just as given. A list body is sent as server-sent events."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = object()


def call(name, arguments=None, id="", **more):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments or {})}, **more}


def calls(*made, content=None, **extra):
    """An answer that calls functions: `calls(call("math-add", {"a": 1, "b": 2}))`."""
    return Answer(content, "tool_calls", {"tool_calls": list(made), **extra})


def error(status, message, headers=None, **facts):
    return Raw({"error": {"message": message, **facts}}, status, headers or {})


def embedding(text, dimensions=64):
    """A bag of words, so that texts that share words are near each other."""
    vector = [0.0] * dimensions
    for word in re.findall(r"[^\W_]+", text.lower()):
        vector[zlib.crc32(word.encode()) % dimensions] += 1
    return vector


def complaint(body):
    """Why OpenAI would refuse this chat request, or None."""
    if unknown := body.keys() - CHAT_FIELDS:
        return f"Unknown fields: {unknown}"
    if None in body.values() or body.get("tools") == [] or not body["messages"]:
        return "A field is null or empty."
    if "tools" not in body and body.keys() & {"tool_choice", "parallel_tool_calls"}:
        return "Tool options need tools."
    names = [tool["function"]["name"] for tool in body.get("tools", ())]
    waiting, used = set(), set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "A tool result has no call before it."
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return "A call has no result."
        if message.get("content") is None and not message.get("tool_calls"):
            return "A message has no content."
        for each in message.get("tool_calls", ()):
            if not each["id"] or each["id"] in used:
                return "A call has an empty or repeated id."
            waiting.add(each["id"])
            used.add(each["id"])
            names.append(each["function"]["name"])
            json.loads(each["function"]["arguments"])
    if waiting:
        return "A call has no result."
    return next((f"Illegal function name {name!r}." for name in names if not LEGAL_NAME.fullmatch(name)), None)


def chunks(answer, wants_usage):
    pieces = [{"content": piece} for piece in re.findall(r"\s*\S+|\s+", answer.content or "")]
    extra = dict(answer.extra)
    pieces += [{"tool_calls": [{"index": at, **each}]} for at, each in enumerate(extra.pop("tool_calls", ()))]
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in [{"role": "assistant", **extra}, *pieces]]
    events.append({"choices": [{"index": 0, "delta": {}, "finish_reason": answer.finish}]})
    return [*events, *([{"choices": [], "usage": answer.usage}] if wants_usage and answer.usage else []), "[DONE]"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        owner, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with owner.lock:
            owner.requests.append(body)
            owner.paths.append(self.path)
            owner.headers.append({name.lower(): value for name, value in self.headers.items()})
            is_embedding = "/embeddings" in self.path
            script = owner.embedding_script if is_embedding else owner.script
            reply = script.popleft() if script else owner.embed if is_embedding else owner.default
        if "/chat/" in self.path and (problem := complaint(body)):
            owner.complaints.append(problem)
            reply = error(400, problem)
        reply = reply(body) if callable(reply) else reply
        if reply is HANG_UP:
            self.close_connection = True
            return
        reply = Answer(reply) if isinstance(reply, str) else reply
        if isinstance(reply, Answer) and body.get("stream"):
            reply = Raw(chunks(reply, body.get("stream_options", {}).get("include_usage")))
        elif isinstance(reply, Answer):
            message = {"role": "assistant", "content": reply.content, **reply.extra}
            reply = Raw(
                {"choices": [{"index": 0, "message": message, "finish_reason": reply.finish}], "usage": reply.usage}
            )
        self.send(reply)

    def send(self, raw):
        is_stream = not isinstance(raw.body, dict | str | bytes)
        kind = "text/event-stream" if is_stream else "application/json" if isinstance(raw.body, dict) else "text/html"
        self.send_response(raw.status)
        for name, value in {"Content-Type": kind, **raw.headers}.items():
            self.send_header(name, value)
        if is_stream:
            self.send_header("Connection", "close")
            self.end_headers()
            for event in raw.body:
                self.wfile.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
        else:
            content = json.dumps(raw.body) if isinstance(raw.body, dict) else raw.body
            content = content.encode() if isinstance(content, str) else content
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *args):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """`say` queues replies: texts, Answers, Raws, HANG_UP, or functions of the request that give one of those.

    When the script runs out, `default` answers. At first it echoes the last message.
    """

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock = threading.Lock()
        self.script, self.embedding_script = deque(), deque()
        self.requests, self.paths, self.headers, self.complaints, self.connections = [], [], [], [], []
        self.default = lambda request: f"echo: {request['messages'][-1]['content']}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def say(self, *replies):
        self.script.extend(replies)

    def embed(self, request):
        vectors = [base64.b64encode(array("f", embedding(text)).tobytes()).decode() for text in request["input"]]
        data = [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]
        return Raw({"data": data[::-1], "usage": {"prompt_tokens": len(data), "total_tokens": len(data)}})

    @property
    def prompts(self):
        """The last message of each chat request."""
        return [request["messages"][-1]["content"] for request in self.requests if "messages" in request]

    def process_request(self, request, client_address):
        self.connections.append(request)
        super().process_request(request, client_address)

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""

    def close(self):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
