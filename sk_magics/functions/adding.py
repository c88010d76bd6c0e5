"""The options with which Python objects are registered."""

import types
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from sk_magics.base.errors import ArgumentError, UnknownNameError, suggest
from sk_magics.functions.discovery import Definitions, is_single_function
from sk_magics.functions.metadata import Metadata, reshaped
from sk_magics.functions.native import NativeFunction
from sk_magics.functions.registry import Skill


@dataclass
class Options:
    """Each switch is true for every function, or lists the names of some."""

    metadata: Metadata | None = None
    confirm: bool | Collection[str] = False
    parallel: bool | Collection[str] = False
    recorded: bool | Collection[str] = False

    def applied(self, skills: Sequence[Skill]) -> list[Skill]:
        """The newly found skills with their switches set, reshaped by the metadata."""
        functions = [function for skill in skills for function in skill]
        for switch in ("confirm", "parallel", "recorded"):
            chosen = getattr(self, switch)
            names = (
                set()
                if isinstance(chosen, bool)
                else {each.casefold() for each in ([chosen] if isinstance(chosen, str) else chosen)}
            )
            known = [function.name.casefold() for function in functions]
            for name in sorted(names.difference(known)):
                raise UnknownNameError(f"{switch}= names {name!r}, which is not there.{suggest(name, known)}")
            for function in functions:
                if chosen is True or function.name.casefold() in names:
                    if switch == "recorded" and not isinstance(function, NativeFunction):
                        raise ArgumentError("recorded= is for Python functions. Model replies are always recorded.")
                    setattr(function, switch, True)
        return reshaped(skills, self.metadata)


def origin_of(thing: Any, skill: str, name: str | None) -> Hashable:
    """What stays the same when a function, class or module is defined anew, so that the new one replaces the old."""
    if is_single_function(thing, name):
        return (
            skill.casefold(),
            "function",
            name or getattr(thing, "__qualname__", getattr(thing, "__name__", id(thing))),
        )
    if type(thing) is Definitions:
        return skill.casefold(), "cell", thing.source
    has_own_name = issubclass(type(thing), type | types.ModuleType)
    return skill.casefold(), "object", thing.__name__ if has_own_name else type(thing).__name__
