"""One turn of a conversation with tools, made of requests that have none."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeAlias

from sk_magics.base.errors import ArgumentError, ReplyError, suggest
from sk_magics.base.usage import Usage
from sk_magics.models.prompted_tools import history, prompts, relevance
from sk_magics.models.prompted_tools.history import Step
from sk_magics.models.prompted_tools.tools import Schema, Tool
from sk_magics.models.reply import Message, OnText, Reply, Request

Send: TypeAlias = Callable[[Request, OnText | None], Awaitable[Reply]]

_TOOL_SETTINGS = ("tools", "tool_choice", "parallel_tool_calls")
_CHOICE_SETTINGS = ("model", "seed", "reasoning_effort", "extra_body")  # the rest are meant for the answer's wording
_LEAST_CHOICE_TOKENS = 1024


async def ask(request: Request, on_text: OnText | None, send: Send) -> Reply:
    """Reply as a server with tool calling would: with one call, or with an answer that streams into `on_text`."""
    events = list(history.read(request["messages"]))
    chooser = _Chooser(request, events, send)
    if function := await chooser.next_call():
        calls = [{"id": "", "type": "function", "function": function}]
        return Reply({"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls", chooser.usage)
    settings = {name: value for name, value in request.items() if name not in _TOOL_SETTINGS}
    answer = await send({**settings, "messages": prompts.answering(events)}, on_text)
    return replace(answer, usage=chooser.usage + answer.usage)


class _Chooser:
    """Finds out which call comes next, and counts what that took."""

    def __init__(self, request: Request, events: list[Message | Step], send: Send) -> None:
        self._request, self._events, self._send = request, events, send
        self.usage = Usage()

    async def next_call(self) -> dict[str, str] | None:
        tools, must_call = _offered(self._request)
        if not tools:
            return None
        options = tools if must_call else [*tools, prompts.REPLY]
        schema = {"type": "object", "anyOf": [tool.call_schema for tool in options]}
        call = await self._ask(prompts.choosing(options, self._events), schema, keys=["name", "arguments"])
        if must_call or await self._is_worth_making(call["name"], call["arguments"], tools):
            return {"name": str(call["name"]), "arguments": json.dumps(call["arguments"], ensure_ascii=False)}
        return None

    async def _is_worth_making(self, name: str, arguments: Any, tools: list[Tool]) -> bool:
        # A small model that has nothing left to do tends to say an earlier call again.
        if any((step.name, step.arguments) == (name, arguments) for step in history.current_steps(self._events)):
            return False
        tool = next((tool for tool in tools if tool.name == name), None)
        if tool is None:
            return name != prompts.REPLY.name
        if question := relevance.question(tool, self._events):
            verdict = await self._ask(question, relevance.VERDICT, keys=relevance.VERDICT["required"])
            return not relevance.is_mismatch(verdict)
        return True

    async def _ask(self, messages: list[Message], schema: Schema, keys: list[str]) -> dict[str, Any]:
        body = {name: self._request[name] for name in _CHOICE_SETTINGS if name in self._request}
        if limit := self._request.get("max_tokens"):  # a limit that suits a short answer would cut a call in half
            body["max_tokens"] = max(limit, _LEAST_CHOICE_TOKENS)
        shape = {"type": "json_schema", "json_schema": {"name": "choice", "schema": schema}}
        reply = await self._send({**body, "messages": messages, "temperature": 0, "response_format": shape}, None)
        self.usage += reply.usage
        if reply.finish == "length":
            raise ReplyError("The model's function call was cut off. Raise max_tokens.", reply.text)
        try:
            fields = json.loads(reply.text)
            return {key: fields[key] for key in keys}
        except (ValueError, TypeError, KeyError):
            raise ReplyError(
                "The model's function call is not the JSON that was asked for. "
                "Tools in the prompt need a server that enforces a JSON schema in response_format.",
                reply.text,
            ) from None


def _offered(request: Request) -> tuple[list[Tool], bool]:
    """The tools that `tool_choice` allows, and whether one of them must be called."""
    tools = {tool.name: tool for tool in map(Tool.from_openai, request.get("tools") or ())}
    match request.get("tool_choice") or "auto":
        case "none":
            return [], False
        case "auto" | "required" as mode:
            return list(tools.values()), mode == "required"
        case {"function": {"name": name}} if name in tools:
            return [tools[name]], True
        case {"function": {"name": name}}:
            raise ArgumentError(f"tool_choice names {name!r}, which is not offered.{suggest(name, tools)}")
        case other:
            raise ArgumentError(f'tool_choice is {other!r}. This model takes "auto", "none", "required" or a function.')
