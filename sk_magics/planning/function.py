"""A plan as a function of its inputs."""

from collections.abc import Sequence
from typing import Any

from sk_magics.functions.approval import UnattendedError
from sk_magics.functions.function import Caller, Function, Invocation
from sk_magics.functions.host import Host
from sk_magics.functions.parameter import Parameter
from sk_magics.functions.template import text_parameter
from sk_magics.planning import arguments
from sk_magics.planning.draft import Draft
from sk_magics.planning.errors import PlanError
from sk_magics.planning.runner import Runner


class PlanFunction(Function):
    """Each call runs a fresh copy of the steps, so calls may overlap. The steps are in dependency order."""

    kind = "plan"

    def __init__(self, host: Host, draft: Draft, input_names: Sequence[str], name: str, skill: str | None) -> None:
        super().__init__(host, name, skill, draft.goal)
        self._draft, self._input_names = draft, input_names

    def own_parameters(self) -> Sequence[Parameter]:
        """The inputs that are used. A model sees each as the first parameter that it is passed to."""
        used = {name: text_parameter(name).json_schema for name in arguments.references(self._draft.output)}
        for step in reversed(self._draft.steps):
            used.update(dict.fromkeys(step.needs, text_parameter("").json_schema))
            function = self.host.registry.find(step.function)
            for name, argument in step.args.items():
                if isinstance(argument, arguments.Ref) and function and (target := function.parameters.find(name)):
                    used[argument.name] = target.schema
        return [Parameter(name, json_schema=used[name]) for name in self._input_names if name in used]

    def callees(self) -> Sequence[Function]:
        return [found for step in self._draft.steps if (found := self.host.registry.find(step.function))]

    def identity(self) -> Any:
        return [step.call for step in self._draft.steps]

    async def rehearse(self, values: dict[str, Any], call: Caller) -> None:
        for step in self._draft.steps:
            function = self.host.registry.get(step.function)
            named = function.parameters.named(step.function, (), arguments.replaced(step.args.data, values))
            values[step.id] = await call(function, named)

    async def run(self, values: dict[str, Any], invocation: Invocation) -> Any:
        steps = self._draft.fresh().steps
        runner = Runner({step: self.host.registry.get(step.function) for step in steps}, values)
        await runner.run(steps)
        if (halted := runner.halted_by) and halted.error:
            error = PlanError(halted.failure, step=halted)
            error.results = {step.id: step.value for step in steps if step.state == "done"}
            raise error from halted.error
        if halted:
            raise UnattendedError(
                f"{halted.function} needs approval and there is nobody to ask, so it did not run. A plan that is "
                "called as a function cannot pause. Give a function as approve=, or set kernel.approve."
            )
        return arguments.replaced(self._draft.output, values)
