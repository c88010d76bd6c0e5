"""Reads the calls and results in a list of chat messages."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sk_magics.models.reply import Message


@dataclass(frozen=True)
class Step:
    """A call that was made, and what it gave."""

    name: str
    arguments: Any
    result: str

    @property
    def has_failed(self) -> bool:
        return self.result.startswith("Error")


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def read(messages: list[Message]) -> Iterator[Message | Step]:
    """The conversation in order, with a step for each result in place of the messages that carry calls and results."""
    calls: dict[str, dict[str, Any]] = {}
    for message in messages:
        if message.get("tool_calls"):
            calls.update((call["id"], call["function"]) for call in message["tool_calls"])
        elif message["role"] == "tool":
            function = calls.get(message.get("tool_call_id", ""), {})
            yield Step(function.get("name", "function"), _parsed(function.get("arguments")), text_of(message))
        else:
            yield message


def current_steps(events: list[Message | Step]) -> Iterator[Step]:
    """The steps taken since the last message."""
    for event in reversed(events):
        if not isinstance(event, Step):
            return
        yield event


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments or "{}")
    except (TypeError, ValueError):  # another model's broken call is shown as it was
        return arguments
