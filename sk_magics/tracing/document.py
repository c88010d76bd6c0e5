"""A trace as versioned JSON.

The turns of a chat repeat their messages and tools. Each is stored once, in "shared", and a model span's inputs
hold its place there.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

from sk_magics.base.errors import SkError
from sk_magics.base.usage import Usage
from sk_magics.tracing.span import Keeper, Kind, Span

FORMAT, VERSION = "sk_magics trace", 1
_SHARED_INPUTS = ("messages", "tools")
_MAX_DEPTH = 200


@dataclasses.dataclass
class _Record:
    parent: int | None
    kind: Kind
    name: str
    start: float
    seconds: float
    usage: Usage
    inputs: dict[str, Any]
    output: Any
    error: str | None
    traceback: str | None
    details: dict[str, Any]


@dataclasses.dataclass
class _Document:
    started_at: float
    left_out: int
    spans: list[_Record]
    shared: list[dict[str, Any]]


def write(spans: Sequence[Span], started_at: float) -> dict[str, Any]:
    """The document for some spans, parents first. Each `start` is in seconds after the first span's."""
    places: dict[Span | None, int] = {span: at for at, span in enumerate(spans)}
    shared: dict[int, tuple[int, Any]] = {}

    def record(span: Span) -> dict[str, Any]:
        inputs = dict(span.inputs)
        for name in _shared_inputs(span):
            inputs[name] = [shared.setdefault(id(each), (len(shared), each))[0] for each in inputs[name]]
        return {
            "parent": places.get(span.parent),
            "kind": span.kind,
            "name": span.name,
            "start": round(span.start - spans[0].start, 6),
            "seconds": round(span.seconds, 6),
            "usage": span.usage.to_json(),
            "inputs": inputs,
            "output": span.output,
            "error": span.error,
            "traceback": span.traceback,
            "details": span.details,
        }

    return {
        "format": FORMAT,
        "version": VERSION,
        "started_at": started_at,
        "left_out": spans[0].tree.left_out,
        "spans": list(map(record, spans)),
        "shared": [each for _, each in shared.values()],
    }


def read(document: dict[str, Any], keeper: Keeper) -> tuple[Span, float]:
    """The root span of a document, and when it started."""
    from pydantic import TypeAdapter, ValidationError

    try:
        stored = TypeAdapter(_Document).validate_python(document)
        return _spans(stored, keeper)[0], stored.started_at
    except ValidationError as error:
        first = error.errors()[0]
        raise SkError(f"The trace is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (LookupError, TypeError):
        raise SkError("The trace is damaged: it refers to a span or a message that it does not hold.") from None


def _spans(stored: _Document, keeper: Keeper) -> list[Span]:
    spans: list[Span] = []
    depths: dict[Span | None, int] = {None: 0}
    for record in stored.spans:
        span = Span(keeper, record.kind, record.name)
        for name in ("start", "usage", "inputs", "output", "error", "traceback", "details"):
            setattr(span, name, getattr(record, name))
        span.end, span.parent = record.start + record.seconds, spans[record.parent or 0] if spans else None
        span.tree.left_out = stored.left_out
        for name in _shared_inputs(span):
            span.inputs[name] = [stored.shared[at] for at in span.inputs[name]]
        if span.parent:
            span.parent.children.append(span)
        depths[span] = depths[span.parent] + 1
        if depths[span] > _MAX_DEPTH:
            raise SkError(f"The trace is nested more than {_MAX_DEPTH} deep.")
        spans.append(span)
    return spans


def _shared_inputs(span: Span) -> list[str]:
    return [name for name in _SHARED_INPUTS if span.kind == "model" and span.inputs.get(name)]
