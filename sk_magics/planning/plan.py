"""A plan: a graph of calls that can be checked, run, stepped through, edited and reused."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import ApprovalError, ArgumentError, UnknownNameError, suggest
from sk_magics.base.text import clip, count, preview
from sk_magics.functions.approval import Approver, Call, approvals_by, checked_approver, denial
from sk_magics.functions.function import Function
from sk_magics.functions.host import Host
from sk_magics.functions.run import Run
from sk_magics.planning import arguments, as_json, as_python, planner
from sk_magics.planning.checks import Checked, Problem, check
from sk_magics.planning.draft import Draft
from sk_magics.planning.errors import PlanError
from sk_magics.planning.function import PlanFunction
from sk_magics.planning.planner import DEFAULT_MAX_STEPS
from sk_magics.planning.runner import Runner
from sk_magics.planning.step import Step
from sk_magics.templates.syntax import VARIABLE
from sk_magics.tracing.span import Span


class Plan:
    """Steps over the kernel's functions. Running again repeats no step that is done and still up to date.

    `output` refers to the step that gives the result. Each of `listeners` is called, on any thread, after a change.
    `brief` is what the planner was asked, for planning again. `selected` is the step selected in the plan's widget.
    """

    def __init__(self, host: Host, draft: Draft, inputs: Mapping[str, Any], brief: planner.Brief | None = None) -> None:
        self.host, self._steps, self._brief = host, draft.steps, brief
        self.goal, self.output, self.inputs = draft.goal, draft.output, dict(inputs)
        self.listeners: list[Callable[[], None]] = []
        self.selected: Step | None = None
        self._checked: tuple[int, Checked] | None = None
        self._is_running = False
        self._last_options: tuple[int | None, Approver | None] = DEFAULT_MAX_STEPS, None
        for step in self._steps:
            step.on_change = self._forget_check

    # What it is

    @property
    def steps(self) -> Sequence[Step]:
        self._check()
        return self._steps

    def __getitem__(self, step: "str | int | Step") -> Step:
        """A step by its id or its place."""
        if isinstance(step, Step):
            return step
        with contextlib.suppress(IndexError, StopIteration):
            return self.steps[step] if isinstance(step, int) else next(each for each in self.steps if each.id == step)
        raise UnknownNameError(f"The plan has no step {step!r}.{suggest(str(step), (each.id for each in self._steps))}")

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    @property
    def input_names(self) -> list[str]:
        """The inputs that were given, and those that the goal names and a step needs."""
        named, ids = set(VARIABLE.findall(self.goal)), {step.id for step in self._steps}
        needed = [name for step in self._steps for name in step.needs if name in named and name not in ids]
        return list(dict.fromkeys([*self.inputs, *needed]))

    @property
    def problems(self) -> list[Problem]:
        """What would stop the plan from running."""
        return self._check().problems

    def function_of(self, step: Step) -> Function | None:
        return self._check().functions.get(step)

    @property
    def results(self) -> dict[str, Any]:
        """The values of the steps that are done, by id."""
        return {step.id: step.value for step in self.steps if step.state == "done"}

    @property
    def result(self) -> Any:
        """The result so far: the plan's own once that is there, and until then the latest step's."""
        values = {**self.inputs, **self.results}
        if all(name in values for name in arguments.references(self.output)):
            return arguments.replaced(self.output, values)
        return next((step.value for step in reversed(self._check().order) if step.state == "done"), None)

    @property
    def is_complete(self) -> bool:
        """Whether every step is done."""
        return all(step.state == "done" for step in self.steps)

    @property
    def is_successful(self) -> bool:
        """Whether nothing has gone wrong so far."""
        return not self.problems and not any(step.state == "failed" for step in self.steps)

    @property
    def pending(self) -> Step | None:
        """The step that waits for approval."""
        return next((step for step in self._check().order if step.state == "paused"), None)

    # Running

    def run(self, max_steps: int = DEFAULT_MAX_STEPS, approve: Approver | None = None, **inputs: Any) -> Run:
        """Run every step that is not done. With new inputs, start again from the first. Raises PlanError."""
        return bridge.block(self._run(_checked_limit(max_steps), checked_approver(approve), inputs))

    async def arun(self, max_steps: int = DEFAULT_MAX_STEPS, approve: Approver | None = None, **inputs: Any) -> Run:
        """`run`, without blocking the event loop."""
        return await bridge.wait(self._run(_checked_limit(max_steps), checked_approver(approve), inputs))

    def step(self, approve: Approver | None = None) -> Step | None:
        """Run the next step and return it, or return None if the plan is complete."""
        if upcoming := self._upcoming()[:1]:
            bridge.block(self._run(None, checked_approver(approve), {}))
        return upcoming[0] if upcoming else None

    def rerun(self, step: "str | int | Step", approve: Approver | None = None) -> Run:
        """Run a step again, and then all that depends on it."""
        self._editable(step).outdate()
        return self.run(max(len(self._steps), DEFAULT_MAX_STEPS), approve)

    def approve(self, /, **changes: Any) -> Run:
        """Run the pending step, with any changed arguments, and go on as before the pause."""
        step = self._waiting()
        self.host.registry.get(step.function).parameters.named(step.function, (), changes)
        step.args.update(changes)
        step.is_approved = True
        return bridge.block(self._run(*self._last_options, {}))

    def deny(self, reason: str | None = None) -> None:
        """Mark the pending step as failed. The plan can then be edited or planned again."""
        step = self._waiting()
        step.state, step.error = "failed", denial(Call(step.function, {}), reason)
        self._tell()

    # Editing

    def edit(self, step: "str | int | Step", function: str | None = None, /, **args: Any) -> Step:
        """Change some of a step's arguments, or its function. `{"ref": name}` refers to an input or a step.

        A new function keeps the arguments whose names it has too.
        """
        edited = self._editable(step)
        if chosen := self.host.registry.get(function) if function else self.function_of(edited):
            chosen.parameters.named(chosen.qualified_name, (), args)  # a wrong name must change nothing
        if function and chosen:
            edited.function = chosen.qualified_name
            for name in [each for each in edited.args if not chosen.parameters.find(each)]:
                del edited.args[name]
        edited.args.update(args)
        self._tell()
        return edited

    def add(self, id: str, function: str, /, **args: Any) -> Step:
        """Add a step at the end. If it uses the plan's result, it gives the result from now on."""
        step = self._editable(Step(id, self.host.registry.get(function).qualified_name, args))
        if isinstance(self.output, arguments.Ref) and self.output.name in step.needs:
            self.output = arguments.Ref(id)
        self._steps.append(step)
        step.on_change = self._forget_check
        step.outdate()
        self._tell()
        return step

    def remove(self, step: "str | int | Step") -> None:
        """Remove a step. If it took one value, whatever used the step gets that value instead."""
        self._steps.remove(removed := self._editable(step))
        if len(removed.needs) == 1:
            renames = {removed.id: removed.needs[0]}
            self.output = arguments.renamed(self.output, renames)
            for each in [each for each in self._steps if removed.id in each.needs]:
                each.args.update(arguments.renamed(each.args.data, renames))
        elif self.output == arguments.Ref(removed.id) and self._steps:
            self.output = arguments.Ref(self._steps[-1].id)
        self._forget_check()
        self._tell()

    def replan(self) -> "Plan":
        """A new plan for the same goal that avoids what failed, and starts with the finished steps done."""
        brief = (self._brief or planner.Brief(self.goal)).after(self._check().order)
        return Plan(self.host, bridge.block(planner.draft(self.host, brief, self.inputs)), self.inputs, self._brief)

    # Reusing

    def to_json(self) -> str:
        """The plan as versioned JSON, for `kernel.load_plan`. Inputs and results are not in it."""
        return as_json.write(self._draft(), self._check().functions)

    def to_python(self) -> str:
        """Code that leaves the plan's value in `result`. It reads `kernel` and the inputs by name."""
        self.raise_problems()
        return as_python.write(self._draft(), self._check().functions, self.input_names, self.host)

    def as_function(self, name: str = "plan", skill: str | None = None) -> PlanFunction:
        """The plan as a function of its inputs. `kernel.add(plan, name=...)` also registers it."""
        self.raise_problems()
        return PlanFunction(self.host, self._draft().fresh(), self.input_names, name, skill)

    def map(self, rows: Any, /, *args: Any, **options: Any) -> Any:
        """Run the plan on each row, as `Function.map` does."""
        return self.as_function().map(rows, *args, **options)

    def estimate(self, rows: Any, /, **constants: Any) -> Any:
        """What `map` would need, as `Function.estimate` gives it."""
        return self.as_function().estimate(rows, **constants)

    def raise_problems(self) -> None:
        """Raise PlanError if the plan cannot run."""
        if problems := self.problems:
            raise PlanError("The plan cannot run." + "".join(f"\n  {each}" for each in problems), plan=self)

    def __repr__(self) -> str:
        lines = [f"Plan: {clip(self.goal, 500)}", *(f"  {step!r}" for step in self.steps[:100])]
        lines += [f"  … and {count(len(self._steps) - 100, 'more step')}"] if len(self._steps) > 100 else []
        lines += [f"Problem: {each}" for each in self.problems]
        return "\n".join([*lines, f"Result: {preview(self.result, 2000)}"] if self.is_complete else lines)

    def _draft(self) -> Draft:
        return Draft(self.goal, self._check().order, self.output)

    def _editable(self, step: "str | int | Step") -> Step:
        if self._is_running:
            raise PlanError("The plan is running. Wait for it, or interrupt it.", plan=self)
        return self[step]

    def _waiting(self) -> Step:
        if (step := self.pending) is None:
            raise ApprovalError("No step is waiting for approval.")
        return step

    def _forget_check(self) -> None:
        self._checked = None

    def _tell(self) -> None:
        for listener in self.listeners:
            listener()

    def _check(self) -> Checked:
        """Check the plan if it or the registry has changed, and let staleness spread."""
        version = self.host.registry.version
        if self._checked and (self._checked[0] == version or self._is_running):
            return self._checked[1]
        checked = check(self._steps, self.output, self.inputs, self.input_names, self.host.registry)
        ready = set(self.inputs)
        for step in checked.order:
            function = checked.functions.get(step)
            if step.state == "done" and function and step.ran == function.reach() and ready.issuperset(step.needs):
                ready.add(step.id)
            elif step.state == "done" or (step.state == "paused" and not ready.issuperset(step.needs)):
                step.outdate()
        self._checked = version, checked
        return checked

    def _upcoming(self) -> list[Step]:
        return [step for step in self._check().order if step.state != "done"]

    def _take_inputs(self, inputs: Mapping[str, Any]) -> None:
        known = self.input_names if inputs else []
        for name in inputs:
            if name not in known:
                raise ArgumentError(f"The plan has no input {name!r}.{suggest(name, known)}")
        # A list or a frame may have been changed in place, so only equal texts and numbers count as the same.
        if not all(
            type(v) in (str, int, float) and type(self.inputs.get(k)) is type(v) and self.inputs[k] == v
            for k, v in inputs.items()
        ):
            self.inputs.update(inputs)
            for step in self._steps:
                step.outdate()

    async def _run(self, max_steps: int | None, approver: Approver | None, inputs: Mapping[str, Any]) -> Run:
        """With no `max_steps`, run the next step only."""
        if self._is_running:
            raise PlanError("The plan is already running. For runs side by side, use as_function or map.", plan=self)
        self._take_inputs(inputs)
        self.raise_problems()
        if max_steps is not None and len(self._steps) > max_steps:
            raise PlanError(
                f"The plan has {len(self._steps)} steps, and max_steps is {max_steps}. Nothing ran.", plan=self
            )
        steps = self._upcoming()[: 1 if max_steps is None else None]
        values = {**self.inputs, **self.results}
        _require_inputs(self, steps, values)
        self._last_options = max_steps, approver
        runner, traces = Runner(self._check().functions, values, self._tell), self.host.gateway.traces
        with Span(traces, "plan", "plan", {"goal": self.goal, **self.inputs}) as span, approvals_by(approver):
            self._is_running = True
            try:
                await runner.run(steps)
            finally:
                self._is_running = False
                self._tell()
            if (halted := runner.halted_by) and halted.error:
                advice = "Running again resumes there. The plan can also be edited, or planned again with replan()."
                raise PlanError(f"{halted.failure}\n{advice}", plan=self, step=halted) from halted.error
            span.set_output(value := None if halted else self.result)
            span.details["stop_reason"] = "paused" if halted else "answer"
        if halted:
            return Run(
                None,
                traces.of(span),
                "paused",
                stop_call=Call(halted.function, arguments.replaced(halted.args.data, values)),
            )
        return Run(value, traces.of(span))


def _checked_limit(max_steps: Any) -> int:
    if not isinstance(max_steps, int):
        raise ArgumentError(f"max_steps must be a whole number, not {preview(max_steps)}. Give inputs by name.")
    return max_steps


def _require_inputs(plan: Plan, steps: Iterable[Step], values: Mapping[str, Any]) -> None:
    produced = {step.id for step in steps}
    if unset := [name for step in steps for name in step.needs if name not in values and name not in produced]:
        raise PlanError(f"The plan needs a value for {unset[0]!r}. Give it as in plan.run({unset[0]}=...).", plan=plan)
