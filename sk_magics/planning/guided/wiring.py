"""Turns reviewed calls into a plan's steps, in which every argument fits its parameter and comes from the goal."""

from typing import Any

from sk_magics.functions.function import Function
from sk_magics.functions.parameter import Parameter
from sk_magics.models.gateway import Gateway
from sk_magics.planning.errors import PlanError
from sk_magics.planning.guided import literals
from sk_magics.planning.guided.goal import WORD, Task, Value, unused_name
from sk_magics.planning.guided.sketch import Call


async def wire(calls: dict[Call, Function], task: Task, gateway: Gateway) -> dict[str, Any]:
    """The plan as JSON."""
    wiring = _Wiring(calls, task, gateway)
    steps = [await wiring.step(call) for call in calls]
    if loose_ends := wiring.loose_ends(steps):
        raise PlanError(f"The model found no use for {loose_ends[0]}. Try one short clause for each step.")
    return {"steps": steps, "result": steps[-1]["id"]}


class _Wiring:
    """`_waiting` holds the values that no step has taken yet, latest first."""

    def __init__(self, calls: dict[Call, Function], task: Task, gateway: Gateway) -> None:
        self._calls, self._task, self._gateway = calls, task, gateway
        self._results: dict[Call, Value] = {}
        self._numbers = task.numbers
        self._waiting = [task.values[name] for name in task.named] or list(task.values.values())

    async def step(self, call: Call) -> dict[str, Any]:
        function = self._calls[call]
        arguments = self._proposed(call, function)
        self._continue_chain(call, function, arguments)
        for parameter in function.parameters:
            if parameter.name not in arguments and parameter.required:
                arguments[parameter.name] = await self._fill(parameter, call, arguments)
            self._take(arguments.get(parameter.name))
        name = unused_name(function.name, [*self._task.values, *(each.name for each in self._results.values())])
        self._results[call] = Value(name, function.returns, "", {"ref": name})
        self._waiting.insert(0, self._results[call])
        listed = {each.name: _as_json(arguments[each.name]) for each in function.parameters if each.name in arguments}
        return {"id": name, "function": function.qualified_name, "args": listed}

    def loose_ends(self, steps: list[dict[str, Any]]) -> list[str]:
        """What the goal gives or a step makes, and nothing takes. Such a plan does not do what was asked."""
        task, functions = self._task, self._calls.values()
        surplus = [str(each) for call, own in self._calls.items() for each in call.arguments[len(own.parameters) :]]
        said = WORD.findall(" ".join([*(f"{each!r} {each.description}" for each in functions), str(steps)]))
        given = [name for name in task.named if task.values[name] in self._waiting]
        given += [each for each in task.particulars if each in surplus]
        given += [str(each) for each in self._numbers if str(each) not in said]
        lost = [
            function.name
            for call, function in list(self._calls.items())[:-1]
            if self._results[call] in self._waiting and function.returns is not type(None) and not function.confirm
        ]
        return [*map(repr, given), *(f"the result of {name}" for name in lost)]

    def _proposed(self, call: Call, function: Function) -> dict[str, Any]:
        """Those of the model's arguments that are sound."""
        values = [self._resolved(each) for each in call.arguments]
        is_short = len(values) + len(call.keywords) < sum(each.required for each in function.parameters)
        if is_short and self._waiting and not any(isinstance(each, Value) for each in values):
            values.insert(0, None)  # it gave the details, and left out what they apply to
        given = dict(zip((each.name for each in function.parameters), values, strict=False))
        given |= {name: self._resolved(each) for name, each in call.keywords.items()}
        sound: dict[str, Any] = {}
        for parameter in function.parameters:
            value = self._sound(parameter, given.get(parameter.name))
            is_unasked_switch = isinstance(value, bool) and not literals.spare_words(call.comment, function, self._task)
            is_repeated_text = isinstance(value, Value) and value.type is str and value in sound.values()
            is_repeated_text = is_repeated_text and len(function.parameters) > 2  # a text may be joined to itself
            if not (value is None or is_unasked_switch or is_repeated_text):
                sound[parameter.name] = value
        return sound

    def _resolved(self, argument: Any) -> Any:
        if isinstance(argument, list):
            return [self._resolved(each) for each in argument]
        if not isinstance(argument, Call):
            return argument
        if argument in self._results:
            return self._results[argument]
        return self._resolved(argument.arguments[0]) if argument.arguments else None  # a dropped call passes it on

    def _sound(self, parameter: Parameter, argument: Any) -> Any:
        if isinstance(argument, Value):
            return argument if argument.fits(parameter) else None
        if isinstance(argument, list) and all(isinstance(each, Value) for each in argument):
            return argument if argument and Value("", list, "", None).fits(parameter) else None
        return literals.grounded(argument, parameter, self._task, self._numbers)

    def _continue_chain(self, call: Call, function: Function, arguments: dict[str, Any]) -> None:
        """Where a step goes back to a used value and so would lose the latest result, give it that result."""
        later = list(self._calls)[list(self._calls).index(call) :]
        taken = [self._resolved(each) for other in later for each in other.given]
        if not self._waiting or (latest := self._waiting[0]) in taken or latest.type in (None, type(None)):
            return
        for parameter in function.parameters:
            given = arguments.get(parameter.name)
            if isinstance(given, Value) and given not in self._waiting and latest.fits(parameter):
                arguments[parameter.name] = latest
                return

    async def _fill(self, parameter: Parameter, call: Call, arguments: dict[str, Any]) -> Any:
        for value in self._waiting:
            if value.fits(parameter) and value not in arguments.values():
                return value
        numbers = [each for each in self._numbers if each not in arguments.values()]
        known = {name: each.name if isinstance(each, Value) else each for name, each in arguments.items()}
        return await literals.choose(
            parameter, self._calls[call], call.comment, known, self._task, numbers, self._gateway
        )

    def _take(self, argument: Any) -> None:
        for each in argument if isinstance(argument, list) else [argument]:
            if each in self._waiting:
                self._waiting.remove(each)
            elif each in self._numbers and not isinstance(each, bool):
                self._numbers.remove(each)


def _as_json(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_as_json(each) for each in argument]
    return argument.argument if isinstance(argument, Value) else argument
