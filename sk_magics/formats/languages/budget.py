"""What one rendering may use up. A template with loops is a program, and may come from anywhere."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sk_magics.base.errors import TemplateError

MAX_SECONDS = 10
MAX_SIZE = 50_000_000
"""Of the prompt and of any one value that a template builds: its characters, plus `_ITEM` for each item."""
MAX_TOTAL_SIZE = 300_000_000
MAX_CALLS = 1000

_ITEM = 16
_MAX_NUMBER_BITS = 10_000
_PADDING = {"center", "ljust", "rjust", "zfill", "batch", "slice"}


class Budget:
    """Counts on the thread that renders, so the time spent waiting for a function is free."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._deadline: float | None = None
        self._built = self._calls = 0
        self._sizes: dict[int, tuple[Any, int]] = {}  # holds each value, so that its id stays its own

    def step(self) -> None:
        now = time.thread_time()
        self._deadline = self._deadline or now + MAX_SECONDS
        if self.is_cancelled or now > self._deadline:
            raise TemplateError(f"The template is still running after {MAX_SECONDS} seconds. Do that work in Python.")

    def count_call(self) -> None:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise TemplateError(f"A template may make {MAX_CALLS:,} function calls. Use map for more.")

    def built(self, value: Any) -> Any:
        """Count a value that the template has made, and pass it on."""
        self.step()
        if id(value) not in self._sizes:
            self._built += self.size(value) if isinstance(value, str | list | tuple | dict) else 0
        _check(self._built, MAX_TOTAL_SIZE)
        _check(self.size(value), MAX_SIZE)
        if isinstance(value, int):
            _check(value.bit_length(), _MAX_NUMBER_BITS)
        return value

    def size(self, value: Any) -> int:
        """A part that is held twice counts twice, as it would in text, but is measured once."""
        if isinstance(value, str | bytes):
            return len(value)
        if isinstance(value, range):
            return abs((value.stop - value.start) // value.step) * _ITEM
        if not isinstance(value, list | tuple | dict):
            return 1
        if id(value) not in self._sizes:
            items = [*value, *value.values()] if isinstance(value, dict) else value
            self._sizes[id(value)] = value, _ITEM * len(items) + sum(map(self.size, items))
        return self._sizes[id(value)][1]

    def foresee(self, operation: str, subject: Any, arguments: Sequence[Any]) -> None:
        """Refuse an operator, filter or method that would take too much memory in one go."""
        self.step()
        size = self.size(subject)
        _check(max([size, *map(self.size, arguments)]), MAX_SIZE)
        number = max((abs(each) for each in arguments if isinstance(each, int)), default=0)
        text = max((len(each) for each in arguments if isinstance(each, str)), default=0)
        if operation in ("**", "round") and isinstance(subject, int | float):
            _check(number * (subject.bit_length() if isinstance(subject, int) else 1), _MAX_NUMBER_BITS)
        elif operation == "*" and isinstance(subject, Collection):
            size *= number
        elif operation in _PADDING:
            size += number * 4 * _ITEM
        elif operation in ("indent", "expandtabs") and isinstance(subject, str):
            size += (len(subject.splitlines()) + subject.count("\t")) * max(number, text)
        elif operation in ("tojson", "wordwrap"):
            size *= max(1, text, number if operation == "tojson" else 0)
        elif operation == "replace":
            size += str(subject).count(str(arguments[0]) if arguments else "") * max(
                map(self.size, arguments), default=0
            )
        elif operation == "join" and isinstance(subject, Collection):
            size += len(subject) * max(map(self.size, arguments), default=0)
        elif operation in ("%", "format") and isinstance(subject, str):
            size += self._formatted(subject, arguments)
        _check(size, MAX_SIZE)

    def _formatted(self, pattern: str, arguments: Sequence[Any]) -> int:
        values = [value for each in arguments for value in _spread(each)]
        widths = [
            int(digits[:20]) for field in re.findall(r"[%:][^\s%:]*", pattern) for digits in re.findall(r"\d+", field)
        ]
        if re.search(r"%[^\s%]{0,20}\*|:[^\s:]{0,20}\{", pattern):  # a width that comes from an argument
            raise TemplateError("A format's width must be written in the format.")
        return sum(widths) + (pattern.count("%") + pattern.count("{")) * max(map(self.size, values), default=0)


def _spread(argument: Any) -> Collection[Any]:
    if isinstance(argument, Mapping):
        return argument.values()
    return argument if isinstance(argument, tuple) else [argument]


def _check(amount: int, limit: int) -> None:
    if amount > limit:
        raise TemplateError("The template builds a value that is too large. Do that work in Python.")
