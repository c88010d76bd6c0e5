"""One turn of a conversation with tools, made of requests that have none."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeAlias

from sk_magics.base.errors import ArgumentError, ReplyError, suggest
from sk_magics.models.prompted_tools import history, prompts
from sk_magics.models.prompted_tools.history import Step
from sk_magics.models.prompted_tools.tools import Tool
from sk_magics.models.reply import Message, OnText, Reply, Request

Send: TypeAlias = Callable[[Request, OnText | None], Awaitable[Reply]]

_TOOL_SETTINGS = ("tools", "tool_choice", "parallel_tool_calls")
_CHOICE_SETTINGS = ("model", "seed", "reasoning_effort", "extra_body")  # the rest are meant for the answer's wording
_LEAST_CHOICE_TOKENS = 1024


async def ask(request: Request, on_text: OnText | None, send: Send) -> Reply:
    """Reply as a server with tool calling would: with one call, or with an answer that streams into `on_text`."""
    events = list(history.read(request["messages"]))
    tools, must_call = _offered(request)
    settings = {name: value for name, value in request.items() if name not in _TOOL_SETTINGS}
    answer_request = {**settings, "messages": prompts.answering(events)}
    if not tools:
        return await send(answer_request, on_text)

    choice = await send(_choice_request(request, tools if must_call else [*tools, prompts.REPLY], events), None)
    name, arguments = _read_choice(choice)
    # A small model that has nothing left to do tends to say its last call again.
    is_repeat = any((step.name, step.arguments) == (name, arguments) for step in history.current_steps(events))
    if must_call or not (name == prompts.REPLY.name or is_repeat):
        function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
        calls = [{"id": "", "type": "function", "function": function}]
        return replace(choice, message={"role": "assistant", "content": None, "tool_calls": calls}, finish="tool_calls")
    answer = await send(answer_request, on_text)
    return replace(answer, usage=choice.usage + answer.usage)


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


def _choice_request(request: Request, tools: list[Tool], events: list[Message | Step]) -> Request:
    schema = {"type": "object", "anyOf": [tool.call_schema for tool in tools]}
    body = {name: request[name] for name in _CHOICE_SETTINGS if name in request}
    if limit := request.get("max_tokens"):  # a limit that suits a short answer would cut a call in half
        body["max_tokens"] = max(limit, _LEAST_CHOICE_TOKENS)
    return {
        **body,
        "messages": prompts.choosing(tools, events),
        "temperature": 0,
        "response_format": {"type": "json_schema", "json_schema": {"name": "next_call", "schema": schema}},
    }


def _read_choice(reply: Reply) -> tuple[str, Any]:
    if reply.finish == "length":
        raise ReplyError("The model's function call was cut off. Raise max_tokens.", reply.text)
    try:
        call = json.loads(reply.text)
        return str(call["name"]), call.get("arguments", {})
    except (ValueError, TypeError, KeyError):
        raise ReplyError(
            "The model's function call is not the JSON that was asked for. "
            "Tools in the prompt need a server that enforces a JSON schema in response_format.",
            reply.text,
        ) from None
