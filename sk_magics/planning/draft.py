"""A plan's bare content, as planners and loaders make it."""

from dataclasses import dataclass
from typing import Any

from sk_magics.planning.step import Step


@dataclass
class Draft:
    """`output` is an argument that gives the result: nearly always a reference to one step."""

    goal: str
    steps: list[Step]
    output: Any

    def fresh(self) -> "Draft":
        """A copy in which nothing has run."""
        return Draft(self.goal, [Step(step.id, step.function, step.args) for step in self.steps], self.output)
