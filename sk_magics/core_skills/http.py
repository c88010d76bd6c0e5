"""Web requests to named hosts."""

import asyncio
import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sk_magics.base.errors import ArgumentError, SkError
from sk_magics.base.text import clip
from sk_magics.functions.native import mark

if TYPE_CHECKING:
    from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
    from yarl import URL

MAX_REDIRECTS = 5

_changing = mark(confirm=True, recorded=True)


class Http:
    """Make web requests to the allowed hosts.

    A host is a name such as "example.org", which allows ports 80 and 443, or "localhost:8000" for another port, or
    "*.example.org" for its subdomains. "https://example.org" allows nothing but HTTPS. Redirects obey the same list.
    """

    def __init__(self, hosts: str | Iterable[str], max_bytes: int = 2_000_000, timeout: float = 30) -> None:
        self._hosts = [hosts] if isinstance(hosts, str) else list(hosts)
        self._allowed = {origin for host in self._hosts for origin in _origins(host)}
        self._max_bytes, self._timeout = max_bytes, timeout
        if not self._allowed:
            raise ArgumentError("Name at least one host that may be reached.")

    @mark(parallel=True, recorded=True)
    async def get(self, url: str) -> str:
        """Fetch the text at a web address."""
        return await self._send("GET", url)

    @_changing
    async def post(self, url: str, body: str = "") -> str:
        """Send text or JSON to a web address with POST, and give the answer."""
        return await self._send("POST", url, body)

    @_changing
    async def put(self, url: str, body: str = "") -> str:
        """Store text or JSON at a web address with PUT, and give the answer."""
        return await self._send("PUT", url, body)

    @_changing
    async def delete(self, url: str) -> str:
        """Delete what is at a web address, and give the answer."""
        return await self._send("DELETE", url)

    def _check(self, url: "URL") -> None:
        host = (url.raw_host or "").removesuffix(".")
        names = [host, *(f"*{host[dot.start() :]}" for dot in re.finditer(r"\.", host))]
        if self._allowed.isdisjoint((url.scheme, name, url.port) for name in names):
            raise SkError(f"{clip(str(url), 200)} is not allowed. The allowed hosts are: {', '.join(self._hosts)}.")

    async def _send(self, method: str, url: str, body: str = "") -> str:
        import aiohttp

        async def confined(request: "ClientRequest", send: "ClientHandlerType") -> "ClientResponse":
            self._check(request.url)  # each hop passes here, as parsed for the connection, before it is made
            return await send(request)

        headers = {"Content-Type": _content_type(body)} if body else {}
        try:
            async with (
                asyncio.timeout(self._timeout),
                aiohttp.ClientSession(middlewares=[confined]) as session,
                session.request(
                    method, url.strip(), data=body.encode() or None, headers=headers, max_redirects=MAX_REDIRECTS + 1
                ) as response,
            ):
                content = await self._content(response)
        except TimeoutError:
            raise SkError(f"{url} did not answer within {self._timeout:g} seconds.") from None
        except aiohttp.TooManyRedirects:
            raise SkError(f"{url} redirects more than {MAX_REDIRECTS} times.") from None
        except (aiohttp.NonHttpUrlClientError, ValueError) as error:
            raise SkError(
                f"{clip(str(error), 200)} is not allowed. An address begins with http:// or https://."
            ) from None
        except aiohttp.ClientError as error:
            raise SkError(f"{url} cannot be reached: {error}") from None
        if response.status >= 400:
            raise SkError(f"{url} answered {response.status}: {clip(content.decode(errors='replace'), 500)}")
        try:
            return content.decode(response.charset or "utf-8-sig")
        except (UnicodeError, LookupError):
            raise SkError(f"{url} did not answer with {response.charset or 'UTF-8'} text.") from None

    async def _content(self, response: "ClientResponse") -> bytes:
        """Counted as it is unpacked, whatever length the server claims."""
        content = bytearray()
        async for chunk in response.content.iter_chunked(65_536):
            content += chunk
            if len(content) > self._max_bytes:
                raise SkError(f"The answer from {response.url} is larger than the limit of {self._max_bytes:,} bytes.")
        return bytes(content)


def _origins(host: str) -> list[tuple[str, str, int | None]]:
    from yarl import URL

    try:
        urls = [URL(host)] if "://" in host else [URL(f"{scheme}://{host.strip()}") for scheme in ("http", "https")]
        name = (urls[0].raw_host or "").removesuffix(".")
        is_bare = urls[0].path_qs == "/" and not urls[0].user and urls[0].scheme in ("http", "https")
        if is_bare and re.fullmatch(r"(\*\.)?[\w.:-]+", name):
            return [(url.scheme, name, url.port) for url in urls]
    except ValueError:
        pass
    raise ArgumentError(f"{host!r} is not a host. Write it like example.org, *.example.org or localhost:8000.")


def _content_type(body: str) -> str:
    try:
        json.loads(body)
    except (ValueError, RecursionError):
        return "text/plain; charset=utf-8"
    return "application/json"
