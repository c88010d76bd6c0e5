"""What a planner may know of an input: its name, type and shape, and never its contents."""

from dataclasses import dataclass
from typing import Any

from sk_magics.base.text import describe


@dataclass(frozen=True)
class Input:
    name: str
    type: type
    description: str

    @classmethod
    def of(cls, name: str, value: Any) -> "Input":
        return cls(name, type(value), describe(value))
