"""How a request and its reply are written, so that a long conversation does not repeat itself."""

from collections.abc import Callable, Container
from typing import Any

from sk_magics.base.wire import encode, fingerprint
from sk_magics.recording.shelf import Slot
from sk_magics.recording.store import Entry


def entry_line(slot: Slot, reply: dict[str, Any], request: dict[str, Any] | None = None) -> bytes:
    entry = {"key": slot.key, "sample": slot.sample, "row": slot.row, "request": request, "reply": reply}
    return encode({name: value for name, value in entry.items() if value is not None})


def slot_of(entry: Entry, line: bytes) -> Slot:
    return Slot(entry["key"], entry.get("sample", 0), entry.get("row"), line)


def shortened(request: dict[str, Any], stored: Container[str]) -> dict[str, Any]:
    """Only the new messages, if the request carries on from one that is stored."""
    messages = request.get("messages", ())
    for index in range(len(messages) - 1, 0, -1):
        if messages[index]["role"] == "assistant":
            earlier = fingerprint({**request, "messages": messages[:index]})
            return {"continues": earlier, "messages": messages[index:]} if earlier in stored else request
    return request


def in_full(request: dict[str, Any], stored: Callable[[str], dict[str, Any] | None]) -> dict[str, Any]:
    """The request that `shortened` was given."""
    parts, seen = [request], set()
    while (key := parts[-1].get("continues")) and key not in seen and (earlier := stored(key)):
        seen.add(key)
        parts.append(earlier)
    if len(parts) == 1:
        return request
    return {**parts[-1], "messages": [message for part in reversed(parts) for message in part["messages"]]}
