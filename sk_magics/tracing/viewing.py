"""What the trace explorer is given to draw, in a widget and in an exported page."""

import itertools
from typing import TYPE_CHECKING, Any

from sk_magics.base.text import clip, preview
from sk_magics.tracing import document
from sk_magics.tracing.span import Span
from sk_magics.web.markup import MAX_SHOWN, markdown
from sk_magics.web.page import trace_page

if TYPE_CHECKING:
    from sk_magics.tracing.trace import Trace

_DETAIL_ROOM = 40_000
_SHORTEST_MESSAGE = 1000


def gist(span: Span, limit: int = 80) -> str:
    """What came of a span, on one short line."""
    if span.error:
        return span.error.splitlines()[0][:200]
    if span.output is None and (reason := span.details.get("stop_reason", "answer")) != "answer":
        return str(reason)
    if span.kind != "model" or not span.output:
        return preview(span.output, limit)
    if calls := span.output.get("tool_calls"):
        return f"calls {', '.join(call['function']['name'] for call in calls if 'function' in call)}"[:limit]
    return preview(span.output.get("content"), limit)


class Explorer:
    """Answers the questions of the explorer's front end, which knows a span by its place in `spans`."""

    def __init__(self, trace: "Trace") -> None:
        self.trace, self.spans = trace, trace.spans

    def outline(self) -> dict[str, Any]:
        """The tree, with a short row for each span, and the details of the span that it opens on."""
        root, opened = self.trace.root, self.spans.index(self.trace.selected)
        rows = [
            [
                depth, span.kind, span.name, round(span.start - root.start, 5), round(span.seconds, 5),
                span.usage.requests, span.usage.total_tokens, span.usage.cost, bool(span.error), _marks(span),
                gist(span, 60),
            ]
            for depth, span in itertools.islice(root.walk(), len(self.spans))
        ]  # fmt: skip
        return {"rows": rows, "left_out": self.trace.left_out, "opened": opened, "detail": self.detail(opened)}

    def detail(self, at: int) -> dict[str, Any]:
        """A document of one span, with its messages cut to what a pane can show."""
        whole = document.write(self.spans[at : at + 1], self.trace.started_at)
        messages = len(self.spans[at].inputs.get("messages", ())) if self.spans[at].kind == "model" else 0
        limit = min(max(_DETAIL_ROOM // (messages or 1), _SHORTEST_MESSAGE), MAX_SHOWN)
        return _with_markdown({**whole, "shared": _clipped(whole["shared"], limit)})

    def search(self, text: str) -> list[int]:
        """The places of the spans that `Trace.search` finds."""
        found = set(self.trace.search(text))
        return [at for at, span in enumerate(self.spans) if span in found]

    def page(self) -> str:
        """The explorer as one HTML file, with every span in it."""
        whole = _with_markdown(document.write(self.spans, self.trace.started_at))
        data = {"outline": self.outline(), "document": whole}
        return trace_page(f"Trace of {self.trace.root.name}", data, repr(self.trace))


def _marks(span: Span) -> list[str]:
    details = span.details
    marks = [details["source"]] if "source" in details else []
    marks += [f"retried {len(details['retries'])}"] if details.get("retries") else []
    marks += [f"dropped {details['dropped']}"] if details.get("dropped") else []
    return marks + (["warning"] if details.get("warnings") else [])


def _clipped(value: Any, limit: int) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(item, limit) for key, item in value.items()}
    if isinstance(value, list):
        return [_clipped(item, limit) for item in value]
    return clip(value, limit) if isinstance(value, str) else value


def _with_markdown(whole: dict[str, Any]) -> dict[str, Any]:
    """Add what the model wrote as HTML: `shared_html` by place in `shared`, and `output_html` by span."""

    def rendered(message: Any) -> str | None:
        is_prose = message and message.get("role") == "assistant" and isinstance(message.get("content"), str)
        return markdown(message["content"]) if is_prose else None

    outputs = [rendered(span["output"]) if span["kind"] == "model" else None for span in whole["spans"]]
    return {**whole, "shared_html": list(map(rendered, whole["shared"])), "output_html": outputs}
