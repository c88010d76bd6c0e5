"""Everything that can be known to be wrong with a plan before it runs."""

import graphlib
import heapq
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sk_magics.base.errors import SkError, suggest
from sk_magics.functions.function import Function
from sk_magics.functions.registry import Registry
from sk_magics.planning import arguments
from sk_magics.planning.step import Step

MAX_STEPS = 10_000
_MAX_PROBLEMS = 20


class Problem(NamedTuple):
    """`step` is the id of the step at fault, or None for the plan as a whole."""

    step: str | None
    text: str

    def __str__(self) -> str:
        return self.text if self.step is None else f"Step {self.step}: {self.text}"


@dataclass
class Checked:
    """`order` is the listed order, except that a step comes after those that it needs."""

    order: list[Step]
    functions: dict[Step, Function] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def check(
    steps: Sequence[Step], result: Any, inputs: Mapping[str, Any], unset: Collection[str], registry: Registry
) -> Checked:
    """`unset` names the inputs whose values are still to come."""
    checked = Checked(list(steps))
    checked.problems += itertools.islice(_problems(checked, result, inputs, unset, registry), _MAX_PROBLEMS)
    return checked


def _problems(
    checked: Checked, result: Any, inputs: Mapping[str, Any], unset: Collection[str], registry: Registry
) -> Iterator[Problem]:
    steps = checked.order
    if not 0 < len(steps) <= MAX_STEPS:
        yield Problem(None, f"A plan has from 1 to {MAX_STEPS:,} steps, not {len(steps):,}.")
        return
    names = {*inputs, *unset}
    for step in steps:
        if step.id in names:
            yield Problem(step.id, "an input or another step already has this name.")
        names.add(step.id)
    for step in steps:
        for name in step.needs:
            if name not in names:
                yield Problem(step.id, f"there is no input or step {name!r}.{suggest(name, sorted(names))}")
        try:
            checked.functions[step] = function = registry.get(step.function)
            _check_arguments(step, function, inputs)
        except SkError as error:
            yield Problem(step.id, str(error))
    for name in arguments.references(result):
        if name not in names:
            yield Problem(None, f"The result is to come from {name!r}, and there is no such step.")
    try:
        checked.order = _in_order(steps)
    except graphlib.CycleError as error:
        cycle = [steps[at].id for at in error.args[1]]
        yield Problem(cycle[0], f"these steps need each other in a cycle: {' → '.join(cycle[:20])}.")


def _check_arguments(step: Step, function: Function, inputs: Mapping[str, Any]) -> None:
    given = function.parameters.named(function.qualified_name, (), step.args)
    function.parameters.require(function.qualified_name, given)
    for parameter in function.parameters:
        if parameter.name in given and all(name in inputs for name in arguments.references(given[parameter.name])):
            parameter.coerce(arguments.replaced(given[parameter.name], inputs))


def _in_order(steps: Sequence[Step]) -> list[Step]:
    places = {step.id: at for at, step in enumerate(steps)}
    graph = graphlib.TopologicalSorter(
        {at: [places[name] for name in step.needs if name in places] for at, step in enumerate(steps)}
    )
    graph.prepare()
    ready: list[int] = []
    order = []
    while graph.is_active():
        for at in graph.get_ready():
            heapq.heappush(ready, at)
        graph.done(at := heapq.heappop(ready))
        order.append(steps[at])
    return order
