"""Explaining a miss: the nearest recorded request, and where this one differs from it."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from sk_magics.base.text import preview
from sk_magics.base.wire import encode

_ABSENT = object()
_MAX_DIFFERENCES = 8
_CONTEXT = 40


def nearest(request: dict[str, Any], candidates: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    """The candidate that shares most of its words with the request."""
    wanted = _words(request)

    def likeness(candidate: dict[str, Any]) -> float:
        words = _words(candidate)
        return len(wanted & words) / len(wanted | words)

    return max(candidates, key=likeness, default=None)


def _words(request: dict[str, Any]) -> set[bytes]:
    return set(re.findall(rb"[\w\x80-\xff]+", encode(request))) | {b""}


def explain(recorded: dict[str, Any], now: dict[str, Any]) -> str:
    return "\n".join(itertools.islice(_differences(recorded, now, ""), _MAX_DIFFERENCES))


def _differences(recorded: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(recorded, dict) and isinstance(now, dict):
        for name in {**recorded, **now}:
            yield from _differences(recorded.get(name, _ABSENT), now.get(name, _ABSENT), f"{path}.{name}".lstrip("."))
    elif isinstance(recorded, list) and isinstance(now, list):
        for index, (old, new) in enumerate(itertools.zip_longest(recorded, now, fillvalue=_ABSENT)):
            yield from _differences(old, new, f"{path}[{index}]")
    elif recorded != now:
        if isinstance(recorded, str) and isinstance(now, str):
            skip = next(at for at, (a, b) in enumerate(itertools.zip_longest(recorded, now)) if a != b) - _CONTEXT
            recorded, now = (f"…{recorded[skip:]}", f"…{now[skip:]}") if skip > 0 else (recorded, now)
        old, new = ("(absent)" if value is _ABSENT else preview(value, 160) for value in (recorded, now))
        yield f"  {path}\n    recorded: {old}\n    now:      {new}"
