"""Parameters as the fields of a form, and what is typed there as arguments."""

import json
from typing import Any

from sk_magics.base.text import clip, preview
from sk_magics.functions.function import Function
from sk_magics.functions.hints import type_name
from sk_magics.functions.parameter import Parameter


def field(parameter: Parameter) -> dict[str, Any]:
    schema = parameter.schema
    choices = [True, False] if schema.get("type") == "boolean" else schema.get("enum")
    return {
        "name": parameter.name,
        "type": schema.get("type", "") if parameter.annotation is Any else type_name(parameter.annotation),
        "description": clip(parameter.description, 300),
        "default": None if parameter.required else preview(parameter.default),
        "choices": choices and list(map(as_typed, choices)),
    }


def as_typed(value: Any) -> str:
    """What one would type to give this value."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def from_typed(function: Function | None, name: str, text: str) -> Any:
    """The text itself where the parameter takes text. Elsewhere it is read as JSON, if it is JSON."""
    parameter = function.parameters.find(name) if function else None
    if function and parameter:
        types = [each.get("type") for each in parameter.schema.get("anyOf", [parameter.schema])]
        if "string" in types or (types == [None] and function.kind == "semantic"):
            return text
    try:
        return json.loads(text)
    except ValueError:
        return text
