"""The structure of a list of OpenAI messages: its header, its tool turns and its other messages."""

from collections.abc import Sequence
from typing import Any

from sk_magics.base.errors import ArgumentError
from sk_magics.models.reply import Message

HEADER_ROLES = ("system", "developer", "user")


def header_length(messages: Sequence[Message]) -> int:
    return next((at for at, each in enumerate(messages) if each.get("role") not in HEADER_ROLES), len(messages))


def groups(messages: Sequence[Message], start: int = 0) -> list[list[int]]:
    """The places of the messages that stay or go together: a call message with its results, or any other alone.

    A result belongs to the latest call with its id. One with no call belongs nowhere.
    """
    found: list[list[int]] = []
    by_call_id: dict[str, list[int]] = {}
    for at in range(start, len(messages)):
        message = messages[at]
        if message.get("role") != "tool":
            found.append([at])
            for call in message.get("tool_calls") or ():
                by_call_id[call.get("id") or ""] = found[-1]
        elif group := by_call_id.get(message.get("tool_call_id") or ""):
            group.append(at)
    return found


def result_message(call_id: str, content: str) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def unused_id(wanted: str, used: set[str]) -> str:
    """A call's own id, or a new one if that is empty or taken. It is added to `used`."""
    number = len(used)
    while not wanted or wanted in used:
        wanted = f"call_{(number := number + 1)}"
    used.add(wanted)
    return wanted


def _is_call(call: Any) -> bool:
    match call:
        case {"function": {"name": str(), "arguments": str()}}:
            return True
    return False


def made_valid(messages: Sequence[Any]) -> list[Message]:
    """A copy that a strict server takes: each call has an id, and is directly followed by one result."""
    for message in messages:
        if not isinstance(message, dict) or message.get("role") not in (*HEADER_ROLES, "assistant", "tool"):
            raise ArgumentError('Each message must be a dict with a role, as in {"role": "user", "content": "Hi"}.')
        if not all(map(_is_call, message.get("tool_calls") or ())):
            raise ArgumentError('Each tool call must have a "function", with its "name" and "arguments" as text.')
    valid: list[Message] = []
    used: set[str] = set()
    for first, *rest in groups(messages):
        valid.append(message := dict(messages[first]))
        results, calls = [messages[at] for at in rest], []
        for call in message.get("tool_calls") or ():
            own = next((each for each in results if (each.get("tool_call_id") or "") == (call.get("id") or "")), None)
            results = [each for each in results if each is not own]
            calls.append({**call, "id": unused_id(call.get("id") or "", used)})
            valid.append({**(own or result_message("", "Not run.")), "tool_call_id": calls[-1]["id"]})
        if calls:
            message["tool_calls"] = calls
    return valid
