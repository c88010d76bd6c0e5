"""From a goal to a checked draft: choose the functions and the method, and let no faulty plan through."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sk_magics.base.errors import ArgumentError, suggest
from sk_magics.base.text import clip, describe
from sk_magics.functions.host import Host
from sk_magics.functions.registry import Registry, Selection
from sk_magics.models import local
from sk_magics.planning import arguments, as_json, whole
from sk_magics.planning.checks import check
from sk_magics.planning.draft import Draft
from sk_magics.planning.errors import PlanError
from sk_magics.planning.inputs import Input
from sk_magics.planning.shortlist import shortlist
from sk_magics.planning.step import Step
from sk_magics.templates.syntax import VARIABLE
from sk_magics.tracing.span import Span

Method = Literal["json", "guided"]

DEFAULT_MAX_STEPS = 25
_MOST_FUNCTIONS = {"json": 64, "guided": 30}


@dataclasses.dataclass(frozen=True)
class Brief:
    """What a planner is asked. `finished` and `failed` are the steps of an earlier attempt."""

    goal: str
    skills: Selection | None = None
    method: Method | None = None
    max_steps: int = DEFAULT_MAX_STEPS
    finished: Sequence[Step] = ()
    failed: Sequence[Step] = ()

    def after(self, steps: Sequence[Step]) -> "Brief":
        done, failed = ([step for step in steps if step.state == state] for state in ("done", "failed"))
        return dataclasses.replace(self, finished=done, failed=failed)


async def draft(host: Host, brief: Brief, inputs: Mapping[str, Any]) -> Draft:
    gateway, goal = host.gateway, _normalized(brief.goal, inputs)
    if brief.method not in (None, *_MOST_FUNCTIONS):
        raise ArgumentError(f'method must be "json" or "guided", not {brief.method!r}.')
    functions = list(host.registry) if brief.skills is None else host.registry.select(brief.skills)
    if not functions:
        raise PlanError("There are no functions to plan with. Define or import some first.")
    described = {name: Input.of(name, value) for name, value in inputs.items()}
    with Span(gateway.traces, "planning", "planning", {"goal": goal}) as span:
        method = brief.method or ("guided" if local.is_local(gateway.model()) else "json")
        if method == "guided":  # a small model cannot learn from an error, so the failed function is withheld
            functions = [
                each for each in functions if all(each is not host.registry.find(s.function) for s in brief.failed)
            ]
        if len(functions) > _MOST_FUNCTIONS[method]:
            functions = await shortlist(goal, functions, gateway, _MOST_FUNCTIONS[method])
            span.details["shortlist"] = [each.qualified_name for each in functions]
        offered = Registry()  # so that a function that was not offered does not exist
        offered.add([*functions, *(step.ran[0] for step in brief.finished)])

        def accept(document: Any) -> Draft:
            found = _respelt(as_json.read(document), [*inputs, *(step.id for step in brief.finished)], offered)
            found = _after(brief.finished, found) if brief.finished else found
            return _checked(Draft(goal, found.steps, found.output), inputs, offered, brief)

        if method == "json":
            found = await whole.draft(goal + _so_far(brief), described, functions, gateway, accept)
        elif functions:
            from sk_magics.planning import guided

            found = accept(await guided.draft(goal, described, functions, gateway))
        else:
            raise PlanError("No function is left to plan with, apart from the one that failed.")
        span.set_output([f"{step.id} = {step.call}" for step in found.steps])
        return found


def _normalized(goal: str, inputs: Mapping[str, Any]) -> str:
    """The goal with each variable spelt as its input is."""
    spellings = {name.casefold(): name for name in inputs} | {name: name for name in inputs}
    if not goal.strip():
        raise PlanError("The goal is empty.")

    def respell(name: str) -> str:
        if (spelling := spellings.get(name) or spellings.get(name.casefold())) is None:
            raise ArgumentError(f"The goal uses {{{{${name}}}}}, and no input has that name.{suggest(name, inputs)}")
        return f"{{{{${spelling}}}}}"

    return VARIABLE.sub(lambda found: respell(found[1]), goal.strip())


def _so_far(brief: Brief) -> str:
    done = "".join(f"\n- {step.id} = {step.call}: {describe(step.value)}" for step in brief.finished)
    failed = "".join(f"\n- {step.call}: {clip(step.failure, 500)}" for step in brief.failed)
    return (f"\n\nThese steps are done. Refer to them by id, and do not repeat them:{done}" if done else "") + (
        f"\n\nThese failed. Find another way:{failed}" if failed else ""
    )


def _after(finished: Sequence[Step], new: Draft) -> Draft:
    """The finished steps, still done, and then those of the new plan that are not among them."""
    steps: list[Step] = []
    for old in finished:
        steps.append(step := Step(old.id, old.function, old.args))
        step.state, step.value, step.ran, step.span = "done", old.value, old.ran, old.span
    names: dict[str, str] = {}
    for step in new.steps:
        args = arguments.renamed(step.args.data, names)
        if same := next((old for old in finished if (old.function, old.args.data) == (step.function, args)), None):
            names[step.id] = same.id
            continue
        names[step.id] = step.id
        while any(names[step.id] == each.id for each in steps):
            names[step.id] += "_again"
        steps.append(Step(names[step.id], step.function, args))
    return Draft(new.goal, steps, arguments.renamed(new.output, names))


def _respelt(found: Draft, known: Sequence[str], offered: Registry) -> Draft:
    """Models write a function's name as for a tool call, and copy the goal's way of naming a value."""
    names = {*known, *(step.id for step in found.steps)}
    for step in found.steps:
        if function := offered.find(step.function) or offered.find(step.function.replace("-", ".", 1)):
            step.function = function.qualified_name
        for name, value in step.args.items():
            pieces = VARIABLE.split(value) if isinstance(value, str) else []
            if pieces[1:] and names.issuperset(pieces[1::2]):
                parts = [arguments.Ref(each) if at % 2 else each for at, each in enumerate(pieces) if each]
                step.args[name] = parts[0] if len(parts) == 1 else arguments.Join(tuple(parts))
    return found


def _checked(found: Draft, inputs: Mapping[str, Any], offered: Registry, brief: Brief) -> Draft:
    problems = [str(each) for each in check(found.steps, found.output, inputs, (), offered).problems]
    if len(found.steps) > brief.max_steps:
        problems.append(f"It has {len(found.steps)} steps, and max_steps is {brief.max_steps}.")
    if problems:
        raise PlanError("The plan has faults." + "".join(f"\n  {each}" for each in problems))
    return found
