"""A result's type as it is kept in a file: its JSON schema, and the names of the classes in it."""

import datetime
import functools
import operator
import sys
import typing
import uuid
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from sk_magics.functions.hints import Hint

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}
_FORMATS = {
    "date": datetime.date,
    "date-time": datetime.datetime,
    "time": datetime.time,
    "duration": datetime.timedelta,
    "uuid": uuid.UUID,
}
_CONSTRAINTS = {
    "description": "description",
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
}


def class_names(annotation: Any) -> Iterator[str]:
    """The outermost classes in a type hint that are not built in, each as "module:Name"."""
    if arguments := typing.get_args(annotation):
        for each in arguments:
            yield from class_names(each)
    elif isinstance(annotation, type) and annotation.__module__ not in ("builtins", "typing"):
        yield f"{annotation.__module__}:{annotation.__name__}"


def type_from_schema(schema: dict[str, Any], classes: list[str]) -> Any:
    """The type that a schema describes. No code is imported or run for it.

    A named class is used if it is loaded and still has the same schema. Else a pydantic model stands in for a
    record, and a Literal for an enum.
    """
    places = [name.partition(":")[::2] for name in classes]
    found = [getattr(sys.modules.get(module), "__dict__", {}).get(name) for module, name in places]
    known = [(_without_definitions(Hint(each).schema), each) for each in found if isinstance(each, type)]
    try:
        return _type(_without_definitions(schema), known, places[0][1] if len(places) == 1 else "Result")
    except (TypeError, AttributeError, LookupError, NameError) as error:
        raise ValueError(f"The schema of its result cannot be used: {error}") from None


def _without_definitions(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key != "$defs"}


def _type(schema: dict[str, Any], known: list[tuple[dict[str, Any], type]], name: str) -> Any:
    from pydantic import Field

    for described, cls in known:
        if described == schema:
            return cls
    if "properties" in schema:
        return _record(schema, known, name)
    bare = _bare_type(schema, functools.partial(_type, known=known, name=name))
    implied = ("minItems", "maxItems") if "prefixItems" in schema else ()
    constraints = {ours: schema[key] for key, ours in _CONSTRAINTS.items() if key in schema and key not in implied}
    return Annotated[bare, Field(**constraints)] if constraints else bare


def _bare_type(schema: dict[str, Any], inner: typing.Callable[[dict[str, Any]], Any]) -> Any:
    generic: Any
    match schema:
        case {"const": value}:
            return Literal[value]
        case {"enum": values}:
            return Literal[tuple(values)]
        case {"anyOf": choices} | {"oneOf": choices}:
            return functools.reduce(operator.or_, map(inner, choices))
        case {"prefixItems": items}:
            generic, arguments = tuple, tuple(map(inner, items))
        case {"type": "array"}:
            generic, arguments = set if schema.get("uniqueItems") else list, (inner(schema.get("items", {})),)
        case {"type": "object"} | {"$ref": _}:
            values = schema.get("additionalProperties")
            generic, arguments = dict, (str, inner(values) if isinstance(values, dict) else Any)
        case _:
            return _FORMATS.get(schema.get("format", "")) or _SCALARS.get(schema.get("type", ""), Any)
    return generic if arguments[-1] is Any and generic is not tuple else generic[arguments]


def _record(schema: dict[str, Any], known: list[tuple[dict[str, Any], type]], name: str) -> type:
    from pydantic import ConfigDict, Field, create_model

    fields: dict[str, Any] = {}
    for key, each in schema["properties"].items():
        annotation = _type(each, known, key.title())
        if key in schema.get("required", ()):
            fields[key] = annotation, ...
        elif "default" in each:
            fields[key] = annotation, each["default"]
        else:
            fields[key] = annotation, Field(default_factory=list if each.get("type") == "array" else type(None))
    config = ConfigDict(extra="forbid" if schema.get("additionalProperties") is False else "ignore")
    return create_model(name, __config__=config, __doc__=schema.get("description"), **fields)
