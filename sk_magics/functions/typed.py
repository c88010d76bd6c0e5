"""Typed results: asking for JSON that fits a schema, reading it, and having it repaired."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from sk_magics.base.errors import ArgumentError, ReplyError
from sk_magics.base.text import clip
from sk_magics.base.wire import decode
from sk_magics.functions.hints import Hint, map_subschemas, type_name
from sk_magics.models.gateway import Gateway
from sk_magics.models.reply import Message, Reply

T = TypeVar("T")

MAX_REPAIRS = 2

_FENCE = re.compile(r"```(?:json)?\s*+(.*?)```", re.DOTALL | re.IGNORECASE)
_NOT_STRICT = {"oneOf", "allOf", "not", "prefixItems", "uniqueItems", "patternProperties", "propertyNames"}
_STRICT_FORMATS = {None, "date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def read_json(text: str) -> Any:
    """The JSON in a reply, even inside a code fence. Raises ValueError.

    Only an object is picked out of chatter: the 12 in "12 or 13" is no answer.
    """
    if fenced := not text.lstrip().startswith(("{", "[", '"')) and _FENCE.search(text):
        text = fenced[1]
    try:
        return decode(text)
    except ValueError as error:
        if (start := text.find("{")) < 0 or "[" in text[:start]:
            raise ValueError(f"it is not whole JSON ({error})") from None
    try:
        return json.JSONDecoder().raw_decode(text, start)[0]
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not whole JSON ({error})") from None


async def ask_until_valid(
    gateway: Gateway,
    ask: Callable[[list[Message]], Awaitable[Reply]],
    messages: list[Message],
    read: Callable[[str], T],
) -> T:
    """Read a reply, showing the model each ValueError until it answers well or runs out of tries."""
    replies: list[Reply] = []
    while True:
        replies.append(reply := await ask(messages))
        try:
            return read(reply.text)
        except ValueError as problem:
            if len(replies) > MAX_REPAIRS or reply.finish == "length":  # asking again would hit the same limit
                gateway.disown(replies)
                shown = clip(reply.text, 1000)
                raise ReplyError(
                    f"The model's reply cannot be used: {problem}\nIt wrote: {shown}", reply.text
                ) from None
            repair = f"That cannot be used: {problem}\nAnswer again, with only the corrected JSON."
            messages = [*messages, {"role": "assistant", "content": reply.text}, {"role": "user", "content": repair}]


class ResultType:
    """A type that a prompt returns. A record is asked for as itself, and anything else as {"value": ...}."""

    def __init__(self, annotation: Any) -> None:
        self._hint = Hint(annotation)
        schema = dict(self._hint.schema)
        if not schema:
            raise ArgumentError(
                f"A model cannot be asked for {type_name(annotation)}. "
                "Use str, int, float, bool, a Literal, an enum, a list, a dataclass or a pydantic model."
            )
        self._is_wrapped = schema.get("type") != "object"
        if self._is_wrapped:
            definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            schema = {"type": "object", "properties": {"value": schema}, "required": ["value"], **definitions}
        try:
            schema, is_strict = _strict(schema), True
        except _NotStrictError:
            is_strict = False
        self.response_format = {
            "type": "json_schema",
            "json_schema": {"name": "result", "schema": schema, "strict": is_strict},
        }

    def read(self, text: str) -> Any:
        try:
            value = read_json(text)
            is_wrapped = self._is_wrapped and isinstance(value, dict) and value.keys() == {"value"}
            return self._hint.coerce(value["value"] if is_wrapped else value)
        except ValueError:
            if not self._is_wrapped or "{" in text:
                raise
        return self._hint.coerce(text.strip())  # a server that ignores the schema may still give the bare answer


class _NotStrictError(Exception):
    """A schema needs something that OpenAI's strict mode lacks."""


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    is_open = schema.get("type") == "object" and (schema.get("additionalProperties") or "properties" not in schema)
    is_untyped = not schema.keys() & {"type", "anyOf", "$ref"}
    if is_open or is_untyped or schema.keys() & _NOT_STRICT or schema.get("format") not in _STRICT_FORMATS:
        raise _NotStrictError
    result = map_subschemas(schema, _strict)
    result.pop("default", None)
    if "properties" in result:
        result.update(required=list(result["properties"]), additionalProperties=False)
    return result
