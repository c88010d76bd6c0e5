"""A tool as a small model meets it: a short signature to read, and a schema that its reply must fit."""

import json
from dataclasses import dataclass
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

# Other keywords, such as `pattern`, make some servers refuse the request. The function checks those itself.
_KEPT = ("type", "enum", "const", "format", "required", "minimum", "maximum", "minItems", "maxItems")
_NOTES = ("description", "default")
_TYPES = ("string", "number", "boolean", "array", "object", "null")


@dataclass(frozen=True)
class Tool:
    """A function that the model may call."""

    name: str
    description: str
    parameters: Schema

    @classmethod
    def from_openai(cls, tool: dict[str, Any]) -> "Tool":
        function = tool["function"]
        root = {"type": "object", "properties": {}, **(function.get("parameters") or {})}
        return cls(function["name"], function.get("description") or "", _simplified(root, root, ()))

    def __str__(self) -> str:
        lines = [f"{self.name}({_fields(self.parameters)}): {_one_line(self.description)}"]
        for name, parameter in self.parameters["properties"].items():
            if note := parameter.get("description"):
                lines.append(f"  {name}: {_one_line(note)}")
        return "\n".join(lines)

    @property
    def call_schema(self) -> Schema:
        return exactly(name={"const": self.name}, arguments=self.parameters)


def exactly(**properties: Schema) -> Schema:
    """The schema of an object with these properties, in this order."""
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def _simplified(schema: Schema | bool, root: Schema, open_references: tuple[str, ...]) -> Schema:
    """A schema that stands alone, so that it can be nested in another. Where it recurs, it takes any value."""
    if isinstance(schema, bool):
        schema = {}
    if (reference := schema.get("$ref")) and reference not in open_references:
        target = root
        for key in reference.split("/")[1:]:
            target = target.get(key, {})
        beside = {key: value for key, value in schema.items() if key != "$ref"}
        return _simplified(target | beside, root, (*open_references, reference))

    def inner(part: Schema | bool) -> Schema:
        return _simplified(part, root, open_references)

    result = {key: schema[key] for key in (*_KEPT, *_NOTES) if key in schema}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        result["anyOf"] = [inner(choice) for choice in choices]
    if "items" in schema:
        result["items"] = inner(schema["items"])
    if "prefixItems" in schema:
        result["prefixItems"] = [inner(item) for item in schema["prefixItems"]]
    if "properties" in schema:
        result["properties"] = {name: inner(part) for name, part in schema["properties"].items()}
    if (others := schema.get("additionalProperties")) or "properties" in schema:
        result["additionalProperties"] = inner(others) if others else False
    if not result.keys() & {"type", "enum", "const", "anyOf", "properties"}:
        result["type"] = list(_TYPES)  # llama.cpp may read an empty schema as "an object"
    return result


def _fields(schema: Schema) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(field)}" for name, field in schema["properties"].items()
    )


def _type(schema: Schema) -> str:
    match schema:
        case {"const": value}:
            return json.dumps(value, ensure_ascii=False)
        case {"enum": values}:
            return " | ".join(_type({"const": value}) for value in values)
        case {"anyOf": choices}:
            return " | ".join(map(_type, choices))
        case {"properties": _}:
            return f"{{{_fields(schema)}}}"
        case {"prefixItems": items}:
            return f"[{', '.join(map(_type, items))}]"
        case {"items": item}:
            return f"list[{_type(item)}]"
        case {"type": list(names)}:
            return "any" if len(names) == len(_TYPES) else " | ".join(names)
    return str(schema.get("format") or schema["type"])


def _one_line(text: str) -> str:
    return " ".join(text.split())
