"""Sampling settings: their names, old and new, and the values they may take."""

import math
from collections.abc import Mapping
from typing import Any

from sk_magics.base.errors import ArgumentError, suggest

_RANGES: dict[str, tuple[type, float, float]] = {
    "temperature": (float, 0, 2),
    "top_p": (float, 0, 1),
    "presence_penalty": (float, -2, 2),
    "frequency_penalty": (float, -2, 2),
    "max_tokens": (int, 1, math.inf),
    "seed": (int, -math.inf, math.inf),
}
_OTHER_TYPES: dict[str, type] = {
    "model": str,
    "reasoning_effort": str,
    "logit_bias": dict,
    "extra_body": dict,
    "response_format": dict,
}
_ALIASES = {
    "stop_sequences": "stop",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "token_selection_biases": "logit_bias",
}
SETTING_NAMES = frozenset({*_RANGES, *_OTHER_TYPES, *_ALIASES, "stop"})


def checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings under today's names. None is kept, and means that the setting is not sent."""
    result = {}
    for given, value in settings.items():
        if given not in SETTING_NAMES:
            hint = suggest(given, SETTING_NAMES) or " A server's own settings go in extra_body={...}."
            raise ArgumentError(f"There is no setting {given!r}.{hint}")
        name = _ALIASES.get(given, given)
        result[name] = None if value is None else _checked_value(name, value)
    return result


def _checked_value(name: str, value: Any) -> Any:
    if name == "stop":
        stops = [value] if isinstance(value, str) else value
        if not isinstance(stops, list | tuple) or not all(isinstance(stop, str) for stop in stops):
            raise ArgumentError(f"stop must be a text or a list of texts, not {value!r}.")
        return [stop for stop in stops if stop] or None
    if name in _OTHER_TYPES:
        if not isinstance(value, _OTHER_TYPES[name]):
            raise ArgumentError(f"{name} must be a {_OTHER_TYPES[name].__name__}, not {value!r}.")
        return value
    kind, low, high = _RANGES[name]
    try:
        number = kind(value)  # so that 0 and 0.0 make the same request
        if low <= number <= high and (kind is float or float(number) == float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    bounds = "" if low == -math.inf else f" from {low}" + ("" if high == math.inf else f" to {high}")
    raise ArgumentError(f"{name} must be a {'whole ' if kind is int else ''}number{bounds}, not {value!r}.")
