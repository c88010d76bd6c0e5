"""Names: which are legal, how they match, and how they are spelt for a model."""

import hashlib
import re

from sk_magics.base.errors import ArgumentError

DEFAULT_SKILL = "main"

_LEGAL = re.compile(r"[\w-]+")
_NOT_ON_WIRE = re.compile(r"[^a-zA-Z0-9_-]")
_MAX_WIRE_LENGTH = 64


def checked_name(name: str, what: str) -> str:
    if not isinstance(name, str) or not _LEGAL.fullmatch(name):
        raise ArgumentError(f"A {what}'s name has only letters, digits, _ and -, which {name!r} does not.")
    return name


def legal_name(text: str) -> str:
    """A file's or folder's name as a function's or skill's: "My skill" gives "My_skill"."""
    return "_".join(_LEGAL.findall(text)) or "_"


def loose(name: str) -> str:
    """What the spellings of one name in Semantic Kernel's editions share: `utc_now`, `utcNow` and `UtcNowAsync`."""
    return name.casefold().replace("_", "").removesuffix("async")


def wire_name(name: str) -> str:
    """The name itself if OpenAI's API takes it. Else a legal one, which a hash keeps distinct and stable."""
    legal = _NOT_ON_WIRE.sub("_", name)
    if legal == name and 0 < len(name) <= _MAX_WIRE_LENGTH:
        return name
    return f"{legal[: _MAX_WIRE_LENGTH - 9]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
