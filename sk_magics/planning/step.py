"""One call in a plan, and how far it has got."""

from collections import UserDict
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

from sk_magics.base.errors import explained
from sk_magics.base.text import clip, preview
from sk_magics.functions.function import Function
from sk_magics.planning import arguments
from sk_magics.tracing.span import Span
from sk_magics.tracing.trace import Trace

State: TypeAlias = Literal["pending", "running", "done", "failed", "stale", "paused"]


class _Arguments(UserDict[str, Any]):
    """A step's arguments, which tell the step when one is changed."""

    def __init__(self, initial: Mapping[str, Any], on_change: Callable[[], None]) -> None:
        self.data = {name: arguments.from_json(value) for name, value in initial.items()}
        self._on_change = on_change

    def __setitem__(self, name: str, value: Any) -> None:
        name = next((each for each in self.data if each.casefold() == name.casefold()), name)
        self.data[name] = arguments.from_json(value)
        self._on_change()

    def __delitem__(self, name: str) -> None:
        del self.data[name]
        self._on_change()


class Step:
    """Changing `function` or an item of `args` makes the step, and all that depend on it, stale.

    `ran` holds the function that gave `value` and then all that it calls, by which a redefinition is noticed.
    """

    def __init__(self, id: str, function: str, args: Mapping[str, Any]) -> None:
        self.id, self._function = id, function
        self._args = _Arguments(args, self.outdate)
        self.on_change: Callable[[], None] = _nothing
        self.state: State = "pending"
        self.value: Any = None
        self.error: Exception | None = None
        self.ran: list[Function] = []
        self.span: Span | None = None
        self.is_approved = False

    @property
    def function(self) -> str:
        return self._function

    @function.setter
    def function(self, name: str) -> None:
        self._function = name
        self.outdate()

    @property
    def args(self) -> UserDict[str, Any]:
        return self._args

    @property
    def needs(self) -> list[str]:
        """The inputs and steps whose values this one uses."""
        return list(dict.fromkeys(arguments.references(self._args.data)))

    @property
    def trace(self) -> Trace | None:
        return Trace(self.span) if self.span else None

    def outdate(self) -> None:
        self.state = "stale" if self.state in ("done", "stale") else "pending"
        self.error, self.is_approved = None, False
        self.on_change()

    @property
    def call(self) -> str:
        """The call as one line of text."""
        return f"{self.function}({', '.join(f'{name}={arguments.shown(value)}' for name, value in self.args.items())})"

    @property
    def failure(self) -> str:
        return f"Step {self.id} ({self.function}) failed: {clip(explained(self.error), 4000)}" if self.error else ""

    def __repr__(self) -> str:
        outcomes = {"done": f" → {preview(self.value)}", "failed": f" ✗ {preview(str(self.error), 200)}", "pending": ""}
        return f"{self.id} = {self.call}{outcomes.get(self.state, f' [{self.state}]')}"


def _nothing() -> None:
    pass
