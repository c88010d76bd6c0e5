"""A plan as its widget draws it. Values are cut, so its size does not depend on theirs."""

import json
from collections.abc import Mapping
from typing import Any

from sk_magics.base.errors import explained
from sk_magics.base.text import clip, preview
from sk_magics.functions.parameter import Parameter
from sk_magics.notebook.views.parts import value_text
from sk_magics.notebook.views.plan import standing
from sk_magics.notebook.widgets.fields import as_typed, field
from sk_magics.planning import arguments
from sk_magics.planning.plan import Plan
from sk_magics.planning.step import Step

_MAX_STEPS = 200
_ROOM = 20_000
_MAX_VALUE = 4000


def plan_state(plan: Plan) -> dict[str, Any]:
    steps, values, pending = plan.steps[:_MAX_STEPS], {**plan.inputs, **plan.results}, plan.pending
    limit = min(max(_ROOM // (len(steps) or 1), 200), _MAX_VALUE)
    names = [*plan.input_names, *(step.id for step in steps)]
    return {
        "goal": clip(plan.goal, 500),
        "standing": standing(plan),
        "inputs": plan.input_names,
        "steps": [_step(plan, step, limit) for step in steps],
        "left_out": len(plan.steps) - len(steps),
        "selected": steps.index(plan.selected) if plan.selected in steps else 0,
        "previews": {name: preview(values[name], 120) for name in names if name in values},
        "output": list(dict.fromkeys(arguments.references(plan.output))),
        "result": value_text(plan.result, _MAX_VALUE) if plan.is_complete else None,
        "problems": [clip(str(each), 500) for each in plan.problems],
        "pending": pending and {"function": pending.function, "arguments": _resolved(pending, values)},
    }


def _resolved(step: Step, values: Mapping[str, Any]) -> dict[str, str]:
    return {name: value_text(arguments.replaced(each, values), _MAX_VALUE) for name, each in step.args.items()}


def _step(plan: Plan, step: Step, limit: int) -> dict[str, Any]:
    function, span = plan.function_of(step), step.span if step.state in ("done", "failed") else None
    # The parameters in the function's order, each under the step's spelling of it, then any that it does not have.
    spellings = {name.casefold(): name for name in step.args}
    parameters = (
        {spellings.get(each.name.casefold(), each.name): each for each in function.parameters} if function else {}
    )
    parameters |= {name: Parameter(name) for name in step.args if name not in parameters}
    return {
        "id": step.id,
        "function": step.function,
        "description": clip(function.description, 300) if function else "",
        "state": step.state,
        "confirm": bool(function and function.confirm),
        "has_problem": any(each.step == step.id for each in plan.problems),
        "fields": [{**field(each), "name": name, **_given(step, name)} for name, each in parameters.items()],
        "value": value_text(step.value, limit) if step.state in ("done", "stale") else None,
        "error": step.error and clip(explained(step.error), _MAX_VALUE),
        "span": span and {"start": span.start, "seconds": span.seconds, "usage": span.usage.to_json()},
    }


def _given(step: Step, name: str) -> dict[str, Any]:
    """An argument as its field holds it. One that text cannot hold whole is only previewed, so no edit cuts it."""
    if name not in step.args:
        return {"source": "value", "text": "", "needs": []}
    argument = step.args[name]
    needs = list(dict.fromkeys(arguments.references(argument)))
    if isinstance(argument, arguments.Ref):
        return {"source": "ref", "text": argument.name, "needs": needs}
    try:
        stored = arguments.to_json(argument, lambda literal: literal)
        text = json.dumps(stored, ensure_ascii=False) if needs else as_typed(stored)
    except (TypeError, ValueError):
        text = None
    held = {"text": "", "preview": preview(argument)} if text is None or len(text) > _MAX_VALUE else {"text": text}
    return {"source": "json" if needs else "value", "needs": needs, **held}
