"""Describing and reshaping a skill without touching its code."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from sk_magics.base.errors import ArgumentError, UnknownNameError, suggest
from sk_magics.functions.function import Function
from sk_magics.functions.names import checked_name
from sk_magics.functions.registry import Skill

Facts: TypeAlias = Mapping[str, Any]

_SKILL_FACTS = {"description": str, "functions": Mapping}
_FUNCTION_FACTS = {
    "name": str,
    "description": str,
    "result": str,
    "suppress": bool,
    "confirm": bool,
    "parameters": Mapping,
}
_PARAMETER_FACTS = {"description": str, "suppress": bool, "default": object}


class MetadataProvider(Protocol):
    """Is asked once about the skill and once about each function, when they are added. None changes nothing."""

    def describe_skill(self, skill: Skill) -> Facts | None:
        """May give "description"."""

    def describe_function(self, function: Function) -> Facts | None:
        """May give "name", "description", "result", "suppress", "confirm" and "parameters".

        The last maps a parameter's name to any of "description", "default" and "suppress".
        """


Metadata: TypeAlias = MetadataProvider | Facts


class _FromDict:
    """The dict form: the first skill's description, and facts about functions by name."""

    def __init__(self, facts: Facts, skills: Sequence[Skill]) -> None:
        self._facts, self._first = _checked(facts, _SKILL_FACTS, "the skill"), skills[0]
        self._functions = {name.casefold(): each for name, each in (facts.get("functions") or {}).items()}
        known = [name for skill in skills for each in skill for name in (each.name, each.qualified_name)]
        for name in sorted(self._functions.keys() - {name.casefold() for name in known}):
            raise UnknownNameError(f"The metadata names a function {name!r}, which is not there.{suggest(name, known)}")

    def describe_skill(self, skill: Skill) -> Facts | None:
        return {"description": self._facts.get("description")} if skill is self._first else None

    def describe_function(self, function: Function) -> Facts | None:
        facts: Facts | None = self._functions.get(function.qualified_name.casefold())
        return facts or self._functions.get(function.name.casefold())


def _checked(facts: Any, allowed: Mapping[str, type], about: str) -> Facts:
    if not isinstance(facts, Mapping):
        raise ArgumentError(f"The metadata of {about} must be a dict, not {facts!r}.")
    for name, value in facts.items():
        if name not in allowed:
            raise ArgumentError(
                f"The metadata of {about} may hold {', '.join(allowed)}, not {name!r}.{suggest(name, allowed)}"
            )
        if value is not None and not isinstance(value, allowed[name]):
            raise ArgumentError(f"In the metadata of {about}, {name} must be a {allowed[name].__name__}.")
    return facts


def reshaped(skills: Sequence[Skill], metadata: Metadata | None) -> list[Skill]:
    """Copies of the skills as the metadata has them."""
    if metadata is None or not skills:
        return list(skills)
    provider = _FromDict(metadata, skills) if isinstance(metadata, Mapping) else metadata
    if not (hasattr(provider, "describe_skill") and hasattr(provider, "describe_function")):
        raise ArgumentError("metadata must be a dict, or have describe_skill(skill) and describe_function(function).")
    return [_skill(skill, provider) for skill in skills]


def _skill(skill: Skill, provider: MetadataProvider) -> Skill:
    description = _checked(provider.describe_skill(skill) or {}, {"description": str}, skill.name).get("description")
    functions: dict[str, Function] = {}
    for original in skill:
        facts = _checked(provider.describe_function(original) or {}, _FUNCTION_FACTS, original.qualified_name)
        if not facts.get("suppress"):
            function = _function(original, facts)
            if functions.setdefault(function.name.casefold(), function) is not function:
                raise ArgumentError(f"The metadata leaves {skill.name} with two functions named {function.name!r}.")
    return Skill(
        skill.name, skill.description if description is None else description, list(functions.values()), skill.skipped
    )


def _function(function: Function, facts: Facts) -> Function:
    fixed, redescribed = dict(function.fixed), dict(function.redescribed)
    for name, about in (facts.get("parameters") or {}).items():
        parameter = function.parameters.find(name)
        if parameter is None:
            hint = suggest(name, (each.name for each in function.parameters))
            raise UnknownNameError(f"The metadata names a parameter {name!r}, which {function.name} lacks.{hint}")
        about = _checked(about, _PARAMETER_FACTS, f"{function.name}'s {name}")
        if "default" in about:
            parameter = dataclasses.replace(parameter, default=parameter.coerce(about["default"]))
        if about.get("description") is not None:
            parameter = dataclasses.replace(parameter, description=about["description"])
        if not about.get("suppress"):
            redescribed[parameter.name] = parameter
        elif parameter.required:
            raise ArgumentError(f"To suppress {function.name}'s required parameter {name!r}, also give it a default.")
        else:
            fixed[parameter.name] = parameter.default
    attributes = {"name": "name", "description": "description", "result": "result_description", "confirm": "confirm"}
    changes = {attribute: facts[fact] for fact, attribute in attributes.items() if facts.get(fact) is not None}
    checked_name(changes.get("name", function.name), "function")
    return function.changed(fixed=fixed, redescribed=redescribed, **changes)
