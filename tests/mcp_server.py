"""A small real MCP server. It speaks over stdio, or with the argument `http` or `sse` on a port that it prints."""

import os
import signal
import socket
import sys
import time
from typing import Annotated, Literal

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field
from starlette.responses import Response

server = MCPServer("Lab bench", instructions="Tools of a lab bench.")
journal = []


class Sample(BaseModel):
    name: str
    grams: float


@server.tool()
def add(a: Annotated[int, Field(description="The first number")], b: Annotated[int, Field(ge=0)] = 1) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def heaviest(samples: list[Sample], unit: Literal["g", "kg"] | None = None) -> Sample:
    return max(samples, key=lambda sample: sample.grams)


@server.tool(name="say-back", structured_output=False)
def say_back(text: str):
    return text


@server.tool()
async def note(text: str, seconds: float = 0) -> list[str]:
    await anyio.sleep(seconds)
    journal.append(text)
    return journal


@server.tool()
def photo() -> Image:
    return Image(data=b"\x89PNG", format="png")


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def fail(reason: str) -> str:
    raise ToolError(reason)


@server.tool()
def crash() -> str:
    print("out of reagent", os.environ.get("LAB_SITE", ""), file=sys.stderr, flush=True)
    os._exit(3)


@server.tool()
async def hang() -> str:
    """Stop noticing anything, even a closed input."""
    time.sleep(600)  # noqa: ASYNC251


def with_token(app):
    async def guarded(scope, receive, send):
        is_allowed = scope["type"] != "http" or (b"authorization", b"Bearer lab-token-123") in scope["headers"]
        await (app if is_allowed else Response(status_code=401))(scope, receive, send)

    return guarded


if __name__ == "__main__":
    if sys.argv[1:] in (["http"], ["sse"]):
        listener = socket.create_server(("127.0.0.1", 0))
        print(listener.getsockname()[1], flush=True)
        app = server.streamable_http_app() if sys.argv[1] == "http" else server.sse_app()
        uvicorn.Server(uvicorn.Config(with_token(app), log_level="critical")).run([listener])
    else:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print("Servers do print banners where they should not.", flush=True)
        server.run()
