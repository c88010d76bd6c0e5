"""What embeddings say about which functions a task speaks of.

The thresholds in this package are cosines of the embedded embedding model.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sk_magics.functions.function import Function
from sk_magics.models.gateway import Gateway
from sk_magics.models.vectors import similarity
from sk_magics.planning.guided.asking import summary
from sk_magics.planning.guided.goal import Task

_CHANCE = 0.15  # unrelated texts are about this alike


def spoken(name: str) -> str:
    """A snake-case or camel-case name as words."""
    return re.sub(r"[_-]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower() or name


@dataclass
class Evidence:
    """For each function, how like it is to each run of two or three words in the task."""

    gateway: Gateway
    vectors: dict[Function, Sequence[float]]
    likeness: dict[Function, list[float]]

    @classmethod
    async def gather(cls, task: Task, functions: Sequence[Function], gateway: Gateway) -> "Evidence":
        words = ["it" if word.startswith("`") else word.lower() for word in task.words]
        runs = [
            " ".join(words[at : at + size]) for at in range(len(words)) for size in (2, 3) if at + size <= len(words)
        ]
        descriptions = [f"{spoken(each.name)}: {summary(each)}" for each in functions]
        embedded = await gateway.embed([*descriptions, *(runs or words)])
        vectors: dict[Function, Sequence[float]] = dict(zip(functions, embedded, strict=False))
        likeness = {each: [similarity(vectors[each], run) for run in embedded[len(functions) :]] for each in functions}
        return cls(gateway, vectors, likeness)

    def gain(self, function: Function, others: Iterable[Function]) -> float:
        """How much better than all the others a function explains some part of the task."""
        rivals = [self.likeness[each] for each in others if each is not function]
        return max(
            own - max([_CHANCE, *(each[at] for each in rivals)]) for at, own in enumerate(self.likeness[function])
        )

    async def compare(self, *phrases: str) -> list[dict[Function, float]]:
        """For each phrase, how like it each function is."""
        return [
            {function: similarity(vector, own) for function, own in self.vectors.items()}
            for vector in await self.gateway.embed(phrases)
        ]

    async def compare_names(self, name: str) -> dict[Function, float]:
        """How like a name each function's own is."""
        vector, *others = await self.gateway.embed([name, *(spoken(each.name) for each in self.vectors)])
        return {function: similarity(vector, own) for function, own in zip(self.vectors, others, strict=True)}
