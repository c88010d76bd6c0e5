"""A fast OpenAI-compatible server on loopback, in a process of its own. A base URL says how it is to behave."""

import asyncio
import base64
import contextlib
import functools
import itertools
import json
import os
import random
import subprocess
import sys
import time
import urllib.request
from array import array
from collections import deque
from dataclasses import asdict, dataclass
from urllib.parse import parse_qsl, urlencode

MODEL = "gpt-5.4-mini"  # a name with a list price, so that clients do their cost accounting
ANSWER = "The talk was dreadful."

_DSPY_TAGS = "<answer>\n", "\n</answer>"  # a dspy program asks for these around the answer
_VECTOR = base64.b64encode(array("f", [1] * 384)).decode()
_serial = itertools.count()


@dataclass
class Script:
    """How the server behaves at one base URL."""

    latency: float = 0.0
    turns: int = 0  # replies that call a tool, before the answer
    chunks: int = 4
    limit: str = ""  # bucket, fixed, sliding, flight or outage
    rate: float = 200.0  # tokens added to the bucket in a second
    size: int = 200  # what the bucket, a window or the server holds
    seconds: float = 1.0  # the length of a window or of the outage
    retry_after: str = "1"
    failures: float = 0.0  # the share of admitted requests that get a 500

    def at(self, origin):
        """A base URL with this behaviour, and with counters of its own."""
        return f"{origin}/{os.getpid()}-{next(_serial)}/{urlencode(asdict(self))}/v1"


def requests_at(url):
    """The arrival time, size and status of each request that a base URL has had."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/log", timeout=60) as response:
        return json.load(response)


@contextlib.contextmanager
def serving():
    """Run the server, and give its origin. It ends when its input closes, so it cannot outlive its parent."""
    with subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"


def response(status, body, kind="application/json", headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return (
        f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n{headers}\r\n".encode() + body
    )


def completion(kind, **fields):
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": MODEL, **fields}


def event(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps(completion('chat.completion.chunk', choices=[choice]))}\n\n"


@functools.cache
def stream(chunks, opening, closing):
    body = event({"role": "assistant", "content": opening}) + event({"content": "word "}) * chunks
    body += event({"content": closing}) + event({}, "stop")
    return response(200, f"{body}data: [DONE]\n\n".encode(), "text/event-stream")


class Endpoint:
    def __init__(self, query):
        self.script = Script(**{name: type(getattr(Script, name))(value) for name, value in parse_qsl(query, True)})
        self.log, self.admitted, self.random = [], deque(), random.Random(0)
        self.tokens, self.window, self.started = self.script.size, 0, time.monotonic()

    def refusal(self, now):
        """The status that the limit gives a request, if it is not admitted."""
        script = self.script
        if script.limit == "outage":
            return 503 if 1 < now < 1 + script.seconds else None
        if script.limit == "bucket":
            self.tokens = min(self.tokens + (now - (self.log[-1][0] if self.log else now)) * script.rate, script.size)
        elif script.limit == "fixed":
            if self.window != now // script.seconds:
                self.window, self.tokens = now // script.seconds, script.size
        elif script.limit:
            while self.admitted and self.admitted[0] < now - (
                script.latency if script.limit == "flight" else script.seconds
            ):
                self.admitted.popleft()
            self.tokens = script.size - len(self.admitted)
        else:
            return None
        if self.tokens < 1:
            return 429
        self.tokens -= 1
        self.admitted.append(now)
        return None

    def answer(self, body):
        """The response to a request, and how long to hold it back."""
        script, now = self.script, time.monotonic() - self.started
        status = self.refusal(now) or (500 if self.random.random() < script.failures else 200)
        self.log.append((now, len(body), status))
        if status != 200:
            wait = f"Retry-After: {script.retry_after}\r\n" if status == 429 and script.retry_after else ""
            return response(status, {"error": {"message": "Try again."}}, headers=wait), 0
        if b'"encoding_format"' in body:
            return response(200, {"data": [{"embedding": _VECTOR}] * len(json.loads(body)["input"])}), script.latency
        around = _DSPY_TAGS if not script.turns and b"<answer>" in body else ("", "")
        message = self.message(body, around)
        if b'"stream":true' in body or b'"stream": true' in body:
            if "tool_calls" in message:
                return response(200, event(message, "tool_calls").encode(), "text/event-stream"), script.latency
            return stream(script.chunks, *around), script.latency
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        sent, made = len(body) // 4 + self.random.randrange(200), self.random.randrange(1, 200)
        usage = {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}
        return response(200, completion("chat.completion", choices=[choice], usage=usage)), script.latency

    def message(self, body, around):
        turn = len(self.log)
        if turn <= self.script.turns:
            start = body.index(b"tool_00")  # each client puts its own prefix before a tool's name
            prefix = body[body.rindex(b'"', 0, start) + 1 : start].decode()
            name, arguments = f"{prefix}tool_{turn % 20:02}", {"query": f"page {turn}"}
        elif b'"submit"' in body:  # dspy ends a loop with a call
            name, arguments = "submit", {"answer": ANSWER}
        else:
            return {"role": "assistant", "content": ANSWER.join(around)}
        call = {
            "id": f"call_{turn}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        return {"role": "assistant", "content": None, "tool_calls": [call]}


@functools.cache
def endpoint(_serial, query):
    return Endpoint(query)


async def converse(reader, writer):
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError), contextlib.closing(writer):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            method, path, _ = head.split(" ", 2)
            addressed = endpoint(*path.split("/")[1:3])
            if method == "GET":
                writer.write(response(200, addressed.log))
                continue
            length = int(head.lower().partition("content-length:")[2].split()[0])
            reply, delay = addressed.answer(await reader.readexactly(length))
            if delay:
                await asyncio.sleep(delay)
            writer.write(reply)


async def main():
    server = await asyncio.start_server(converse, "127.0.0.1", 0, backlog=4096, limit=2**22)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main())
