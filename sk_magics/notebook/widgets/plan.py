"""The plan graph, and its buttons."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from sk_magics.base.errors import ArgumentError
from sk_magics.functions.approval import Approver
from sk_magics.notebook.widgets.fields import from_typed
from sk_magics.notebook.widgets.panel import Panel
from sk_magics.notebook.widgets.plan_state import plan_state
from sk_magics.planning.errors import PlanError
from sk_magics.planning.plan import Plan
from sk_magics.planning.step import Step
from sk_magics.tracing.viewing import Explorer
from sk_magics.web.assets import EXPLORER, script


class PlanPanel(Panel):
    """Without `approve`, and with no approver on the kernel, a step that needs approval pauses the plan."""

    _esm = script(*EXPLORER, "widget.js", "form.js", "layout.js", "graph.js", "step.js", "plan.js", "plan.css")

    def __init__(self, plan: Plan, approve: Approver | None = None) -> None:
        self._plan, self._approve = plan, approve
        self._halted: Step | None = None
        super().__init__()
        plan.listeners.append(self.redraw.soon)

    def close(self) -> None:
        if self.redraw.soon in self._plan.listeners:
            self._plan.listeners.remove(self.redraw.soon)
        super().close()

    def current_state(self) -> Any:
        plan = self._plan
        halted = next((step for step in plan.steps if step.state in ("failed", "paused")), None)
        if halted and halted is not self._halted:
            plan.selected = halted
        elif plan.selected not in plan.steps:
            plan.selected = next(iter(plan.steps), None)
        self._halted = halted
        return plan_state(plan)

    def do_select(self, at: int) -> None:
        self._plan.selected = self._plan[at]
        self.redraw.now()

    def do_run(self) -> None:
        with self._changing():
            self._plan.run(len(self._plan.steps), self._approver)

    def do_step(self) -> None:
        with self._changing():
            self._plan.selected = self._plan.step(self._approver)

    def do_rerun(self, at: int) -> None:
        with self._changing():
            self._plan.rerun(at, self._approver)

    def do_approve(self) -> None:
        with self._changing():
            self._plan.approve()

    def do_deny(self, reason: str) -> None:
        with self._changing():
            self._plan.deny(reason or None)

    def do_edit(self, at: int, drafts: dict[str, dict[str, str]]) -> None:
        step = self._plan[at]
        # An emptied field goes back to its default, unless it held a text.
        emptied = [name for name, draft in drafts.items() if not draft["text"] and type(step.args.get(name)) is not str]
        changes = {name: self._argument(step, name, **draft) for name, draft in drafts.items() if name not in emptied}
        with self._changing():
            for name in step.args.keys() & emptied:
                del step.args[name]
            self._plan.edit(step, **changes)

    def do_python(self) -> str:
        return self._plan.to_python()

    def do_outline(self, at: int) -> Any:
        return self._explorer(at).outline()

    def do_detail(self, at: int, span: int) -> Any:
        return self._explorer(at).detail(span)

    def do_search(self, at: int, text: str) -> list[int]:
        return self._explorer(at).search(text)

    @property
    def _approver(self) -> Approver:
        return self._approve or self._plan.host.approve or "pause"

    def _explorer(self, at: int) -> Explorer:
        if (trace := self._plan[at].trace) is None:
            raise PlanError("This step has not run yet.")
        return Explorer(trace)

    def _argument(self, step: Step, name: str, source: str, text: str) -> Any:
        if source == "ref":
            return {"ref": text}
        if source == "value":
            is_text = isinstance(step.args.get(name), str)
            return text if is_text else from_typed(self._plan.function_of(step), name, text)
        try:
            return json.loads(text)
        except ValueError as error:
            raise ArgumentError(f"The value of {name} is not JSON: {error}.") from None

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            yield
        except PlanError as error:
            if error.step is None:  # a step's failure shows on the step
                raise
        finally:
            self.redraw.now()
            self.on_change()
