"""A live request, from finding the server to a checked reply: limits, retries and adaptation."""

import asyncio
import contextlib
import functools
import random
import time
from array import array
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from sk_magics.base.errors import AccessError, ReplyError
from sk_magics.base.progress import announce
from sk_magics.base.text import clip
from sk_magics.base.usage import Usage
from sk_magics.models import chat_api, local, prompted_tools, responses_api, spending, vectors
from sk_magics.models.config import WAYS_TO_A_MODEL, Config, Role
from sk_magics.models.dialect import Dialect, Fitted
from sk_magics.models.endpoint import Endpoint
from sk_magics.models.failures import RateLimitError, RejectedError, StallError, TransientError
from sk_magics.models.reply import OnText, Reply, Request
from sk_magics.models.scope import current_scope
from sk_magics.models.stops import StopFilter, cut_at_stop
from sk_magics.models.throttle import Pace, Throttle
from sk_magics.tracing.span import Span

T = TypeVar("T")

_FIRST_BACKOFF, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.25, 8.0, 120.0


@dataclass
class _Route:
    """One model at one endpoint, with what has been learnt about it."""

    model: str
    endpoint: Endpoint
    dialect: Dialect
    throttle: Throttle
    embedded: local.LocalServer | None


class LiveModels:
    """Sends a kernel's requests."""

    def __init__(self) -> None:
        self.spending = spending.Spending()
        self._routes: dict[tuple[str, Endpoint, str], _Route] = {}
        self._pace = functools.cache(Pace)

    async def complete(self, config: Config, request: Request, on_text: OnText | None, span: Span) -> Reply:
        route = await self._route(config, request["model"], "chat")

        async def send(request: Request, on_text: OnText | None) -> Reply:
            return await self._chat(config, route, request, on_text, span)

        lacks_tools = config.tool_calling == "auto" and route.embedded and not route.embedded.takes_tools
        if (lacks_tools or config.tool_calling == "prompt") and (
            "tools" in request or any(message["role"] == "tool" for message in request["messages"])
        ):
            return await prompted_tools.ask(request, on_text, send)
        return await send(request, on_text)

    async def embed(
        self, config: Config, model: str, texts: Sequence[str], span: Span
    ) -> tuple[list["array[float]"], Usage]:
        from sk_magics.models import transport

        route = await self._route(config, model, "embedding")
        body = {"model": model, "input": texts, "encoding_format": "base64"}

        async def attempt() -> tuple[list["array[float]"], Usage]:
            answer = await transport.post(route.endpoint, "/embeddings", body, config.timeout)
            with _well_formed(route.endpoint):
                by_index = {item.get("index", at): item["embedding"] for at, item in enumerate(answer["data"])}
                found = [vectors.decode(by_index[at]) for at in range(len(texts))]
                return found, replace(chat_api.read_usage(answer.get("usage")), output_tokens=0)

        return await self._with_retries(config, route, body, attempt, span)

    async def _route(self, config: Config, model: str, role: Role) -> _Route:
        embedded = None
        if local.is_local(model):
            if not local.is_installed():
                raise AccessError(f"There is no model: the embedded one is not installed. {WAYS_TO_A_MODEL}")
            if not self._routes and not config.model and config.resolve().endpoint is None:
                announce("No endpoint is configured, so the embedded model is in use. %skconfig shows the settings.")
            embedded = await local.serve(model, role)
            endpoint = Endpoint("local", embedded.base_url, "the embedded model", embedded.api_key, "generated")
        elif configured := config.resolve().endpoint:
            endpoint = configured
        else:
            raise AccessError(f"No endpoint is configured for the model {model!r}. {WAYS_TO_A_MODEL}")
        if (route := self._routes.get((model, endpoint, config.api))) is None:
            dialect = Dialect(endpoint, model, "chat" if embedded else config.api)
            route = _Route(model, endpoint, dialect, Throttle(embedded.slots) if embedded else Throttle(), embedded)
            self._routes[model, endpoint, config.api] = route
        return route

    async def _chat(self, config: Config, route: _Route, request: Request, on_text: OnText | None, span: Span) -> Reply:
        while True:
            fitted = route.dialect.fit(request, stream=on_text is not None)
            attempt = functools.partial(_chat_once, config, route, fitted, on_text)
            try:
                reply, usage = await self._with_retries(config, route, request, attempt, span)
            except RejectedError as rejection:
                if not route.dialect.learn(rejection, fitted):
                    raise
                span.details.setdefault("retries", []).append(str(rejection))
            else:
                reply.usage, reply.warnings = usage, fitted.warnings
                return _checked(reply, request, fitted.own_stops, is_embedded=route.embedded is not None)

    async def _with_retries(
        self,
        config: Config,
        route: _Route,
        request: Request,
        attempt: Callable[[], Awaitable[tuple[T, Usage]]],
        span: Span,
    ) -> tuple[T, Usage]:
        failures = stalls = refusals = 0
        accepted_before = -1
        while True:
            try:
                return await self._within_limits(config, route, request, attempt, span)
            except TransientError as error:
                if isinstance(error, RateLimitError):  # while others get through, this one's turn will come
                    refusals = refusals + 1 if route.throttle.accepted == accepted_before else 1
                    accepted_before = route.throttle.accepted
                else:
                    failures += 1
                    stalls += isinstance(error, StallError)
                if error.wait and error.wait > _LONGEST_WAIT:
                    raise type(error)(f"{error}\nIt asks for a wait of {error.wait:,.0f} s. Try later.") from None
                if failures > config.max_retries or refusals > 2 * config.max_retries or stalls > 1:
                    raise
                span.details.setdefault("retries", []).append(clip(str(error), 300))
                if not isinstance(error, RateLimitError):
                    backoff = min(_FIRST_BACKOFF * 2 ** (failures - 1), _LONGEST_BACKOFF) * random.uniform(0.75, 1)
                    await asyncio.sleep(backoff if error.wait is None else error.wait)

    async def _within_limits(
        self,
        config: Config,
        route: _Route,
        request: Request,
        attempt: Callable[[], Awaitable[tuple[T, Usage]]],
        span: Span,
    ) -> tuple[T, Usage]:
        paces = [pace] if (pace := current_scope().pace) else []
        if config.requests_per_minute or config.tokens_per_minute:
            paces.append(self._pace(config.requests_per_minute, config.tokens_per_minute))
        expected = spending.input_tokens(request) if paces else 0
        for pace in paces:
            await pace.wait(expected)
        usage = None
        sent_in = await route.throttle.enter()
        try:
            await self.spending.admit(config, route.model, route.endpoint.url)
            try:
                started = time.perf_counter()
                result, usage = await attempt()
                usage.seconds = round(time.perf_counter() - started, 3)
                usage.cost = spending.cost(
                    config, route.model, route.endpoint.url, usage.input_tokens, usage.output_tokens
                )
                span.add_usage(usage)
            finally:
                self.spending.settle(config, usage)
        except RateLimitError as error:
            if not error.wait or error.wait <= _LONGEST_WAIT:
                route.throttle.refused(sent_in, error.wait)
            raise
        finally:
            route.throttle.leave(sent_in, is_accepted=usage is not None)
        for pace in paces:
            pace.correct((usage.total_tokens or expected) - expected)
        return result, usage


@contextlib.contextmanager
def _well_formed(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise TransientError(f"{endpoint.name} sent a reply that is not in OpenAI's format ({error!r}).") from None


async def _chat_once(config: Config, route: _Route, fitted: Fitted, on_text: OnText | None) -> tuple[Reply, Usage]:
    from sk_magics.models import transport  # importing the SDK takes about a second

    api: Any = responses_api if fitted.uses_responses else chat_api
    body = api.write(route.embedded.adapt(fitted.body) if route.embedded else fitted.body, stream=on_text is not None)
    if on_text is None:
        answer = await transport.post(route.endpoint, api.PATH, body, config.timeout)
        with _well_formed(route.endpoint):
            reply: Reply = api.read(answer)
        return reply, reply.usage
    stops = StopFilter(fitted.own_stops, on_text) if fitted.own_stops else None
    reader = api.StreamReader(stops.add if stops else on_text)
    try:
        with _well_formed(route.endpoint):
            whole = await transport.post_for_events(route.endpoint, api.PATH, body, config.timeout, reader.add)
            reply = api.read(whole) if whole else reader.reply()
    except TransientError as error:
        if text := "".join(reader.pieces):  # a second try would repeat what the user has already been given
            raise ReplyError(f"The reply was cut off. {error}", text) from None
        raise
    if whole and (text := cut_at_stop(reply.text, fitted.own_stops)):
        on_text(text)
    elif stops:
        stops.flush()
    return reply, reply.usage


def _checked(reply: Reply, request: Request, own_stops: list[str], *, is_embedded: bool) -> Reply:
    """The reply if it is whole, or was cut off by the user's own token limit. Anything else is an error."""
    raw, limit = reply.text, request.get("max_tokens")
    if own_stops and (text := cut_at_stop(raw, own_stops)) != raw:
        reply.message["content"], reply.finish = text, "stop"
    if refusal := reply.message.get("refusal"):
        raise ReplyError(f"The model refused: {refusal}", refusal)
    if reply.finish == "content_filter":
        raise ReplyError("The server's content filter stopped the reply.", raw)
    if reply.finish in ("length", "model_length"):
        # llama.cpp gives the same reason when the context runs out first.
        if not limit or (is_embedded and (reply.usage.output_tokens or limit) < limit):
            raise ReplyError("The reply was cut off by the model's own limit. Set max_tokens, or send less text.", raw)
        if reply.calls or not raw.strip():
            raise ReplyError(
                f"The limit max_tokens={limit} ran out before there was an answer. Reasoning and function calls "
                "count towards it. Raise it.",
                raw,
            )
        reply.warnings.append(f"The reply was cut off at max_tokens={limit}.")
    elif reply.finish in ("error", "abort", "cancelled", "failed", "incomplete", "insufficient_system_resource"):
        raise ReplyError(f"The server cut the reply off ({reply.finish}).", raw)
    if not reply.calls and not reply.text.strip():
        raise ReplyError(
            "The model's reply is empty" + (" up to its first stop sequence." if raw.strip() else "."), raw
        )
    return reply
