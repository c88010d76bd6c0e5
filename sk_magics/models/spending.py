"""Prices, running totals, and the limits that stop a run."""

import asyncio
import functools
from decimal import Decimal
from typing import Any, NamedTuple

from sk_magics.base.errors import LimitError
from sk_magics.base.usage import Usage, dollars
from sk_magics.base.wire import encode
from sk_magics.models import local
from sk_magics.models.config import Config
from sk_magics.models.reply import Message, Request

_BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4


def message_tokens(message: Message) -> int:
    """A rough count for any model, from the length of the text."""
    content, calls = message.get("content") or "", message.get("tool_calls")
    size = len(content.encode(errors="replace") if isinstance(content, str) else encode(content))
    return _TOKENS_PER_MESSAGE + (size + (len(encode(calls)) if calls else 0)) // _BYTES_PER_TOKEN


def input_tokens(request: Request) -> int:
    """A rough count of what a request sends."""
    rest = [request[name] for name in ("tools", "response_format", "input") if name in request]
    return sum(map(message_tokens, request.get("messages", ()))) + len(encode(rest)) // _BYTES_PER_TOKEN


class _Tier(NamedTuple):
    """Dollars for each token and request, once a request sends `fewest_in` tokens."""

    fewest_in: int
    token_in: Decimal
    token_out: Decimal
    request: Decimal


def _listed_price(model: str, url: str) -> Any:
    import genai_prices

    # A server that we do not know, with one of OpenAI's models, is taken to be a proxy for it.
    providers: tuple[dict[str, Any], ...] = ({"provider_api_url": url}, {"provider_id": "openai"})
    for provider in providers:
        try:
            return genai_prices.calc_price(genai_prices.Usage(), model, **provider).model_price
        except LookupError:
            continue
    return None


@functools.lru_cache(maxsize=64)
def _listed_tiers(model: str, url: str) -> list[_Tier]:
    """A model's rates, dearest tier first. Asking the price list takes a quarter as long as sending a request."""
    import genai_prices

    if not (price := _listed_price(model, url)):
        return []
    starts = {tier.start for each in vars(price).values() for tier in getattr(each, "tiers", ())}
    tiers = []
    for fewest in sorted({1, *(start + 1 for start in starts)}, reverse=True):
        quote = price.calc_price(genai_prices.Usage(input_tokens=fewest, output_tokens=1))
        fee = quote["total_price"] - quote["input_price"] - quote["output_price"]
        tiers.append(_Tier(fewest, quote["input_price"] / fewest, quote["output_price"], fee))
    return tiers


def cost(config: Config, model: str, url: str, tokens_in: int | None, tokens_out: int | None) -> float | None:
    """Dollars at the user's prices or the list price, with no discount for cached input. None if unknown."""
    if local.is_local(model):
        return 0.0
    if tokens_in is None or tokens_out is None:
        return None
    if config.prices:
        return (tokens_in * config.prices[0] + tokens_out * config.prices[1]) / 1e6
    for tier in _listed_tiers(model, url):
        if max(tokens_in, 1) >= tier.fewest_in:
            return float(tokens_in * tier.token_in + tokens_out * tier.token_out + tier.request)
    return None


class Spending:
    """What a kernel's live requests have used. Near a limit they go one at a time, so at most one passes it."""

    def __init__(self) -> None:
        self.total = Usage()
        self._tokens, self._dollars = 0, 0.0  # the known part of the total
        self._most_tokens, self._most_dollars = 0, 0.0
        self._in_flight = 0
        self._settled = asyncio.Event()
        self._unmeasured_under: Config | None = None

    async def admit(self, config: Config, model: str, url: str) -> None:
        """Wait until one more request fits the limits. Every admission must end with `settle`."""
        if config.dollar_limit and cost(config, model, url, 1, 1) is None:
            raise LimitError(
                f"The price of {model} is unknown, so the dollar limit cannot be kept. Give it in dollars per "
                "million tokens (%skconfig --prices INPUT OUTPUT), or use a token limit."
            )
        while (config.token_limit or config.dollar_limit) and not self._has_room(config):
            self._settled.clear()
            await self._settled.wait()
        self._in_flight += 1

    def _has_room(self, config: Config) -> bool:
        if self._unmeasured_under is config:
            raise LimitError("The server does not report its usage, so the spending limit cannot be kept. Remove it.")
        advice = "Raise it with %skconfig or kernel.configure, and run again."
        if config.token_limit and self._tokens >= config.token_limit:
            raise LimitError(f"The limit of {config.token_limit:,} tokens is reached: {self._tokens:,} used. {advice}")
        if config.dollar_limit and self._dollars >= config.dollar_limit:
            spent = f"{dollars(self._dollars)} spent"
            raise LimitError(f"The limit of {dollars(config.dollar_limit)} is reached: {spent}. {advice}")
        if not self._in_flight:
            return True
        tokens = self._tokens + self._in_flight * self._most_tokens
        money = self._dollars + self._in_flight * self._most_dollars
        fits = tokens < (config.token_limit or tokens + 1) and money < (config.dollar_limit or money + 1)
        return fits and self._most_tokens > 0

    def settle(self, config: Config, usage: Usage | None) -> None:
        """Count what an admitted request used. None is for one that got no reply."""
        self._in_flight -= 1
        self._settled.set()
        if usage is None:
            return
        self.total += usage
        if usage.total_tokens is None:
            self._unmeasured_under = config
        self._tokens += usage.total_tokens or 0
        self._dollars += usage.cost or 0
        self._most_tokens = max(self._most_tokens, usage.total_tokens or 0)
        self._most_dollars = max(self._most_dollars, usage.cost or 0)

    def check_measured(self, config: Config) -> None:
        """Raise if a limit is set and a reply came with no usage."""
        if (config.token_limit or config.dollar_limit) and self._unmeasured_under is config:
            self._has_room(config)
