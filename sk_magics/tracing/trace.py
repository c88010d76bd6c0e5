"""A whole run's spans, and the bounded log of recent runs."""

import operator
import time
from collections.abc import Callable, Sequence
from typing import Any, overload

from sk_magics.base.documents import parse_document, read_document, write_document
from sk_magics.base.errors import SkError, require
from sk_magics.base.paths import PathLike
from sk_magics.base.text import count
from sk_magics.base.usage import Usage
from sk_magics.tracing import document
from sk_magics.tracing.span import MAX_CHARACTERS, Span
from sk_magics.tracing.viewing import Explorer, gist
from sk_magics.web.markup import compact_json

MAX_TRACES = 200
_MAX_LINES = 60


class Trace:
    """The spans at and below `root`. `number` counts the kernel's runs from 1."""

    def __init__(self, root: Span, number: int = 0) -> None:
        self.root, self.number = root, number
        self.started_at = time.time() - (time.perf_counter() - root.start)
        self._selected: Span | None = None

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

    @property
    def selected(self) -> Span:
        """The span that is selected in the explorer. At first that is the first error, or else the first request."""
        requests = (span for _, span in self.root.walk() if span.kind == "model")
        return self._selected or self.first_error or next(requests, self.root)

    @selected.setter
    def selected(self, span: Span) -> None:
        self._selected = span

    def search(self, text: str) -> list[Span]:
        """The spans that hold a text in their name, inputs, output, error or details, ignoring case."""
        wanted, known = text.lower(), dict[int, bool]()

        def holds(value: Any) -> bool:
            if not isinstance(value, dict | list | tuple):
                return value is not None and wanted in str(value).lower()
            if id(value) not in known:  # the turns of a chat share their messages
                known[id(value)] = any(map(holds, value.values() if isinstance(value, dict) else value))
            return known[id(value)]

        searched = operator.attrgetter("kind", "name", "inputs", "output", "error", "details")
        return [span for span in self.spans if any(map(holds, searched(span)))]

    def to_html(self, path: PathLike | None = None) -> str | None:
        """The explorer as one page that needs no server or network: written to `path`, or else returned."""
        return _saved(Explorer(self).page(), path)

    def to_json(self, path: PathLike | None = None) -> str | None:
        """The trace as versioned JSON, for `load` and `from_json`: written to `path`, or else returned."""
        return _saved(compact_json(document.write(self.spans, self.started_at)), path)

    def to_frame(self) -> Any:
        """A pandas frame with a row for each span. Tokens and cost are the span's own, so a column can be summed."""
        spans = self.spans
        places: dict[Span | None, int] = {span: at for at, span in enumerate(spans)}
        rows = [
            {
                "parent": places.get(span.parent),
                "depth": depth,
                "kind": span.kind,
                "name": span.name,
                "start": span.start - self.root.start,
                "seconds": span.seconds,
                **{name: getattr(_own_usage(span), name) for name in ("input_tokens", "output_tokens", "cost")},
                "source": span.details.get("source"),
                "retries": len(span.details.get("retries", ())),
                "inputs": span.inputs,
                "output": span.output,
                "error": span.error,
            }
            for depth, span in self.root.walk()
        ]
        whole_numbers = dict.fromkeys(("parent", "input_tokens", "output_tokens"), "Int64")
        return require("pandas", extra="frames").DataFrame(rows).astype({**whole_numbers, "cost": "Float64"})

    @staticmethod
    def from_json(text: str) -> "Trace":
        return _opened(parse_document(text, document.FORMAT, document.VERSION))

    @staticmethod
    def load(path: PathLike) -> "Trace":
        """The trace in a file that `to_json` wrote."""
        return _opened(read_document(path, document.FORMAT, document.VERSION))

    def __repr__(self) -> str:
        spans = list(self.root.walk())
        lines = [f"Trace of {self.root.name}: {self.usage}"]
        for depth, span in spans[:_MAX_LINES]:
            lines.append(f"{'  ' * (depth + 1)}{span.kind} {span.name} {'✗' if span.error else '→'} {gist(span)}")
        if more := max(len(spans) - _MAX_LINES, 0) + self.left_out:
            lines.append(f"  … and {count(more, 'more span')}")
        return "\n".join(lines)


def _own_usage(span: Span) -> Usage:
    return span.usage if span.kind in ("model", "embedding") else Usage()


def _saved(text: str, path: PathLike | None) -> str | None:
    if path is None:
        return text
    write_document(path, text.encode())
    return None


def _opened(stored: dict[str, Any]) -> Trace:
    root, started_at = document.read(stored, TraceLog())
    trace = Trace(root)
    trace.started_at = started_at
    return trace


class TraceLog(Sequence[Trace]):
    """A kernel's latest runs, oldest first. Each of `listeners` is given every trace that ends.

    `selected` is the span that was last selected in an explorer, whichever run it belongs to.
    """

    def __init__(self) -> None:
        self.listeners: list[Callable[[Trace], None]] = []
        self.selected: Span | None = None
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

    def numbered(self, number: int) -> Trace:
        """A run by its number. -1 is the last."""
        if not self:
            raise SkError("Nothing has run yet, so there is no trace.")
        first, last = self[0].number, self[-1].number
        wanted = number if number >= 0 else last + 1 + number
        if not first <= wanted <= last:
            raise SkError(f"There is no trace {number}. Runs {first} to {last} are kept.")
        return self[wanted - first]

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
