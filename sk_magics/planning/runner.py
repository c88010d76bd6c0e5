"""Running steps: each as soon as its values are there, and those with side effects in order."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sk_magics.base import bridge
from sk_magics.functions.approval import UnattendedError
from sk_magics.functions.function import Function, Invocation
from sk_magics.functions.order import Line, Place, fanning_out
from sk_magics.planning import arguments
from sk_magics.planning.step import State, Step
from sk_magics.tracing.span import current_span


class Runner:
    """After a failure or a pause no step starts, but those under way finish, since they are paid for."""

    def __init__(
        self, functions: Mapping[Step, Function], values: dict[str, Any], on_progress: Callable[[], None] = lambda: None
    ) -> None:
        self._functions, self._values, self._on_progress = functions, values, on_progress
        self._ended: dict[str, asyncio.Event] = {}
        self.halted_by: Step | None = None

    async def run(self, steps: Sequence[Step]) -> None:
        """Run the steps, which are in dependency order, and add their results to the values."""
        self._ended = {step.id: asyncio.Event() for step in steps}
        line = Line()
        with fanning_out():
            await bridge.together(
                *(self._when_ready(step, line.join(self._functions[step].keeps_order)) for step in steps)
            )
        if span := current_span():  # steps start in an order that depends on timing, and a saved trace must not
            places = {step.span: at for at, step in enumerate(steps)}
            span.children.sort(key=lambda child: places.get(child, len(steps)))

    async def _when_ready(self, step: Step, place: Place) -> None:
        for name in step.needs:
            if name in self._ended:
                await self._ended[name].wait()
        await place.reached()
        if not self.halted_by:
            await self._run(step, self._functions[step], place)
        place.leave()
        self._ended[step.id].set()

    async def _run(self, step: Step, function: Function, place: Place) -> None:
        invocation, before = Invocation(is_approved=True, on_settled=place.leave), step.state
        try:
            values = arguments.replaced(step.args.data, self._values)
            if function.confirm and not step.is_approved:
                try:
                    values = await function.approved(values)
                except UnattendedError as error:
                    error.note_pause()
                    return self._halt(step, "paused")
            step.is_approved, step.error = False, None  # an approval is for one run
            self._set(step, "running")
            self._values[step.id] = step.value = await function.invoke(values, invocation)
            step.ran = function.reach()
        except Exception as error:
            step.error = error
        except BaseException:
            self._set(step, "stale" if before == "stale" else "pending")
            raise
        if invocation.span:
            step.span = invocation.span
            step.span.details["step"] = step.id
        return self._halt(step, "failed") if step.error else self._set(step, "done")

    def _halt(self, step: Step, state: State) -> None:
        if self.halted_by is None or (state == "failed" and self.halted_by.state == "paused"):
            self.halted_by = step
        self._set(step, state)

    def _set(self, step: Step, state: State) -> None:
        step.state = state
        self._on_progress()
