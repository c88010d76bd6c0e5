"""A trace as a tree that folds."""

from collections.abc import Iterable, Iterator

from sk_magics.base.text import clip
from sk_magics.notebook.views import parts
from sk_magics.notebook.views.parts import Html, block, code, coloured, joined, muted, row, tag, value_text
from sk_magics.tracing.span import Span
from sk_magics.tracing.trace import Trace
from sk_magics.tracing.viewing import gist

_MAX_SPANS = 40
_MAX_FIELDS = 4
_COLOURS = {"semantic": parts.PURPLE, "native": parts.GREEN, "model": parts.BLUE, "embedding": parts.BLUE}


def trace_html(trace: Trace) -> str:
    spans = trace.spans
    shown = set(spans[:_MAX_SPANS])
    failed = trace.first_error
    while failed and failed is not trace.root:  # the way to the first error is shown wherever it lies
        shown.add(failed)
        failed = failed.parent
    more = parts.more(len(spans) - len(shown) + trace.left_out, "span")
    return parts.card("Trace", trace.root.name, str(trace.usage), row(_branch(trace.root, shown)), more)


def _branch(span: Span, shown: set[Span]) -> Html:
    children = [_branch(child, shown) for child in span.children if child in shown]
    return span_html(span, children)


def span_html(span: Span, children: Iterable[Html] = ()) -> Html:
    """A span on one line. It unfolds to its children, or else to what went in and what came out."""
    outcome = coloured(parts.RED, "✗ ", gist(span)) if span.error else muted("→ ", gist(span))
    kind = coloured(_COLOURS.get(span.kind, parts.GREY), span.kind, " ") if span.kind != span.name else ""
    summary = joined([code(kind, tag("b", "", span.name)), " ", outcome])
    if children := list(children):
        return parts.folded(summary, *children, is_open=True)
    return parts.folded(summary, *(block(muted(name, ": "), text) for name, text in _fields(span)))


def _fields(span: Span) -> Iterator[tuple[str, str]]:
    if span.kind == "model":
        given = [
            (each["role"], each.get("content") or each.get("tool_calls"))
            for each in span.inputs.get("messages", ())[-2:]
        ]
        result = span.output and (span.output.get("content") or span.output.get("tool_calls"))
    else:
        given, result = list(span.inputs.items())[:_MAX_FIELDS], span.output
    yield from ((name, value_text(value, 400 // len(given))) for name, value in given)
    yield ("error", clip(span.error, 400)) if span.error else ("result", value_text(result, 400))
