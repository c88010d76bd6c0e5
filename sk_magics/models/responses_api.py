"""The Responses API, for models that need it, translated from and to Chat Completions' shapes."""

from collections.abc import Iterator
from typing import Any

from sk_magics.models.chat_api import read_usage
from sk_magics.models.failures import TransientError
from sk_magics.models.reply import Message, OnText, Reply, Request

PATH = "/responses"
UNSUPPORTED = frozenset({"stop", "seed", "presence_penalty", "frequency_penalty", "logit_bias", "stream_options"})


def write(body: Request, *, stream: bool) -> dict[str, Any]:
    """A stateless request: nothing is stored at the server, so reasoning travels with the conversation."""
    result = {**body, "store": False, "include": ["reasoning.encrypted_content"]}
    result["input"] = [item for message in result.pop("messages") for item in _items(message)]
    if limit := result.pop("max_completion_tokens", None) or result.pop("max_tokens", None):
        result["max_output_tokens"] = limit
    if effort := result.pop("reasoning_effort", None):
        result["reasoning"] = {"effort": effort}
    if shape := result.pop("response_format", None):
        result["text"] = {"format": {"type": shape["type"], **shape.get("json_schema", {})}}
    if tools := result.get("tools"):
        result["tools"] = [{"type": "function", "strict": False, **tool["function"]} for tool in tools]
    if isinstance(choice := result.get("tool_choice"), dict):
        result["tool_choice"] = {"type": "function", "name": choice["function"]["name"]}
    return {**result, "stream": True} if stream else result


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        return
    yield from message.get("reasoning_items", ())
    if content := message.get("content"):
        parts = content if isinstance(content, str) else [_part(each, message["role"]) for each in content]
        yield {"role": message["role"], "content": parts}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: dict[str, Any], role: str) -> dict[str, Any]:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"]}
    if part["type"] == "text":
        return {"type": "output_text" if role == "assistant" else "input_text", "text": part["text"]}
    return part


def read(answer: dict[str, Any]) -> Reply:
    items = answer["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    reasoning = [item for item in items if item["type"] == "reasoning"]
    optional = {
        "refusal": "".join(part.get("refusal", "") for part in parts),
        "reasoning_items": [item for item in reasoning if item.get("encrypted_content")],
        "tool_calls": [
            {"id": item["call_id"], "type": "function", "function": {key: item[key] for key in ("name", "arguments")}}
            for item in items
            if item["type"] == "function_call"
        ],
    }
    text = "".join(part["text"] for part in parts if part["type"] == "output_text")
    message = {"role": "assistant", "content": text or None, **{name: v for name, v in optional.items() if v}}
    finish = "tool_calls" if optional["tool_calls"] else "stop"
    if answer.get("status", "completed") != "completed":
        reason = (answer.get("incomplete_details") or {}).get("reason") or answer["status"]
        finish = "length" if reason == "max_output_tokens" else reason
    return Reply(message, finish, read_usage(answer.get("usage"), "input_tokens", "output_tokens"))


class StreamReader:
    """Passes on text as it comes, and reads the reply from the closing events."""

    def __init__(self, on_text: OnText) -> None:
        self._on_text = on_text
        self.pieces: list[str] = []
        self._items: list[dict[str, Any]] = []
        self._answer: dict[str, Any] | None = None

    def add(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if kind == "response.output_text.delta":
            self.pieces.append(event["delta"])
            self._on_text(event["delta"])
        elif kind == "response.output_item.done":  # only this event has a reasoning item's final content
            self._items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete"):
            self._answer = event["response"]

    def reply(self) -> Reply:
        if self._answer is None:
            raise TransientError("The reply's stream ended before the reply did.")
        return read({**self._answer, "output": self._items or self._answer["output"]})
