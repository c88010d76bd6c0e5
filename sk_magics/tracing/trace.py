"""A whole run's spans, and the bounded log of recent runs."""

import time
from collections.abc import Callable, Sequence
from typing import overload

from sk_magics.base.text import count
from sk_magics.base.usage import Usage
from sk_magics.tracing.span import MAX_CHARACTERS, Span
from sk_magics.tracing.viewing import gist

MAX_TRACES = 200
_MAX_LINES = 60


class Trace:
    """The spans at and below `root`. `number` counts the kernel's runs from 1."""

    def __init__(self, root: Span, number: int = 0) -> None:
        self.root, self.number = root, number
        self.started_at = time.time() - (time.perf_counter() - root.start)

    @property
    def spans(self) -> list[Span]:
        """Every span, parents first."""
        return [span for _, span in self.root.walk()]

    @property
    def usage(self) -> Usage:
        return self.root.usage

    @property
    def left_out(self) -> int:
        """How many spans did not fit in memory. Their usage still counts."""
        return self.root.tree.left_out

    @property
    def first_error(self) -> Span | None:
        """The span where the first failure began, rather than one that it passed through."""
        failed = next((span for _, span in self.root.walk() if span.error), None)
        while failed and (cause := next((child for child in failed.children if child.error), None)):
            failed = cause
        return failed

    def __repr__(self) -> str:
        spans = list(self.root.walk())
        lines = [f"Trace of {self.root.name}: {self.usage}"]
        for depth, span in spans[:_MAX_LINES]:
            lines.append(f"{'  ' * (depth + 1)}{span.kind} {span.name} {'✗' if span.error else '→'} {gist(span)}")
        if more := max(len(spans) - _MAX_LINES, 0) + self.left_out:
            lines.append(f"  … and {count(more, 'more span')}")
        return "\n".join(lines)


class TraceLog(Sequence[Trace]):
    """A kernel's latest runs, oldest first. Each of `listeners` is given every trace that ends."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[Trace], None]] = []
        self._traces: list[Trace] = []
        self._running: dict[Span, Trace] = {}
        self._characters: dict[Trace, int] = {}
        self._total_characters = self._runs = 0

    def started(self, root: Span) -> None:
        self._runs += 1
        self._running[root] = trace = Trace(root, self._runs)
        self._traces.append(trace)

    def ended(self, root: Span) -> None:
        trace = self._running.pop(root)
        root.tree.counted.clear()
        if self._traces[0].number <= trace.number:
            self._characters[trace] = root.tree.characters
            self._total_characters += root.tree.characters
        while len(self) > MAX_TRACES or (len(self) > 1 and self._total_characters > 2 * MAX_CHARACTERS):
            self._total_characters -= self._characters.pop(self._traces.pop(0), 0)
        for listener in self.listeners:
            listener(trace)

    def of(self, span: Span) -> Trace:
        """The trace that starts at `span`, which may lie inside a larger run."""
        return next((trace for trace in reversed(self._traces) if trace.root is span), None) or Trace(span)

    @overload
    def __getitem__(self, index: int) -> Trace: ...
    @overload
    def __getitem__(self, index: slice) -> list[Trace]: ...
    def __getitem__(self, index: int | slice) -> Trace | list[Trace]:
        return self._traces[index]

    def __len__(self) -> int:
        return len(self._traces)

    def __repr__(self) -> str:
        return "\n".join(f"{each.number}. {each.root.name}: {each.usage}" for each in self) or "No runs yet."
