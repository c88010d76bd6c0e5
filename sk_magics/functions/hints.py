"""From type hints to coercion and JSON schemas, through pydantic."""

import datetime
import functools
import operator
import re
import sys
import types
import typing
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from sk_magics.base.text import preview

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_SCHEMA_MAPS = ("properties", "$defs", "patternProperties")
_SCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SCHEMA_VALUES = ("items", "additionalProperties")
_SIMPLE = {str: "string", int: "integer", float: "number", bool: "boolean"}


def type_name(annotation: Any) -> str:
    """A hint as a person would write it."""
    if typing.get_origin(annotation) is typing.Annotated:
        return type_name(annotation.__origin__)
    if isinstance(annotation, type) and not typing.get_args(annotation):
        return "None" if annotation is type(None) else annotation.__name__
    return repr(annotation).replace("typing.", "").replace("__main__.", "").replace("collections.abc.", "")


def _for_pydantic(annotation: Any, inside: tuple[Any, ...] = ()) -> Any:
    """Before Python 3.12, pydantic takes a TypedDict only from typing_extensions."""
    if typing.is_typeddict(annotation):
        import typing_extensions

        if annotation in inside:
            return dict[str, Any]
        fields = {}
        for name, hint in typing.get_type_hints(annotation, include_extras=True).items():
            marker: Any = typing.get_origin(hint)
            if marker not in (typing.Required, typing.NotRequired):
                marker = typing.Required if name in annotation.__required_keys__ else typing.NotRequired
                hint = marker[hint]
            fields[name] = _for_pydantic(hint, (*inside, annotation))
        return typing.cast(Any, typing_extensions.TypedDict)(annotation.__name__, fields)
    arguments, origin = typing.get_args(annotation), typing.get_origin(annotation)
    changed = tuple(_for_pydantic(each, inside) for each in arguments)
    if all(map(operator.is_, arguments, changed)):
        return annotation
    if origin is types.UnionType:
        return functools.reduce(operator.or_, changed)
    return origin[changed[0] if len(changed) == 1 else changed]


class Hint:
    """One type hint. Pydantic is asked only when it is needed, which keeps registering quick."""

    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation

    def __reduce__(self) -> tuple[Any, ...]:
        return Hint, (self.annotation,)

    @functools.cached_property
    def _adapter(self) -> "TypeAdapter[tuple[Any]]":
        from pydantic import ConfigDict, PydanticUserError, TypeAdapter

        config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
        try:
            annotation = _for_pydantic(self.annotation) if sys.version_info < (3, 12) else self.annotation
            if typing.get_origin(annotation) is Iterable:  # pydantic would check its items only as they are read
                annotation = typing.cast(Any, list)[typing.get_args(annotation)]
            # In a tuple, because pydantic takes no config for a bare model or dataclass.
            adapter: TypeAdapter[tuple[Any]] = TypeAdapter(typing.cast(Any, tuple)[annotation], config=config)
            adapter.rebuild()
        except (PydanticUserError, NameError, TypeError) as error:
            raise ValueError(f"its type, {type_name(self.annotation)}, cannot be checked: {error}") from None
        return adapter

    def coerce(self, value: Any) -> Any:
        """The value as this type, or a ValueError that says why it is not one."""
        if self.annotation is Any or type(value) is self.annotation:
            return value
        from pydantic import ValidationError

        try:
            return _unless_misread(self._adapter.validate_python((value,))[0], value)
        except ValidationError as error:
            problem = error
        if isinstance(value, str):  # templates, forms and small models give lists, records and numbers as text
            try:
                return self._adapter.validate_json(f"[{value}]")[0]
            except ValidationError:
                pass
        reasons = (
            f"{'.'.join(map(str, each['loc'][1:]))}: {each['msg']}".removeprefix(": ") for each in problem.errors()[:5]
        )
        raise ValueError(f"{preview(value)} is not a valid {type_name(self.annotation)} ({'; '.join(reasons)})")

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        """The JSON schema, with references written out unless they recur. Empty if JSON has no form for the type."""
        if isinstance(self.annotation, type) and self.annotation in _SIMPLE:
            return {"type": _SIMPLE[self.annotation]}
        if self.annotation is Any:
            return {}
        from pydantic import PydanticUserError

        try:
            whole = self._adapter.json_schema()
        except (PydanticUserError, ValueError):
            return {}
        definitions, recurring = whole.get("$defs", {}), set[str]()
        schema = _tidied(whole["prefixItems"][0], definitions, (), recurring)
        if recurring:
            schema["$defs"] = {
                name: _tidied(each, definitions, (*definitions,), set()) for name, each in definitions.items()
            }
        return schema


def _unless_misread(result: Any, given: Any) -> Any:
    """pydantic takes any number for a Unix time, and so 20240101 for a day in 1970."""
    if (
        isinstance(result, datetime.date)
        and isinstance(given, str | int)
        and re.fullmatch(r"\s*\d{1,8}\s*", str(given))
    ):
        return type(result).fromisoformat(str(given).strip())
    return result


def map_subschemas(schema: dict[str, Any], change: typing.Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
    """A copy of a schema with `change` applied to each schema directly inside it."""
    result = dict(schema)
    for name, value in schema.items():
        if name in _SCHEMA_MAPS:
            result[name] = {key: change(each) for key, each in value.items()}
        elif name in _SCHEMA_LISTS:
            result[name] = [change(each) for each in value]
        elif name in _SCHEMA_VALUES and isinstance(value, dict):
            result[name] = change(value)
    return result


def _tidied(
    schema: dict[str, Any], definitions: dict[str, Any], inside: tuple[str, ...], recurring: set[str]
) -> dict[str, Any]:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name in inside:
            recurring.add(name)
            return dict(schema)
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        return _tidied({**definitions[name], **rest}, definitions, (*inside, name), recurring)
    result = map_subschemas(schema, lambda each: _tidied(each, definitions, inside, recurring))
    result.pop("title", None)
    result.pop("discriminator", None)
    if result.get("type") == "array":
        result.setdefault("items", {})  # OpenAI rejects an array without it
    return result
