"""Tells a goal's instruction from the text that it gives to work on."""

import numbers
import re
import types
import typing
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from sk_magics.functions.parameter import Parameter
from sk_magics.planning.inputs import Input

WORD = re.compile(r"`\w+`|(?:(?<!\w)-(?=\d))?\w+(?:[-.'\u2019@/:]\w+)*")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_VARIABLE = re.compile(r"\{\{\$(\w+)\}\}")
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]*)"|“([^“”]*)”|'((?:[^']|\b'\b)*)')(?!\w)""")
_TEXT_FOLLOWS = re.compile(r":\s+|\n\s*")
_TEXT_PRECEDES = re.compile(r"\n\s*(?=[^\n]+\Z)")
_AFTERTHOUGHT = re.compile(r"(?P<later>.+?),? but (?:first,? (?P<after>.+?)|(?P<before>.+?) first)\.?", re.IGNORECASE)
_LONGEST_INLINE_QUOTE = 2  # words


@dataclass(frozen=True)
class Value:
    """Something that a step can take: an input, a text from the goal, or an earlier step's result."""

    name: str
    type: Any
    description: str
    argument: Any
    """How the plan refers to it."""

    def fits(self, parameter: Parameter) -> bool:
        """Whether a parameter can take it, as far as classes tell."""
        given, wanted = _classes(self.type), _classes(parameter.annotation)
        if not given or not wanted:
            return True
        if int in wanted or float in wanted:
            wanted += (numbers.Real,)
        if any(issubclass(each, Collection) and each is not str for each in wanted):
            wanted += (list, tuple, set) if any(each in (list, tuple, set) for each in wanted) else ()
        return any(issubclass(each, wanted) for each in given)


def _classes(annotation: Any) -> tuple[type, ...]:
    """The classes that a hint allows, or none if it does not say."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return tuple(each for argument in arguments for each in _classes(argument))
    if origin is typing.Annotated:
        return _classes(arguments[0])
    if origin is typing.Literal:
        return tuple(map(type, arguments))
    found = origin or annotation
    return (found,) if isinstance(found, type) and found is not Any else ()


def unused_name(stem: str, taken: Collection[str]) -> str:
    stem = re.sub(r"\W", "_", stem)
    return next(name for n in count(1) if (name := stem if n == 1 else f"{stem}{n}") not in taken)


@dataclass
class Task:
    """An instruction in which each value stands as its name in backticks."""

    instruction: str
    values: dict[str, Value] = field(default_factory=dict)

    @property
    def named(self) -> list[str]:
        """The values that the instruction speaks of, which a plan must therefore use."""
        return [name for name in self.values if f"`{name}`" in self.instruction]

    @property
    def words(self) -> list[str]:
        return WORD.findall(self.instruction)

    @property
    def numbers(self) -> list[float]:
        return [float(word) if "." in word else int(word) for word in self.words if _NUMBER.fullmatch(word)]

    @property
    def particulars(self) -> list[str]:
        """The names and numbers in the instruction, which are nearly always some step's arguments."""
        return [word for at, word in enumerate(self.words) if _NUMBER.fullmatch(word) or (at and word[:2].istitle())]

    def set_aside(self, text: str) -> str:
        """Make a value of a text, so that the model neither obeys it nor has to copy it."""
        name = unused_name("text", self.values)
        self.values[name] = Value(name, str, "str", text)
        return f"`{name}`"


def _in_order(instruction: str) -> str:
    """Small models work from left to right, so "Y `x`, but X it first" becomes "X `x`, then Y it"."""
    if not (clauses := _AFTERTHOUGHT.fullmatch(instruction)):
        return instruction
    first, later = clauses["after"] or clauses["before"], clauses["later"]
    if "`" not in first and len(values := re.findall(r"`\w+`", later)) == 1:
        first, later = re.sub(r"\b(it|them)\b", values[0], first, count=1), later.replace(values[0], "it")
        first = first if "`" in first else f"With {values[0]}, {first}"
    return f"{first[0].upper()}{first[1:]}, then {later[0].lower()}{later[1:]}"


def readings(goal: str, inputs: Mapping[str, Input]) -> Iterator[Task]:
    """The ways to read a goal, likeliest first. Only planning can tell a text after a colon from more instructions."""

    def quotation(match: re.Match[str], task: Task) -> str:
        text = match[match.lastindex or 0]
        if _VARIABLE.fullmatch(text):
            return text
        is_inline = len(text.split()) <= _LONGEST_INLINE_QUOTE or _VARIABLE.search(text)
        return match[0] if is_inline else task.set_aside(text)

    def read(instruction: str, text: str = "") -> Task:
        task = Task(
            "", {name: Value(name, each.type, each.description, {"ref": name}) for name, each in inputs.items()}
        )
        instruction = _QUOTED.sub(lambda match: quotation(match, task), instruction)
        task.instruction = _in_order(" ".join(_VARIABLE.sub(r"`\1`", instruction).split()))
        if text:
            quoted = _QUOTED.fullmatch(text)
            task.instruction += f": {task.set_aside(quoted[quoted.lastindex or 0] if quoted else text)}"
        return task

    goal = goal.strip()
    masked = _QUOTED.sub(lambda match: "_" * len(match[0]), goal)
    if not _VARIABLE.search(goal):
        if cut := _TEXT_FOLLOWS.search(masked):
            yield read(goal[: cut.start()], goal[cut.end() :])
        if cut := _TEXT_PRECEDES.search(masked):
            yield read(goal[cut.end() :], goal[: cut.start()].rstrip())
    yield read(goal)
