"""Plans as JSON."""

import json
from collections.abc import Mapping
from typing import Any

from sk_magics.base.errors import ArgumentError
from sk_magics.base.text import plain, preview
from sk_magics.functions.function import Function
from sk_magics.planning import arguments
from sk_magics.planning.draft import Draft
from sk_magics.planning.errors import PlanError
from sk_magics.planning.step import Step

VERSION = 1


def read(document: Any) -> Draft:
    """The plan in some parsed JSON. Only its shape is checked here."""
    if not isinstance(document, dict) or not isinstance(document.get("steps"), list):
        raise PlanError('A plan is a JSON object with a list of "steps".')
    if document.get("version", VERSION) != VERSION:
        version = preview(document["version"])
        raise PlanError(f"The plan has format version {version}, and this release reads {VERSION}. Upgrade sk_magics.")
    steps = [_step(each, number) for number, each in enumerate(document["steps"], 1)]
    goal, result = document.get("goal") or "", document.get("result") or (steps[-1].id if steps else "")
    output = arguments.Ref(result) if isinstance(result, str) else arguments.from_json(result)
    if not isinstance(goal, str) or not isinstance(output, arguments.Ref | arguments.Join):
        raise PlanError('A plan\'s "goal" is a text, and its "result" is the id of a step.')
    return Draft(goal, steps, output)


def _step(written: Any, number: int) -> Step:
    if isinstance(written, dict):
        id_, function, args = written.get("id"), written.get("function"), written.get("args", {})
        if id_ and isinstance(id_, str) and isinstance(function, str) and isinstance(args, dict):
            return Step(id_, function, args)
    raise PlanError(f'Step {number} must have a text "id", a text "function" and an object "args": {preview(written)}')


def storable_args(step: Step, function: Function | None) -> dict[str, Any]:
    """A step's arguments with their literals as JSON's types, or an error if one would not come back as itself."""
    stored = {}
    for name, argument in step.args.items():
        stored[name] = arguments.to_json(argument, plain)
        parameter = function.parameters.find(name) if function else None
        restored = arguments.from_json(stored[name])
        try:
            json.dumps(stored[name], allow_nan=False)
            is_same = bool(restored == argument) or bool(
                parameter and parameter.coerce(restored) == parameter.coerce(argument)
            )
        except (ArgumentError, ValueError, TypeError):
            is_same = False
        if not is_same:
            raise PlanError(
                f"Step {step.id}'s {name} is a {type(argument).__name__}, which JSON cannot hold. Make it an input."
            )
    return stored


def write(draft: Draft, functions: Mapping[Step, Function]) -> str:
    steps = [
        {"id": step.id, "function": step.function, "args": storable_args(step, functions.get(step))}
        for step in draft.steps
    ]
    result = draft.output.name if isinstance(draft.output, arguments.Ref) else arguments.to_json(draft.output, plain)
    return json.dumps(
        {"version": VERSION, "goal": draft.goal, "result": result, "steps": steps}, indent=2, ensure_ascii=False
    )
