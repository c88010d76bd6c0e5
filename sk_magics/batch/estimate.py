"""What a map would cost, worked out without running anything."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError
from sk_magics.base.text import count
from sk_magics.base.usage import Usage
from sk_magics.base.wire import fingerprint
from sk_magics.batch.rows import Rows, is_lazy
from sk_magics.functions.function import Function
from sk_magics.models import spending
from sk_magics.models.reply import Request

ASSUMED_OUTPUT_TOKENS = 200


@dataclass(repr=False)
class Estimate(Usage):
    """Input is counted at four bytes a token. A reply counts as its `max_tokens`, or else as 200 tokens.

    Python functions are not run, so their results and any requests that they make are not counted.
    """

    rows: int = 0

    def __repr__(self) -> str:
        split = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        return f"About {Usage.__str__(self)} for {count(self.rows, 'row')} ({split})"

    __str__ = __repr__


def estimate(function: Function, source: Any, constants: Mapping[str, Any]) -> Estimate:
    if is_lazy(source):
        raise ArgumentError("Estimate on a sample in memory, such as frame.head(1000), and scale it.")
    constants, settings = function.bind((), constants)
    rows = Rows(function, source, constants)
    return bridge.block(_Rehearsal(function, settings).over(rows, constants))


class _Rehearsal:
    def __init__(self, function: Function, settings: Mapping[str, Any]) -> None:
        self._function, self._settings, self._gateway = function, settings, function.host.gateway
        endpoint = self._gateway.config.resolve().endpoint
        self._url = endpoint.url if endpoint else ""
        self._model = functools.cache(functools.partial(self._gateway.model, "chat"))
        self._asked_once: set[str] = set()
        self._total = Usage()
        self._under_way: set[Function] = set()

    async def over(self, rows: Rows, constants: Mapping[str, Any]) -> Estimate:
        for at in range(len(rows)):
            if (arguments := rows.arguments(at)) is not None:
                await self._call(self._function, {**constants, **arguments})
        total = self._total
        return Estimate(total.requests, total.input_tokens, total.output_tokens, total.cost, rows=len(rows))

    async def _call(self, function: Function, arguments: dict[str, Any]) -> str:
        """Count one call, and give a stand-in for its result that is as long as the result may be."""
        if function in self._under_way:
            return ""
        self._under_way.add(function)
        defaults = {each.name: each.default for each in function.parameters if not each.required}
        request = await function.rehearse({**defaults, **arguments, **function.fixed}, self._call)
        self._under_way.remove(function)
        if request is None:
            return ""
        return "word" * self._count({**request, **self._settings} if function is self._function else request)

    def _count(self, request: Request) -> int:
        config = self._gateway.config
        request = {**config.defaults, **request}
        tokens_in, tokens_out = spending.input_tokens(request), request.get("max_tokens") or ASSUMED_OUTPUT_TOKENS
        if request.get("temperature") == 0 and not self._under_way:
            if (key := fingerprint(request)) in self._asked_once:
                return tokens_out
            self._asked_once.add(key)
        cost = spending.cost(config, self._model(request.get("model")), self._url, tokens_in, tokens_out)
        self._total += Usage(1, tokens_in, tokens_out, cost)
        return tokens_out
