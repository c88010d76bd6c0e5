"""Planning for small models, which cannot be trusted with a whole plan.

The model sketches the goal as Python. Embeddings check the sketch against the goal's words, and a doubtful one is
drawn again from only the functions that matter. Types and the goal's own literals then settle the arguments.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sk_magics.functions.function import Function
from sk_magics.models.gateway import Gateway
from sk_magics.planning.errors import PlanError
from sk_magics.planning.guided.evidence import Evidence
from sk_magics.planning.guided.goal import Task, readings
from sk_magics.planning.guided.review import Review, review
from sk_magics.planning.guided.sketch import sketch
from sk_magics.planning.guided.wiring import wire
from sk_magics.planning.inputs import Input


async def draft(
    goal: str, inputs: Mapping[str, Input], functions: Sequence[Function], gateway: Gateway
) -> dict[str, Any]:
    """A plan as JSON, or a PlanError that says what the functions cannot do."""
    refusals = []
    for task in readings(goal, inputs):
        try:
            return await _draft(task, functions, gateway)
        except PlanError as refusal:
            refusals.append(refusal)
    raise refusals[0]


async def _draft(task: Task, functions: Sequence[Function], gateway: Gateway) -> dict[str, Any]:
    evidence = await Evidence.gather(task, functions, gateway)
    found = await review(await sketch(task, functions, gateway), task, evidence)
    if found.wanted and not found.lacking and (found.missed or found.is_mended):
        again = await review(await sketch(task, found.wanted, gateway, _hint(task, found)), task, evidence)
        is_better = len(again.lacking) + len(again.missed) <= len(found.missed)
        if (is_better and again.steps) or again.lacking.keys() & found.invented:  # twice invented, it is needed
            found = again
    if found.lacking or not found.steps:
        raise PlanError(f"No function can do this: {next(iter(found.lacking.values()), task.instruction)!r}.")
    return await wire(found.steps, task, gateway)


def _hint(task: Task, found: Review) -> str:
    """Tell the model to use a missed function, if the task names it or has a name or number that no step takes."""
    if not found.missed:
        return ""
    steps = [f"{call.literals} {function!r} {function.description}" for call, function in found.steps.items()]
    covered, missed = " ".join(steps).casefold(), found.missed[0]
    named = [word[:5] for word in task.words if len(word) > 4 and word[:5].casefold() in missed.name.casefold()]
    if all(each.casefold() in covered for each in (*task.particulars, *named)):
        return ""
    return f" (use {', '.join(each.name for each in dict.fromkeys([*found.steps.values(), missed]))})"
