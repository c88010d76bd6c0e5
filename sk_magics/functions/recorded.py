"""Calls whose results are replayed like a model's replies, such as the time, a web page or a remote tool."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from sk_magics.base.errors import SkError, ends_everything, explained
from sk_magics.base.text import SECRET_NAME, plain
from sk_magics.base.wire import fingerprint
from sk_magics.functions.function import Function
from sk_magics.tracing.span import Span, current_span


async def recorded_call(
    function: Function,
    callee: Mapping[str, Any],
    arguments: Mapping[str, Any],
    produce: Callable[[], Awaitable[Any]],
    failure: type[SkError] = SkError,
) -> Any:
    """The JSON that `produce` gives, or gave when the call was recorded. A recorded error is raised as `failure`."""
    span, raised = current_span(), list[Exception]()

    async def outcome() -> dict[str, Any]:
        try:
            return {"value": await produce()}
        except Exception as error:
            if ends_everything(error) or not _is_in_tool_loop(span):
                raise
            raised.append(error)
            return {"error": explained(error)}  # the loop goes on from an error, so its replay needs that too

    request = {**callee, "arguments": plain({name: v for name, v in arguments.items() if name not in function.fixed})}
    # A suppressed value decides the result, but is not for readers. A secret one differs from reader to reader.
    if hidden := {name: value for name, value in function.fixed.items() if not SECRET_NAME.search(name)}:
        request["suppressed"] = fingerprint(plain(hidden))
    found = await function.host.gateway.recorded(request, outcome, span)
    if "error" in found:
        raise raised[0] if raised else failure(found["error"])
    return found["value"]


def _is_in_tool_loop(span: Span | None) -> bool:
    return span is not None and ("offered" in span.details or _is_in_tool_loop(span.parent))
