"""Planning for capable models: one request for the whole plan, as structured output."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from sk_magics.base.errors import ReplyError
from sk_magics.functions.function import Function
from sk_magics.functions.hints import type_name
from sk_magics.functions.parameter import object_schema
from sk_magics.functions.typed import ask_until_valid, read_json
from sk_magics.models.gateway import Gateway
from sk_magics.models.reply import Message, Reply
from sk_magics.planning.draft import Draft
from sk_magics.planning.errors import PlanError
from sk_magics.planning.inputs import Input

_INSTRUCTIONS = """\
You turn a goal into a plan: the fewest calls to the functions below that reach it. Answer in JSON, like this:
{"steps": [{"id": "a", "function": "skill.name", "args": {"x": {"ref": "some_input"}, "y": 3}},
 {"id": "b", "function": "skill.other", "args": {"z": {"ref": "a"}}}], "result": "b"}
An argument is a literal, or {"ref": NAME} for the value of an input or an earlier step. In the goal, {{$NAME}} stands
for an input. "result" is the id of the step that gives the answer. Use only these functions, and do none of their
work yourself. If they cannot reach the whole goal, answer {"steps": [], "result": "", "reason": "what is missing"}.

Functions:"""


def _described(function: Function) -> str:
    arguments = object_schema(function.parameters)
    del arguments["type"]
    returns = "" if function.returns is Any else f" Returns {type_name(function.returns)}."
    about = f"{function.description}{returns} {function.result_description}".strip()
    return f"- {function.qualified_name}: {about}\n  {json.dumps(arguments, ensure_ascii=False)}"


def _response_format(functions: Sequence[Function]) -> dict[str, Any]:
    name = {"type": "string", "enum": [each.qualified_name for each in functions]}
    fields = {"id": {"type": "string"}, "function": name, "args": {"type": "object", "additionalProperties": True}}
    step = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    plan = {"steps": {"type": "array", "items": step}, "result": {"type": "string"}, "reason": {"type": "string"}}
    schema = {"type": "object", "properties": plan, "required": ["steps", "result"], "additionalProperties": False}
    # Strict mode cannot describe arguments with free names. The plan is checked afterwards anyway.
    return {"type": "json_schema", "json_schema": {"name": "plan", "schema": schema, "strict": False}}


async def draft(
    task: str,
    inputs: Mapping[str, Input],
    functions: Sequence[Function],
    gateway: Gateway,
    accept: Callable[[Any], Draft],
) -> Draft:
    """Ask for a plan until `accept` takes one. It raises PlanError with what the model must repair."""
    listed = "".join(f"\n- {each.name}: {each.description}" for each in inputs.values()) or " none"
    messages = [
        {"role": "system", "content": "\n".join([_INSTRUCTIONS, *map(_described, functions)])},
        {"role": "user", "content": f"Inputs:{listed}\n\nGoal: {task}"},
    ]

    def ask(messages: list[Message]) -> Awaitable[Reply]:
        # The user's defaults for length are meant for prompts, and would cut a plan short.
        whole = {"max_tokens": None, "stop": None}
        return gateway.complete({**whole, "messages": messages, "response_format": _response_format(functions)})

    def read(text: str) -> Draft:
        document = read_json(text)
        if isinstance(document, dict) and not document.get("steps") and ("steps" in document or "reason" in document):
            reason = document.get("reason") or "the model found none, and gave no reason"
            raise PlanError(f"No plan over the registered functions reaches this goal: {reason}", raw=text)
        try:
            return accept(document)
        except PlanError as error:
            raise ValueError(str(error)) from None

    try:
        return await ask_until_valid(gateway, ask, messages, read)
    except ReplyError as error:
        shown = "" if not error.raw or error.raw[:200] in str(error) else f"\nIt wrote: {error.raw[:1000]}"
        raise PlanError(f"The model gave no sound plan. {error}{shown}", raw=error.raw) from error
