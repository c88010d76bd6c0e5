"""Reading Chat Completions replies, whole or streamed, as each server really sends them."""

import json
from typing import Any

from sk_magics.base.usage import Usage
from sk_magics.models.failures import TransientError
from sk_magics.models.reply import Message, OnText, Reply, Request

PATH = "/chat/completions"
_RETURNED = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")  # servers want these back


def write(body: Request, *, stream: bool) -> dict[str, Any]:
    """The body for this API, less what only Responses understands."""
    if any("reasoning_items" in message for message in body["messages"]):
        messages = [{k: v for k, v in message.items() if k != "reasoning_items"} for message in body["messages"]]
        body = {**body, "messages": messages}
    return {**body, "stream": True} if stream else body


def read_usage(usage: Any, input_name: str = "prompt_tokens", output_name: str = "completion_tokens") -> Usage:
    if not usage or not usage.get(input_name):  # some servers send zeros for "not counted"
        return Usage(1, None, None, None)
    output = usage.get(output_name)
    return Usage(1, int(usage[input_name]), None if output is None else int(output), None)


def _text(content: Any) -> str | None:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content if part.get("type") == "text")
    if content is not None and not isinstance(content, str):
        raise TypeError("the content is not text")
    return content


def _arguments(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def read(answer: dict[str, Any]) -> Reply:
    choice = answer["choices"][0]
    sent = choice["message"]
    message: Message = {"role": "assistant", "content": _text(sent.get("content"))}
    message.update((name, sent[name]) for name in (*_RETURNED, "refusal") if sent.get(name))
    if calls := sent.get("tool_calls"):
        message["tool_calls"] = [_call(call) for call in calls]
    return Reply(message, str(choice.get("finish_reason") or "stop"), read_usage(answer.get("usage")))


def _call(sent: dict[str, Any]) -> dict[str, Any]:
    function = sent["function"]
    name, arguments = str(function.get("name") or ""), _arguments(function.get("arguments")).strip() or "{}"
    call = {"id": str(sent.get("id") or ""), "type": "function", "function": {"name": name, "arguments": arguments}}
    return {**call, "extra_content": sent["extra_content"]} if sent.get("extra_content") else call


class StreamReader:
    """Puts a reply together from its chunks."""

    def __init__(self, on_text: OnText) -> None:
        self._on_text = on_text
        self.pieces: list[str] = []
        self._parts: dict[str, list[Any]] = {"content": self.pieces}
        self._calls: list[dict[str, Any]] = []
        self._calls_by_index: dict[int, dict[str, Any]] = {}
        self._finish = self._usage = None

    def add(self, chunk: dict[str, Any]) -> None:
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk.get("choices") or ():
            self._finish = choice.get("finish_reason") or self._finish
            for name, value in (choice.get("delta") or {}).items():
                if not value:
                    continue
                if name == "content":
                    text = value if type(value) is str else _text(value) or ""
                    self.pieces.append(text)
                    self._on_text(text)
                elif name == "tool_calls":
                    for part in value:
                        self._add_to_call(part)
                elif name in _RETURNED or name == "refusal":
                    self._parts.setdefault(name, []).append(value)

    def _add_to_call(self, part: dict[str, Any]) -> None:
        function, index = part.get("function") or {}, part.get("index")
        call = self._calls_by_index.get(index) if index is not None else self._calls[-1] if self._calls else None
        if call and part.get("id") and call["id"]:
            is_new = part["id"] != call["id"]
        else:  # Gemini sends no index, so there a name marks the next call
            is_new = call is None or (index is None and bool(function.get("name")))
        if call is None or is_new:
            call = {"id": "", "name": "", "pieces": []}
            self._calls.append(call)
            self._calls_by_index[index or 0] = call
        call["id"] = part.get("id") or call["id"]
        call["name"] = function.get("name") or call["name"]
        call["extra_content"] = part.get("extra_content") or call.get("extra_content")
        call["pieces"].append(_arguments(function.get("arguments")))

    def reply(self) -> Reply:
        if not self._finish:
            raise TransientError("The reply's stream ended before the reply did.")
        message = {name: _joined(pieces) for name, pieces in self._parts.items() if pieces}
        message["tool_calls"] = [
            {**call, "function": {"name": call["name"], "arguments": "".join(call["pieces"])}} for call in self._calls
        ]
        return read({"choices": [{"message": message, "finish_reason": self._finish}], "usage": self._usage})


def _joined(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], str):
        return "".join(pieces)
    return [item for piece in pieces for item in piece] if isinstance(pieces[0], list) else pieces[-1]
