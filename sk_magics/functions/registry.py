"""The registered functions, found by name."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from sk_magics.base.cells import CellRun, running_cell
from sk_magics.base.errors import UnknownNameError, suggest
from sk_magics.functions.function import Function
from sk_magics.functions.names import checked_name, loose

_SKILL_SYNONYMS = {"textmemory": "memory", "conversationsummary": "summary", "fileio": "files", "file": "files"}


@dataclass
class Skill:
    """A named group of functions. `skipped` says what could not become one, and why."""

    name: str
    description: str = ""
    functions: list[Function] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Function]:
        return iter(self.functions)

    def __len__(self) -> int:
        return len(self.functions)

    def __getitem__(self, name: str) -> Function:
        for function in self:
            if function.name.casefold() == name.casefold():
                return function
        raise UnknownNameError(f"{self.name} has no function {name!r}.{suggest(name, (each.name for each in self))}")

    def renamed(self, name: str) -> "Skill":
        functions = [each.changed(skill=checked_name(name, "skill")) for each in self]
        return Skill(name, self.description, functions, self.skipped)

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self), *(f"skipped {name}: {why}" for name, why in self.skipped.items())])


class Registry:
    """One function for each name, ignoring case. `version` changes whenever the set does."""

    def __init__(self) -> None:
        self.version = 0
        self.descriptions: dict[str, str] = {}
        self._functions: dict[str, Function] = {}
        self._by_loose_name: dict[str, dict[str, Function]] = {}
        self._by_origin: dict[Hashable, list[Function]] = {}
        self._by_cell: dict[str, tuple[CellRun, list[Function]]] = {}

    def __iter__(self) -> Iterator[Function]:
        return iter(list(self._functions.values()))

    def __len__(self) -> int:
        return len(self._functions)

    def add(self, functions: Iterable[Function], origin: Hashable = None, *, outlives_cell: bool = False) -> None:
        """Register functions in place of their namesakes, and of whatever came from the same origin or cell before."""
        functions = list(functions)
        outdated = self._by_origin.pop(origin, [])
        if origin is not None:
            self._by_origin[origin] = functions
        if (cell := running_cell()).id and not outlives_cell:
            last_run, defined = self._by_cell.get(cell.id, (cell, []))
            if last_run is not cell:
                outdated, defined = [*outdated, *defined], []
            defined += functions
            self._by_cell[cell.id] = cell, defined
        for function in functions:
            key = function.qualified_name.casefold()
            self._functions[key] = self._by_loose_name.setdefault(loose(function.name), {})[key] = function
        kept = set(functions)
        self.remove(each for each in outdated if each not in kept)

    def add_skills(self, skills: Sequence[Skill], origin: Hashable = None) -> None:
        self.add((function for skill in skills for function in skill), origin)
        self.descriptions.update({skill.name.casefold(): skill.description for skill in skills if skill.description})

    def remove(self, functions: Iterable[Function]) -> None:
        for function in functions:
            if self._functions.get(key := function.qualified_name.casefold()) is function:
                del self._functions[key], self._by_loose_name[loose(function.name)][key]
        self.version += 1

    def matches(self, name: str, near: str = "") -> list[Function]:
        """The best matches for "skill.function" or "function". A bare name prefers the skill `near`."""
        if exact := self._functions.get(name.casefold()) or self._functions.get(f"{near}.{name}".casefold()):
            return [exact]
        skill, _, bare = name.rpartition(".")
        found = list(self._by_loose_name.get(loose(bare), {}).values())
        if skill:
            found = [each for each in found if loose_skill(each.skill) == loose_skill(skill)]
        return [each for each in found if each.name.casefold() == bare.casefold()] or found

    def find(self, name: str, near: str = "") -> Function | None:
        return found[0] if len(found := self.matches(name, near)) == 1 else None

    def get(self, name: str, near: str = "") -> Function:
        found = self.matches(name, near)
        if len(found) == 1:
            return found[0]
        if found:
            raise UnknownNameError(
                f"{name!r} could be {' or '.join(each.qualified_name for each in found)}. Say which."
            )
        known = [each.qualified_name if "." in name else each.name for each in self]
        raise UnknownNameError(f"There is no function {name!r}.{suggest(name, known)}")

    def skills(self) -> dict[str, Skill]:
        found: dict[str, Skill] = {}
        for function in self:
            key = function.skill.casefold()
            found.setdefault(key, Skill(function.skill, self.descriptions.get(key, ""))).functions.append(function)
        return {skill.name: skill for skill in found.values()}

    def skill(self, name: str) -> Skill:
        skills = self.skills()
        for skill in skills.values():
            if skill.name.casefold() == name.casefold():
                return skill
        raise UnknownNameError(f"There is no skill {name!r}.{suggest(name, skills)}")

    def select(self, chosen: "Selection") -> list[Function]:
        """The functions that some skills, functions or names of either stand for, each once."""
        skills = {name.casefold(): skill for name, skill in self.skills().items()}
        selected: dict[str, Function] = {}
        for each in [chosen] if isinstance(chosen, str | Function) else chosen:
            if isinstance(each, str):
                if each.casefold() not in skills and not self.matches(each):
                    known = [*skills, *(function.qualified_name for function in self)]
                    raise UnknownNameError(f"There is no skill or function {each!r}.{suggest(each, known)}")
                each = skills.get(each.casefold()) or self.get(each)
            if not isinstance(each, Function | Skill):
                raise UnknownNameError(f"{each!r} is not registered. Add it with kernel.add, and give its name.")
            for function in [each] if isinstance(each, Function) else each:
                selected[function.qualified_name.casefold()] = function
        return list(selected.values())


class FunctionList(list[Function]):
    """The registered functions. `in` also takes a name."""

    def __contains__(self, wanted: object) -> bool:
        return any(each is wanted or each.qualified_name.casefold() == str(wanted).casefold() for each in self)

    def search(self, text: str) -> "FunctionList":
        """Those that have every word of the text in their name or description, ignoring case."""
        words = text.casefold().split()
        texts = ((each, f"{each.qualified_name} {each.description}".casefold()) for each in self)
        return FunctionList(each for each, about in texts if all(word in about for word in words))

    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "No functions are registered."


Selection = str | Function | Iterable[str | Function | Skill]


def loose_skill(name: str) -> str:
    """Samples call one skill `time`, `TimeSkill` and `TimePlugin`, and another `memory` and `TextMemorySkill`."""
    name = loose(name).removesuffix("skill").removesuffix("plugin")
    return _SKILL_SYNONYMS.get(name, name)
