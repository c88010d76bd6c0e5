"""The two prompts of a turn. Each only grows at its end as a chat goes on, which suits a prompt cache."""

import json
from collections.abc import Iterator
from typing import Any

from sk_magics.models.prompted_tools.history import Step, assistant, text_of, user
from sk_magics.models.prompted_tools.tools import Tool
from sk_magics.models.reply import Message

# A small model hardly ever declines to call, but it will pick a function that stands for declining.
REPLY = Tool(
    "reply",
    "Answer the user yourself. Use it when no other function fits, or when the results answer the request.",
    {"type": "object", "properties": {}, "additionalProperties": False},
)
_CHOOSE = "Choose the next function to call for each request. Use only values from the request or from results."
_USE_RESULTS = "Now answer me briefly, using what was returned."
_REPORT_FAILURE = "The call failed. Tell me briefly what went wrong."


def _example_tool(name: str, description: str, **types: str) -> Tool:
    properties = {parameter: {"type": kind} for parameter, kind in types.items()}
    return Tool(name, description, {"properties": properties, "required": [*types]})


_EXAMPLE_TOOLS = [
    _example_tool("text-translate", "Translate a text.", text="string", language="string"),
    _example_tool("notes-read", "Read a saved note.", title="string"),
    REPLY,
]
_EXAMPLE: list[Message | Step] = [
    user("Good morning!"),
    assistant(""),
    user("Give me my packing note in German."),
    Step("notes-read", {"title": "packing"}, "two socks"),
    Step("text-translate", {"text": "two socks", "language": "German"}, "zwei Socken"),
    assistant(""),
    user("How far is Paris from Bonn?"),
    assistant(""),
]


def choosing(tools: list[Tool], events: list[Message | Step]) -> list[Message]:
    """Messages that ask for the next call, after a worked example."""
    example = _as_choices(_EXAMPLE_TOOLS, _EXAMPLE)
    return _alternating([{"role": "system", "content": _CHOOSE}, *example, *_as_choices(tools, events)])


def _as_choices(tools: list[Tool], events: list[Message | Step]) -> Iterator[Message]:
    yield user("\n".join(["Functions:", *map(str, tools)]))
    request = ""
    for event in events:
        if isinstance(event, Step):
            yield assistant(_json({"name": event.name, "arguments": event.arguments}))
            cue = "That failed. Correct the call, or reply to" if event.has_failed else "Next step for"
            yield user(f"Result: {event.result}" + (f"\n{cue}: {request}" if request else ""))
        elif event["role"] == "user":
            request = text_of(event)
            yield user(f"Request: {request}")
        elif event["role"] == "assistant":
            yield assistant(_json({"name": REPLY.name, "arguments": {}}))
            if said := text_of(event):
                yield user(f"You replied: {said}")
        else:
            yield user(f"Background: {text_of(event)}")


def answering(events: list[Message | Step]) -> list[Message]:
    """The conversation as plain messages, in which results follow the question that they serve."""
    messages: list[Message] = []
    for event, following in zip(events, [*events[1:], None], strict=False):
        if not isinstance(event, Step):
            messages.append(event)
            continue
        messages.append(user(f"You called {event.name} with {_json(event.arguments)}. It returned: {event.result}"))
        if not isinstance(following, Step):
            messages.append(user(_REPORT_FAILURE if event.has_failed else _USE_RESULTS))
    return _alternating(messages)


def _alternating(messages: list[Message]) -> list[Message]:
    """Join neighbours of one role, which many chat templates refuse."""
    joined: list[Message] = []
    for message in messages:
        last = joined[-1] if joined else {}
        if last.get("role") == message["role"] and all(isinstance(m.get("content"), str) for m in (last, message)):
            joined[-1] = {**last, "content": f"{last['content']}\n\n{message['content']}"}
        else:
            joined.append(message)
    return joined


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
