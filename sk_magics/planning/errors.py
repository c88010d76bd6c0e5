"""The error of a plan that cannot be made, or that failed."""

from typing import Any

from sk_magics.base.errors import SkError


class PlanError(SkError):
    """`plan` is the plan, if there is one, and `step` the step that failed.

    `results` holds the finished steps' values by id, `cause` the step's own error, and `raw` the model's reply.
    """

    def __init__(self, message: str, *, plan: Any = None, step: Any = None, raw: str = "") -> None:
        super().__init__(message)
        self.plan, self.step, self.raw = plan, step, raw
        self.results: dict[str, Any] = plan.results if plan else {}
        self.cause: BaseException | None = step.error if step else None
