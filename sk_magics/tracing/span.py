"""One timed piece of a run, and the tree that the pieces form."""

import contextvars
import time
import traceback
from collections.abc import Iterator, Mapping
from types import TracebackType
from typing import Any, Literal, Protocol, Self, TypeAlias

from sk_magics.base.errors import SkError, users_frames, warn
from sk_magics.base.text import Snapshots, clip
from sk_magics.base.usage import Usage

Kind: TypeAlias = Literal["semantic", "native", "model", "embedding", "planning", "plan", "chat", "map", "memory"]

MAX_SPANS = 20_000
MAX_CHARACTERS = 32_000_000
_MAX_EXTRA_FAILURES = 1_000
_VALUE_ROOM = 20_000
_SPAN_OVERHEAD = 500


class Keeper(Protocol):
    """Is told when a span with no parent starts and ends."""

    def started(self, root: "Span") -> None: ...

    def ended(self, root: "Span") -> None: ...


class Tree:
    """What all the spans of one run share."""

    __slots__ = ("characters", "counted", "keeper", "left_out", "spans", "warnings")

    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.spans = self.characters = self.left_out = 0
        self.counted: set[int] = set()
        self.warnings: set[str] = set()


class Span:
    """A function call, a model request or a whole run. `with Span(...)` times it and nests what happens inside.

    `inputs`, `output` and `details` hold JSON-ready copies, cut to size. `usage` includes the children's.
    `start` and `end` are seconds on `time.perf_counter`.
    """

    __slots__ = (
        "_token", "children", "details", "end", "error", "inputs", "is_kept", "kind", "name", "output", "parent",
        "start", "traceback", "tree", "usage",
    )  # fmt: skip

    def __init__(self, keeper: Keeper, kind: Kind, name: str, inputs: Mapping[str, Any] | None = None) -> None:
        self.parent = parent = current_span()
        self.tree: Tree = parent.tree if parent else Tree(keeper)
        self.kind, self.name = kind, name
        self.children: list[Span] = []
        self.details: dict[str, Any] = {}
        self.usage = Usage()
        self.output: Any = None
        self.error: str | None = None
        self.traceback: str | None = None
        self.start = 0.0
        self.end: float | None = None
        has_room = self.tree.spans < MAX_SPANS and self.tree.characters < MAX_CHARACTERS
        self.is_kept: bool = has_room and (parent is None or parent.is_kept)
        self.inputs: dict[str, Any] = {key: self._copy(value) for key, value in inputs.items()} if inputs else {}

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        self.start = time.perf_counter()
        if not self.is_kept:
            self.tree.left_out += 1
        else:
            self._attach()
        return self

    def __exit__(self, kind: object, error: BaseException | None, frames: TracebackType | None) -> None:
        self.end = time.perf_counter()
        _current.reset(self._token)
        del self._token
        if error is not None:
            self.fail(error)
        if self.parent is None:
            self.tree.keeper.ended(self)

    def _attach(self) -> None:
        self.tree.spans += 1
        self.tree.characters += _SPAN_OVERHEAD
        if self.parent:
            self.parent.children.append(self)
        else:
            self.tree.keeper.started(self)

    def _copy(self, value: Any) -> Any:
        if type(value) is str and len(value) < _VALUE_ROOM:  # as most are
            self.tree.characters += len(value) if self.is_kept else 0
            return value
        snapshots = Snapshots(_VALUE_ROOM)
        copy = snapshots.of(value)
        if self.is_kept:
            self.tree.characters += _VALUE_ROOM - snapshots.room
        return copy

    def set_output(self, value: Any) -> None:
        if self.is_kept:
            self.output = self._copy(value)

    def set_reply(self, message: dict[str, Any]) -> None:
        if self.is_kept:
            self.output = {name: self._copy(value) for name, value in message.items()}

    def set_request(self, request: dict[str, Any]) -> None:
        """Hold a model request whole. The turns of a chat share their messages, so each counts once."""
        if self.is_kept:
            self.inputs, counted = request, self.tree.counted
            for message in [each for each in request["messages"] if id(each) not in counted]:
                counted.add(id(message))
                self.tree.characters += len(message.get("content") or "")
            self.tree.characters += 8 * len(request["messages"])

    def fail(self, error: BaseException) -> None:
        """Mark the span as failed. A failure is kept even when the trace is full."""
        is_failure = isinstance(error, Exception)
        self.error = clip(f"{type(error).__name__}: {error}", _VALUE_ROOM) if is_failure else "Interrupted"
        has_room = self.tree.spans < MAX_SPANS + _MAX_EXTRA_FAILURES
        if is_failure and has_room and not self.is_kept and self.parent and self.parent.is_kept:
            self.is_kept = True
            self.tree.left_out -= 1
            self._attach()
        if is_failure and self.is_kept and not isinstance(error, SkError):
            self.traceback = self._copy("".join(traceback.format_exception(type(error), error, users_frames(error))))

    def add_usage(self, usage: Usage) -> None:
        span: Span | None = self
        while span:
            span.usage += usage
            span = span.parent

    def warn(self, message: str) -> None:
        """Note a warning on this span, and tell the user once per run."""
        self.details.setdefault("warnings", []).append(message)
        if message not in self.tree.warnings:
            self.tree.warnings.add(message)
            warn(message)

    @property
    def seconds(self) -> float:
        return (self.end or time.perf_counter()) - self.start

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Span"]]:
        """This span and all below it, parents first, each with its depth."""
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)

    def __repr__(self) -> str:
        return f"<Span {self.kind} {self.name}{' failed' if self.error else ''}>"


_current: contextvars.ContextVar[Span | None] = contextvars.ContextVar("sk_magics.span", default=None)


def current_span() -> Span | None:
    """The innermost span that is still running."""
    span = _current.get()
    return span if span and span.end is None else None
