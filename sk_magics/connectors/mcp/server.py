"""The connection to one MCP server. It opens at the first request that no recording answers."""

import asyncio
import contextlib
import contextvars
import logging
import os
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

from sk_magics.base import bridge
from sk_magics.base.errors import SkError, require
from sk_magics.connectors.mcp.address import Address

if TYPE_CHECKING:
    import httpx2
    from mcp import Client

MAX_PAGES = 1000
_LOG_BYTES, _LOG_LINES = 16_000, 12

logging.getLogger("mcp").addHandler(logging.NullHandler())  # else the SDK's tracebacks land in the notebook


class McpError(SkError):
    """An MCP server cannot be reached, or one of its tools failed."""


class Server:
    """All its coroutines run on the engine. A process that has ended is never restarted, as it would lose its state."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.address, self.timeout = address, timeout
        self.name = str(address)
        self._holder: asyncio.Task[None] | None = None
        self._client: Client | None = None
        self._is_settled, self._must_close = asyncio.Event(), asyncio.Event()
        self._log: IO[str] | None = None
        self._failure = self._http_status = ""

    def __reduce__(self) -> tuple[Any, ...]:
        raise SkError(f"A tool of the MCP server {self.name} cannot be pickled. Add the server in the other process.")

    async def describe(self) -> dict[str, Any]:
        """The server's name, instructions and tools."""

        async def ask(client: "Client") -> dict[str, Any]:
            tools, cursor = list[dict[str, Any]](), None
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += [_json(tool, "name", "description", "input_schema", "output_schema") for tool in page.tools]
                if not (cursor := page.next_cursor):
                    name = client.server_info.name if client.server_info else ""
                    return {"name": name, "instructions": client.instructions or "", "tools": tools}
            raise McpError(f"its list of tools has over {MAX_PAGES:,} pages")

        return await self._request(ask)

    async def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """A tool's result, in the protocol's JSON."""

        async def ask(client: "Client") -> dict[str, Any]:
            return _json(await client.call_tool(tool, arguments), "content", "structured_content", "is_error")

        return await self._request(ask)

    async def close(self) -> None:
        self._must_close.set()
        if self._holder:
            if not self._is_settled.is_set():
                self._holder.cancel()
            await asyncio.wait([self._holder])
        if self._log:
            self._log.close()
            self._log = None

    async def _request(self, ask: Callable[["Client"], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        if self._must_close.is_set():
            raise McpError(f"The MCP server {self.name} was replaced. Use the skill that was added since.")
        if self._holder is None:
            await bridge.on_thread(lambda: require("mcp", extra="mcp"))
        self._holder = self._holder or self._start()
        self._http_status = ""
        try:
            async with asyncio.timeout(self.timeout):
                await self._is_settled.wait()
                if self._client:
                    answer: dict[str, Any] = self.address.without_secrets(await ask(self._client))
                    return answer
            problem = self._failure
        except TimeoutError:
            problem = f"it gave no answer in {self.timeout:g} s. If it needs longer, raise timeout="
        except Exception as error:
            problem = self._explained(error)
        raise McpError(self.address.for_error(f"The MCP server {self.name} failed: {problem}"))

    def _start(self) -> asyncio.Task[None]:
        bridge.at_exit(self.close)
        # In a task of its own, since the SDK must be left by the task that entered it, and that outlives any one run.
        return asyncio.create_task(self._hold(), context=contextvars.Context())

    async def _hold(self) -> None:
        from mcp import Client

        try:
            async with contextlib.AsyncExitStack() as stack:
                transport = await self._http(stack) if self.address.url else self._stdio()
                self._client = await stack.enter_async_context(Client(transport))
                self._is_settled.set()
                await self._must_close.wait()
        except Exception as error:
            self._failure = self._explained(error)
        finally:
            self._client = None
            self._is_settled.set()

    def _stdio(self) -> Any:
        from mcp import StdioServerParameters, stdio_client

        # On Windows the SDK ties the process to ours. It passes on only a few harmless variables, and so no API key.
        guard = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py")), str(os.getpid())]
        program, *words = [*(guard if os.name == "posix" else []), *self.address.command]
        self._log = log = tempfile.TemporaryFile("a+")  # noqa: SIM115 (a notebook's stderr is no real file)
        process = StdioServerParameters(command=program, args=words, env=self.address.env, cwd=self.address.cwd)
        return stdio_client(process, log)

    async def _http(self, stack: contextlib.AsyncExitStack) -> Any:
        import httpx2
        from mcp.client.sse import sse_client
        from mcp.client.streamable_http import streamable_http_client

        url, headers = self.address.url, self.address.headers
        if urlsplit(url).path.rstrip("/").endswith("/sse"):  # the protocol's older transport
            return sse_client(url, headers, sse_read_timeout=float("inf"))
        client = httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [self._note_status]})
        await stack.enter_async_context(client)
        return streamable_http_client(url, http_client=client, keep_open_on_network_error=True)

    async def _note_status(self, response: "httpx2.Response") -> None:
        if response.request.method == "POST":  # the SDK's errors leave the status out
            self._http_status = f" (HTTP {response.status_code} {response.reason_phrase})" * response.is_error

    def _explained(self, error: BaseException) -> str:
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        reason = f"{str(error).rstrip('.') or type(error).__name__}{self._http_status}."
        if not isinstance(error, ConnectionClosedError | SessionNotFoundError | OSError):
            return reason
        if self.address.url:
            return f"{reason} Check that it is running at {self.address}, and call add_mcp again."
        return f"{reason} It is not running; add_mcp starts it again.{self._last_words()}"

    def _last_words(self) -> str:
        if self._log is None:
            return ""
        file = self._log.fileno()
        start = os.lseek(file, max(os.fstat(file).st_size - _LOG_BYTES, 0), os.SEEK_SET)
        lines = os.read(file, _LOG_BYTES).decode(errors="replace").splitlines()[bool(start) :][-_LOG_LINES:]
        return "".join(f"\n  {line}" for line in lines)


def _json(model: Any, *fields: str) -> dict[str, Any]:
    dumped: dict[str, Any] = model.model_dump(mode="json", by_alias=True, exclude_none=True, include=set(fields))
    return dumped
