"""Bytes to and from a server, through the OpenAI SDK. Only this module sees a key."""

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp
import httpx2
import openai
import orjson

from sk_magics.base.bridge import at_exit, on_thread
from sk_magics.base.text import clip
from sk_magics.base.wire import encode
from sk_magics.models.endpoint import Endpoint
from sk_magics.models.failures import StallError, TransientError, failure, without_key

_CONNECT_SECONDS = 10
_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "sk_magics"}
# For each request, the SDK deep-copies the defaults of these.
_SPELT_OUT: openai.RequestOptions = {"max_retries": 0, "security": {"bearer_auth": True}}


class _PlainClient(openai.AsyncOpenAI):
    """Leaves out the organization, project and custom headers that the environment holds for OpenAI."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {**_HEADERS}


class _Connections(openai.DefaultAioHttpClient):
    """Takes a request as the SDK hands it over. Merging in the client's defaults costs a sixth of a request."""

    def build_request(self, method: str, url: httpx2.URL | str, **parts: Any) -> httpx2.Request:
        headers = [*parts["headers"], ("Accept-Encoding", self.headers["Accept-Encoding"])]
        content, extensions = httpx2.ByteStream(parts["content"]), {"timeout": parts["timeout"].as_dict()}
        request = httpx2.Request(method, url, headers=headers, stream=content, extensions=extensions)
        request.read()  # so that aiohttp is given bytes, and adds their length itself
        return request


@functools.cache
def _connections(_loop: asyncio.AbstractEventLoop, *, use_proxy: bool) -> httpx2.AsyncClient:
    # Following a redirect could carry the key to another host.
    connections = _Connections(follow_redirects=False, trust_env=use_proxy)
    at_exit(connections.aclose)
    return connections


@functools.lru_cache(maxsize=32)
def _client(loop: asyncio.AbstractEventLoop, url: str, *, gets_environment: bool) -> openai.AsyncOpenAI:
    is_loopback = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
    make = openai.AsyncOpenAI if gets_environment else _PlainClient
    # The placeholder stops the SDK from reading the environment's key. Each request brings the real one.
    return make(api_key="none", base_url=url, max_retries=0, http_client=_connections(loop, use_proxy=not is_loopback))


async def _current_key(endpoint: Endpoint) -> str | None:
    if not callable(endpoint.key):
        return endpoint.key
    token = await on_thread(endpoint.key)
    return str(await token if inspect.isawaitable(token) else token)


def _send(
    endpoint: Endpoint, key: str | None, path: str, body: dict[str, Any], patience: float, **options: Any
) -> Awaitable[Any]:
    gets_environment = endpoint.kind == "openai" or endpoint.source == "OPENAI_BASE_URL in the environment"
    client = _client(asyncio.get_running_loop(), endpoint.url, gets_environment=gets_environment)
    headers: dict[str, Any] = {"Authorization": f"Bearer {key}"} if key else {}
    if endpoint.api_version:
        deployment = "" if path == "/responses" else f"/deployments/{quote(body['model'], safe='')}"
        path = f"{deployment}{path}?api-version={quote(endpoint.api_version, safe='')}"
        if key and not endpoint.has_token:
            headers = {"api-key": key, "Authorization": openai.omit}
    silence = patience if options.get("stream") else None  # `post` has one timer for the whole request
    timeout = httpx2.Timeout(silence, connect=min(patience, _CONNECT_SECONDS), pool=None)
    # Encoded bytes and a whole URL skip most of the SDK's work per request.
    return client.post(
        endpoint.url + path,
        content=encode(body),
        options={**_SPELT_OUT, "headers": headers, "timeout": timeout},
        **options,
    )


@contextlib.contextmanager
def _our_errors(endpoint: Endpoint, key: str | None, patience: float) -> Iterator[None]:
    # `from None`, because the SDK's errors hold the request and its key.
    try:
        yield
    except openai.APIStatusError as error:
        raise failure(endpoint, key, error.status_code, error.body, error.response.headers) from None
    except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, TimeoutError) as error:
        cause: BaseException = error  # the SDK calls a refused or dropped connection a timeout too
        while cause.__cause__ and not isinstance(cause, aiohttp.ClientError | TimeoutError):
            cause = cause.__cause__
        if isinstance(cause, TimeoutError) and not isinstance(cause, aiohttp.ConnectionTimeoutError):
            raise StallError(f"{endpoint.name} did not answer in time. The timeout is {patience:g} s.") from None
        reason = clip(without_key(str(cause), key), 300)
        raise TransientError(f"The connection to {endpoint.name} failed: {reason}. Is the server running?") from None
    except openai.APIError as error:
        raise failure(endpoint, key, 200, error.body or error.message, {}) from None


def _parsed(endpoint: Endpoint, key: str | None, content: bytes) -> dict[str, Any]:
    try:
        answer = orjson.loads(content)
    except orjson.JSONDecodeError:
        answer = None
    if not isinstance(answer, dict):
        shown = clip(without_key(content.decode(errors="replace"), key), 200)
        raise TransientError(f"{endpoint.name} did not answer with a JSON object. Check the base URL. It sent: {shown}")
    if answer.get("error"):
        raise failure(endpoint, key, 200, answer, {})
    return answer


async def post(endpoint: Endpoint, path: str, body: dict[str, Any], patience: float) -> dict[str, Any]:
    """Send one request, once. `patience` is how many seconds of silence to put up with."""
    key = await _current_key(endpoint)
    with _our_errors(endpoint, key, patience):
        async with asyncio.timeout(patience):  # a server that drips bytes is never silent
            response = await _send(endpoint, key, path, body, patience, cast_to=httpx2.Response)
    return _parsed(endpoint, key, response.content)


async def post_for_events(
    endpoint: Endpoint, path: str, body: dict[str, Any], patience: float, on_event: Callable[[dict[str, Any]], None]
) -> dict[str, Any] | None:
    """Stream a reply into `on_event`. A server that ignores `stream` gives its whole reply."""
    key = await _current_key(endpoint)
    with _our_errors(endpoint, key, patience):
        events = await _send(
            endpoint, key, path, body, patience, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
        )
        async with events:
            if events.response.headers.get("content-type", "").startswith(("application/json", "text/html")):
                return _parsed(endpoint, key, await events.response.aread())
            async for event in events:
                if event.get("type") in ("error", "response.failed"):
                    raise failure(endpoint, key, 200, event.get("response", event), {})
                on_event(event)
    return None
