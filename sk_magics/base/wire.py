"""JSON as it is sent and stored."""

import hashlib
import json
import re
from typing import Any

import orjson

from sk_magics.base.errors import ArgumentError

_LONG_NUMBER = re.compile(r"\d{19}")


def encode(value: Any, *, sort_keys: bool = False) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS | (orjson.OPT_SORT_KEYS if sort_keys else 0))
    except orjson.JSONEncodeError as error:
        raise ArgumentError(f"The request cannot be written as JSON: {error}.") from None


def decode(text: str) -> Any:
    """Raises ValueError. orjson alone would round a whole number that is beyond 64 bits."""
    value = orjson.loads(text)
    try:
        return json.loads(text) if _LONG_NUMBER.search(text) else value
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def fingerprint(value: Any) -> str:
    """A short name for a JSON value, the same in every process and every release."""
    return hashlib.sha256(encode(value, sort_keys=True)).hexdigest()[:24]
