"""Reading text, JSON and YAML files within limits, with errors that name the file and the line."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sk_magics.base.errors import SkError
from sk_magics.base.text import preview
from sk_magics.functions.names import loose

MAX_FILE_BYTES = 5_000_000
MAX_LENIENT_CHARACTERS = 50_000  # json5 reads about this much a second
MAX_DEPTH = 50
MAX_VALUES = 50_000

_KINDS = {str: "text", bool: "true or false", list: "a list", dict: "an object", int: "a whole number"}
_YAML_ADVICE = {
    "unhashable": " A text that begins with {{ needs quotes.",
    "cannot start any token": " Indent with blanks, not tabs, and quote a text that begins with a symbol.",
}


class FileError(SkError):
    """A file cannot be read or written as a skill."""


@contextlib.contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Name this file in any error that does not name one yet."""
    try:
        yield
    except FileError:
        raise
    except (SkError, ValueError) as error:
        raise FileError(f"{path}: {error}") from None
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}.") from None
    except RecursionError:
        raise FileError(f"{path}: It is nested more than {MAX_DEPTH} deep.") from None


def read_text(path: Path, *, limit: int = MAX_FILE_BYTES, verbatim: bool = False) -> str:
    """A file's text. Unless `verbatim`, it has no BOM and its lines end in LF, so all checkouts ask the same."""
    if path.stat().st_size > limit or not path.is_file():
        raise ValueError(f"Only an ordinary file of up to {limit // 1_000_000} MB can be read.")
    try:
        return path.read_bytes().decode() if verbatim else path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def parse_json(text: str) -> Any:
    """JSON, which may have comments and trailing commas."""
    if not text.strip():
        raise ValueError("It is empty.")
    try:
        return _bounded(json.loads(text))
    except json.JSONDecodeError as error:
        if len(text) > MAX_LENIENT_CHARACTERS:
            raise ValueError(
                f"Line {error.lineno}, column {error.colno}: {error.msg}. "
                f"Comments and trailing commas are read only in files of up to {MAX_LENIENT_CHARACTERS:,} characters."
            ) from None
    import json5

    try:
        return _bounded(json5.loads(text))
    except ValueError as error:
        raise ValueError(re.sub(r"^<string>:(\d+) (.*)", r"Line \1: this is not JSON. \2.", str(error))) from None


def parse_yaml(text: str) -> Any:
    """YAML as JSON's types. An alias counts towards the limits as what it stands for."""
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        def resolve(self, kind: type, value: str, implicit: Any) -> Any:
            # PyYAML follows YAML 1.1, in which `no` is false, `010` is 8, `12:30` is 750 and `1.10` is 1.1.
            tag = super().resolve(kind, value, implicit)
            is_guess = tag.endswith((":bool", ":int", ":float", ":timestamp", ":value"))
            return self.DEFAULT_SCALAR_TAG if is_guess and not _is_spelt_as_json(value) else tag

    try:
        _check_yaml_size(yaml.parse(text, Loader))
        return _bounded(yaml.load(text, Loader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"Line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        hint = next((advice for word, advice in _YAML_ADVICE.items() if word in str(error.problem)), "")
        raise ValueError(f"{place}this is not YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, LookupError, AttributeError) as error:  # the last two come from a bad `!!tag`
        raise ValueError(f"This is not YAML: {' '.join(str(error).split())}") from None


def _is_spelt_as_json(scalar: str) -> bool:
    return scalar.lower() in ("true", "false") or bool(re.fullmatch(r"-?(0|[1-9]\d*)(\.(0|\d*[1-9]))?", scalar))


def _check_yaml_size(events: Iterator[Any]) -> None:
    """Measure before anything is built: merged aliases grow exponentially, and the C composer recurses unchecked."""
    import yaml

    total, sizes = 0.0, dict[str | None, float]()
    open_at: list[tuple[str | None, float]] = []
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = size = 1 + len(event.value) / 200
            total += size
        elif isinstance(event, yaml.CollectionStartEvent):
            open_at.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_at.pop()
            sizes[anchor] = total - start
        _check_size(len(open_at), total)


def _check_size(depth: int, values: float) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"It is nested more than {MAX_DEPTH} deep.")
    if values > MAX_VALUES:
        raise ValueError(f"It holds more than {MAX_VALUES:,} values.")


def _bounded(document: Any) -> Any:
    level, depth, values = [document], 0, 0
    while level:
        _check_size(depth, values := values + len(level))
        if strange := [each for each in level if not isinstance(each, str | int | float | list | dict | None)]:
            raise ValueError(f"It holds a {type(strange[0]).__name__}, which JSON has no form for.")
        containers = (each for each in level if isinstance(each, list | dict))
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return document


class Fields:
    """An object whose keys match in any spelling: `max_tokens`, `maxTokens` or `MaxTokens`. Null counts as absent."""

    def __init__(self, document: Any, what: str) -> None:
        if not isinstance(document, Mapping):
            raise ValueError(f"{what} must be an object with keys, not {preview(document)}.")
        self._unread: dict[str, tuple[str, Any]] = {}
        for key, value in document.items():
            if value is None:
                continue
            if (name := loose(str(key))) in self._unread and self._unread[name][1] != value:
                raise ValueError(f"{key} is given twice, with different values.")
            self._unread[name] = str(key), value

    def take(self, *names: str, kind: Any = object, default: Any = None) -> Any:
        """The value of the first of these keys that is there. The rest are other names for it."""
        found = [entry for name in names if (entry := self._unread.pop(loose(name), None))]
        if not found:
            return default
        key, value = found[0]
        if kind is str and isinstance(value, int | float):
            return json.dumps(value)
        if kind is bool and str(value).lower() in ("true", "yes", "false", "no"):
            return str(value).lower() in ("true", "yes")
        if not isinstance(value, kind):
            raise ValueError(f"{key} must be {_KINDS.get(kind, 'an object or a list')}, not {preview(value)}.")
        return value

    def texts(self, name: str) -> list[str] | None:
        values: list[str] | None = self.take(name, kind=list)
        if values and not all(isinstance(each, str) for each in values):
            raise ValueError(f"{name} must be a list of texts, not {preview(values)}.")
        return values

    def rest(self) -> dict[str, Any]:
        """What has not been taken, under the file's own spelling."""
        return dict(self._unread.values())
