"""A run's answer, and a chat's transcript."""

from sk_magics.base.text import clip, count, to_text
from sk_magics.chat.chat import Chat
from sk_magics.functions.approval import Call
from sk_magics.functions.run import Run
from sk_magics.models.reply import Message
from sk_magics.notebook.views import parts
from sk_magics.notebook.views.parts import Html, block, code, coloured, muted, row, tag, value_text
from sk_magics.notebook.views.trace import span_html
from sk_magics.web.markup import MAX_SHOWN

_MAX_CALLS = 20
_MAX_MESSAGES = 30


def run_html(run: Run) -> str:
    root = run.trace.root
    calls = [span for span in root.children if span.kind != "model"]
    if not calls:
        return parts.view(_outcome(run))
    names = clip(", ".join(dict.fromkeys(span.name for span in calls)), 200)
    summary = muted(f"{count(len(calls), 'call' if root.kind == 'chat' else 'step')}: {names}")
    listed = parts.folded(summary, *map(span_html, calls[:_MAX_CALLS]), parts.more(len(calls) - _MAX_CALLS, "call"))
    return parts.view(tag("div", "font-size:12px;margin-bottom:6px", listed), _outcome(run))


def _outcome(run: Run) -> Html:
    if run.stop_reason == "paused" and run.stop_call:
        return _waiting(run.stop_call)
    if run.stop_reason != "answer":
        return _callout(repr(run))
    if run.trace.root.kind == "chat":
        return parts.prose(to_text(run.value))
    return block(value_text(run.value, MAX_SHOWN))


def _waiting(call: Call) -> Html:
    advice = muted("Go on with ", code("approve()"), " or ", code("deny()"), ".")
    return _callout(tag("b", "", "Waiting for approval"), block(code(clip(str(call), 2000))), advice)


def _callout(*content: str) -> Html:
    return tag("div", f"padding:6px 12px;border-left:3px solid {parts.AMBER};background-color:{parts.WASH}", *content)


def chat_html(chat: Chat) -> str:
    earlier = len(chat.messages) - _MAX_MESSAGES
    rows = [row(muted(f"… {count(earlier, 'earlier message')}"))] if earlier > 0 else []
    rows += map(_message, chat.messages[-_MAX_MESSAGES:])
    rows += [row(_waiting(chat.pending))] if chat.pending else []
    return parts.card("Chat", "", count(len(chat.messages), "message"), *rows)


def _message(message: Message) -> Html:
    role, text = message["role"], to_text(message.get("content"))
    if role == "assistant":
        calls = [each["function"] for each in message.get("tool_calls") or ()]
        lines = [
            block(code(tag("b", "", each["name"]), " ", clip(each["arguments"], 200))) for each in calls[:_MAX_CALLS]
        ]
        content = [parts.prose(clip(text, 2000)), *lines, parts.more(len(calls) - _MAX_CALLS, "call")]
    else:
        content = [block(code(muted(clip(text, 500))) if role == "tool" else clip(text, 2000))]
    colour = {"user": parts.BLUE, "assistant": parts.PURPLE, "tool": parts.GREEN}.get(role, parts.GREY)
    return row(
        tag("span", "float:left;font-size:12px", coloured(colour, role)),
        tag("div", "margin-left:72px;min-height:19px", *content),
    )
