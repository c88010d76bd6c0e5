"""One of an MCP server's tools as a function."""

import base64
import contextlib
import functools
import json
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from sk_magics.base.errors import ArgumentError
from sk_magics.base.text import clip, plain
from sk_magics.base.wire import encode
from sk_magics.connectors.mcp.server import McpError, Server
from sk_magics.functions import order
from sk_magics.functions.function import Function, Invocation
from sk_magics.functions.host import Host
from sk_magics.functions.parameter import REQUIRED, Parameter
from sk_magics.functions.recorded import recorded_call

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict, "null": None}
_MAX_SCHEMA_DEPTH = 8
_SENT_AS_TEXT = ("date", "time", "date-time", "uuid")


class Media:
    """An image, a sound or another file that a tool gave. A model reads only its type and size."""

    def __init__(self, mime_type: str, encoded: str) -> None:
        self.mime_type, self.data = mime_type, base64.b64decode(encoded)

    def __repr__(self) -> str:
        return f"[{self.mime_type}, {len(self.data):,} bytes]"


class McpTool(Function):
    """`listed` is the tool as its server describes it."""

    kind = "native"

    def __init__(self, host: Host, server: Server, listed: Mapping[str, Any], name: str, skill: str) -> None:
        super().__init__(host, name, skill, listed.get("description", "").strip())
        self.server, self._listed = server, listed
        self._own = _parameters(listed["inputSchema"])

    def own_parameters(self) -> Sequence[Parameter]:
        return self._own

    async def approved(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        # So that nobody is asked about a call that cannot be made.
        self._checked({**self.parameters.checked(self.qualified_name, arguments), **self.fixed})
        return await super().approved(arguments)

    async def run(self, values: dict[str, Any], invocation: Invocation) -> Any:
        arguments, tool = self._checked(values), self._listed["name"]

        async def produce() -> dict[str, Any]:
            result = await self.server.call(tool, arguments)
            if result.get("isError"):
                reason = self.server.address.for_error(str(_content(result) or "It gave no reason."))
                raise McpError(f"{self.qualified_name} failed: {reason}")
            return result

        callee = {"mcp": self.server.address.fingerprint, "skill": self.skill, "tool": tool}
        async with contextlib.nullcontext() if self.parallel else order.alone():
            result = await recorded_call(self, callee, arguments, produce, McpError)
        if (structured := result.get("structuredContent")) is None:
            return _content(result)
        # The protocol wants an object, so the SDKs wrap any other value in one.
        is_wrapped = list(self._listed.get("outputSchema", {}).get("properties", ())) == ["result"]
        return structured.get("result") if is_wrapped else structured

    def _checked(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments to send, if they fit the tool's schema. Defaults are left to the server."""
        import jsonschema
        import referencing

        arguments = {each.name: plain(values[each.name]) for each in self._own if values[each.name] is not each.default}
        encode(arguments)  # text that cannot be sent would make the SDK drop the connection
        schema = self._listed["inputSchema"]
        # An empty registry, or a reference in the server's schema would be fetched from the web.
        validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
        try:
            problem = jsonschema.exceptions.best_match(validator.iter_errors(arguments))
        except Exception:  # a schema that cannot be applied here is the server's to apply
            problem = None
        if problem:
            place = ".".join(map(str, problem.absolute_path)) or "the arguments"
            reason = (
                f"it fails {problem.validator}" if place.split(".")[0] in self.fixed else clip(problem.message, 300)
            )
            raise ArgumentError(f"{self.qualified_name} did not run. Bad value for {place}: {reason}.")
        return arguments


def _parameters(schema: Mapping[str, Any]) -> list[Parameter]:
    # A parameter carries its definitions under one name, and older schemas use another.
    schema = json.loads(json.dumps(schema).replace('"#/definitions/', '"#/$defs/'))
    definitions = {**schema.get("definitions", {}), **schema.get("$defs", {})}
    properties, required, parameters = schema.get("properties") or {}, schema.get("required") or [], []
    for name in dict.fromkeys([*properties, *required]):
        given = properties.get(name)
        own = {key: value for key, value in given.items() if key != "title"} if isinstance(given, dict) else {}
        if '"#/$defs/' in json.dumps(own):
            own["$defs"] = definitions
        if own.get("type") == "array":
            own.setdefault("items", {})  # OpenAI rejects an array without it
        default = REQUIRED if name in required else own.get("default")
        parameters.append(Parameter(name, own.get("description", ""), _annotation(own, definitions), default, own))
    return sorted(parameters, key=lambda each: not each.required)


def _annotation(schema: Any, definitions: Mapping[str, Any], depth: int = 0) -> Any:
    """The Python type that text from a template or a form is converted to."""
    if not isinstance(schema, dict) or depth > _MAX_SCHEMA_DEPTH or schema.get("format") in _SENT_AS_TEXT:
        return Any
    if reference := schema.get("$ref"):
        return _annotation(definitions.get(reference.rpartition("/")[2]), definitions, depth + 1)
    kind = schema.get("type")
    options = (
        [{"type": each} for each in kind] if isinstance(kind, list) else schema.get("anyOf") or schema.get("oneOf")
    )
    if not options:
        return _TYPES.get(str(kind), Any)
    hints = list(dict.fromkeys(_annotation(each, definitions, depth + 1) for each in options))
    return Any if Any in hints else functools.reduce(operator.or_, hints)


def _content(result: Mapping[str, Any]) -> Any:
    """One text if the result is all text. Else its one part, or a list of its parts."""
    parts = [_part(each) for each in result.get("content", ())]
    if all(isinstance(part, str) for part in parts):
        return "\n".join(parts) if parts else None
    return parts[0] if len(parts) == 1 else parts


def _part(block: Mapping[str, Any]) -> Any:
    block = block.get("resource", block)
    if encoded := block.get("data") or block.get("blob"):
        return Media(block.get("mimeType", "application/octet-stream"), encoded)
    return block.get("text", block.get("uri", ""))
