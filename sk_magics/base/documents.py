"""Reading and writing the JSON files that we save, each of which names its format and version."""

from pathlib import Path
from typing import Any

import orjson

from sk_magics.base.errors import SkError
from sk_magics.base.paths import PathLike, write_whole


def write_document(path: PathLike, content: bytes) -> None:
    try:
        write_whole(Path(path).expanduser(), content)
    except OSError as error:
        raise SkError(f"{path} cannot be written: {error.strerror}.") from None


def read_document(path: PathLike, kind: str, version: int) -> dict[str, Any]:
    try:
        return parse_document(Path(path).expanduser().read_text(encoding="utf-8-sig"), kind, version, str(path))
    except OSError as error:
        raise SkError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise SkError(f"{path} is not JSON in UTF-8: {error}.") from None


def parse_document(text: str, kind: str, version: int, origin: str = "The text") -> dict[str, Any]:
    try:
        document = orjson.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise SkError(f"{origin} is not JSON in UTF-8: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != kind:
        raise SkError(f"{origin} is not an {kind} file.")
    if document.get("version") != version:
        raise SkError(
            f"{origin} has format version {document.get('version')!r}, and this release reads {version}. "
            "Upgrade sk_magics."
        )
    return document
