"""A function's parameters, and the checking of arguments against them."""

import functools
import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sk_magics.base.errors import ArgumentError, suggest
from sk_magics.base.text import plain, preview
from sk_magics.functions.hints import Hint, type_name

REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True, eq=False)
class Parameter:
    """`json_schema` stands in for the annotation's schema, for functions that are described outside Python."""

    name: str
    description: str = ""
    annotation: Any = Any
    default: Any = REQUIRED
    json_schema: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    @functools.cached_property
    def _hint(self) -> Hint:
        return Hint(self.annotation)

    def coerce(self, value: Any) -> Any:
        """The value as the parameter's type."""
        if value is self.default:  # as in `limit: int = None`
            return value
        try:
            return self._hint.coerce(value)
        except ValueError as error:
            raise ArgumentError(f"Bad value for {self.name}: {error}.") from None

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        """The parameter as a model sees it."""
        schema = dict(self._hint.schema if self.json_schema is None else self.json_schema)
        if self.description:
            schema["description"] = self.description
        if isinstance(default := plain(self.default) if "enum" in schema else self.default, str | int | float):
            schema = {**Hint(type(default)).schema, **schema} if self.annotation is Any else schema
            if not self.required and len(str(default)) < 200:
                schema["default"] = default
        return schema

    def __str__(self) -> str:
        hint = "" if self.annotation is Any else f": {type_name(self.annotation)}"
        return self.name + hint + ("" if self.required else f" = {preview(self.default, 40)}")


def object_schema(parameters: Iterable[Parameter]) -> dict[str, Any]:
    """The schema of a whole set of arguments."""
    schema: dict[str, Any] = {"type": "object", "properties": {}, "required": []}
    for parameter in parameters:
        schema["properties"][parameter.name] = own = dict(parameter.schema)
        if definitions := own.pop("$defs", None):
            schema.setdefault("$defs", {}).update(definitions)
        if parameter.required:
            schema["required"].append(parameter.name)
    return schema


class Parameters(tuple[Parameter, ...]):
    """A function's parameters in order. Names match exactly, or else ignoring case."""

    @functools.cached_property
    def _by_name(self) -> dict[str, Parameter]:
        return {each.name.casefold(): each for each in self} | {each.name: each for each in self}

    def find(self, name: str) -> Parameter | None:
        return self._by_name.get(name) or self._by_name.get(name.casefold())

    def named(self, owner: str, values: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a call to `owner`, each under its parameter's own name."""
        if len(values) > len(self):
            raise ArgumentError(f"{owner} was given {len(values)} arguments, but takes {self._listed()}.")
        arguments = {parameter.name: value for parameter, value in zip(self, values, strict=False)}
        for name, value in keywords.items():
            parameter = self.find(name)
            if parameter is None:
                hint = suggest(name, (each.name for each in self))
                raise ArgumentError(f"{owner} has no parameter {name!r}.{hint} It takes {self._listed()}.")
            if parameter.name in arguments:
                raise ArgumentError(f"{owner} was given {parameter.name!r} twice.")
            arguments[parameter.name] = value
        return arguments

    def require(self, owner: str, given: Iterable[str]) -> None:
        if missing := [repr(each.name) for each in self if each.required and each.name not in given]:
            raise ArgumentError(f"{owner} is missing a value for {', '.join(missing)}. It takes {self._listed()}.")

    def checked(self, owner: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value: coerced if it is given, and else its default."""
        given = self.named(owner, (), arguments)
        self.require(owner, given)
        try:
            return {each.name: each.coerce(given[each.name]) if each.name in given else each.default for each in self}
        except ArgumentError as error:
            raise ArgumentError(f"{owner} did not run. {error}") from None

    def _listed(self) -> str:
        return f"({', '.join(map(str, self))})" if self else "none"
