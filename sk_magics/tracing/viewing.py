"""What the trace explorer is given to draw, in a widget and in an exported page."""

from sk_magics.base.text import preview
from sk_magics.tracing.span import Span


def gist(span: Span, limit: int = 80) -> str:
    """What came of a span, on one short line."""
    if span.error:
        return span.error.splitlines()[0][:200]
    if span.kind != "model" or not span.output:
        return preview(span.output, limit)
    if calls := span.output.get("tool_calls"):
        return f"calls {', '.join(call['function']['name'] for call in calls if 'function' in call)}"[:limit]
    return preview(span.output.get("content"), limit)
