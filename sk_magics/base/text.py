"""How Python values become text: whole for a model, and bounded for a trace or a screen."""

import csv
import dataclasses
import datetime
import decimal
import enum
import io
import itertools
import json
import re
import sys
from collections import deque
from collections.abc import Mapping, Set, ValuesView
from typing import Any

from sk_magics.base.errors import ArgumentError

SECRET_NAME = re.compile(r"key|token|secret|pass|auth|credential|cookie|session|signature", re.IGNORECASE)

_SEQUENCES = (list, tuple, deque, range, ValuesView)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MAX_SNAPSHOT_DEPTH = 12


def _is_scalar(value: object) -> bool:
    """Whether a value is a text or number that needs no conversion, as most cells of a table are."""
    return type(value) in (str, int, float, bool) and value == value


def is_table(value: object) -> bool:
    """Whether a value is a data frame or series that is held in memory."""
    if isinstance(value, str) or not sys.modules.keys() & {"pandas", "polars", "pyarrow"}:
        return False
    from narwhals.dependencies import is_into_dataframe, is_into_series

    return is_into_dataframe(value) or is_into_series(value)


def _as_frame(table: Any) -> Any:
    import narwhals

    if narwhals.dependencies.is_pandas_like_dataframe(table) or narwhals.dependencies.is_pandas_like_series(table):
        # Labels, such as those that groupby leaves, are data. Row numbers are not.
        is_labelled = any(table.index.names) or table.index.dtype.kind != "i"
        table = table.reset_index(allow_duplicates=True) if is_labelled else table
    wrapped = narwhals.from_native(table, eager_only=True, allow_series=True)
    return wrapped.to_frame() if isinstance(wrapped, narwhals.Series) else wrapped


def is_missing(value: object) -> bool:
    """Whether a value is None, NaN, or pandas' NA or NaT."""
    if _is_scalar(value):
        return False
    is_nan = (isinstance(value, float | decimal.Decimal) or getattr(value, "shape", None) == ()) and value != value
    return value is None or bool(is_nan) or type(value).__name__ in ("NAType", "NaTType")


def _csv(table: Any) -> str:
    frame, out = _as_frame(table), io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(frame.columns)
    writer.writerows(["" if is_missing(cell) else to_text(cell) for cell in row] for row in frame.iter_rows())
    return out.getvalue()


def _unwrap(value: Any) -> Any:
    """One step from a record, array or scalar type towards what JSON can hold."""
    if isinstance(value, enum.Enum):
        return value.value
    if is_missing(value):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, type):
        return value.__name__
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Set):
        return sorted(value, key=str)  # a set's own order changes from run to run
    if isinstance(value, (str, int, float, Mapping, *_SEQUENCES)):
        return value
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    if is_table(value):
        return _as_frame(value).rows(named=True)
    if hasattr(type(value), "tolist"):
        return value.tolist()
    return _ADDRESS.sub("", str(value))


def plain(value: Any) -> Any:
    """A whole value as JSON's types: records as dicts, dates as text, and so on."""
    if _is_scalar(value):
        return value
    value = _unwrap(value)
    if isinstance(value, Mapping):
        return {to_text(key): plain(item) for key, item in value.items()}
    if isinstance(value, _SEQUENCES):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else plain(value)


def to_text(value: Any) -> str:
    """A whole value as a model reads it: lists, dicts and records as JSON, tables as CSV, and None as nothing."""
    if _is_scalar(value):
        return str(value)
    if is_table(value):
        return _csv(value)
    try:
        value = plain(value)
    except RecursionError:
        raise ArgumentError(f"This {type(value).__name__} holds itself, or is nested too deeply for text.") from None
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def clip(text: str, limit: int) -> str:
    """The start of a text, with a note of how much is left out."""
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit:,} more characters]"


def describe(value: Any) -> str:
    """A value's type and shape, without its contents."""
    kind = type(value).__name__
    if is_table(value):
        columns = getattr(value, "column_names", getattr(value, "columns", None))
        return kind if columns is None else f"{kind} with columns {clip(', '.join(map(str, columns)), 1000)}"
    if isinstance(value, list | tuple | Set) and value:
        return f"{kind} of {' or '.join(sorted({type(item).__name__ for item in itertools.islice(value, 50)}))}"
    if dataclasses.is_dataclass(value):
        return f"{kind} with fields {', '.join(field.name for field in dataclasses.fields(value))}"
    if fields := getattr(type(value), "model_fields", None):
        return f"{kind} with fields {', '.join(fields)}"
    if isinstance(shape := getattr(value, "shape", None), tuple) and shape:
        return f"{kind} of shape {shape}"
    return kind


class Snapshots:
    """Makes JSON-ready copies of values, cut to about `room` characters in all. Later changes do not reach them."""

    __slots__ = ("room",)

    def __init__(self, room: int) -> None:
        self.room = room

    def of(self, value: Any, depth: int = 0) -> Any:
        self.room -= 8
        if type(value) is not str:
            value = self._opened(value, depth)
        if isinstance(value, str):
            text = clip(value, max(self.room, 80))
            self.room -= len(text)
            return text
        if isinstance(value, Mapping):
            pairs = itertools.takewhile(lambda _: self.room > 0, value.items())
            copy = {self.of(str(key)): self.of(item, depth + 1) for key, item in pairs}
            return copy if len(copy) == len(value) else {**copy, "…": f"{len(value) - len(copy):,} more"}
        if isinstance(value, _SEQUENCES):
            items = [self.of(item, depth + 1) for item in itertools.takewhile(lambda _: self.room > 0, value)]
            return items if len(items) == len(value) else [*items, f"… {len(value) - len(items):,} more"]
        return value

    @staticmethod
    def _opened(value: Any, depth: int) -> Any:
        if value is None or (type(value) in (dict, list) and depth <= _MAX_SNAPSHOT_DEPTH):  # every reply is these
            return value
        try:
            if isinstance(value, int) and value.bit_length() > 63:
                return str(value)
            if isinstance(value, float) and value - value != 0:  # JSON has no NaN or infinity
                return str(value)
            if is_table(value):
                return f"<{describe(value)}; {len(value):,} rows>"
            if depth > _MAX_SNAPSHOT_DEPTH or getattr(value, "nbytes", 0) > 10_000:
                return f"<{describe(value)}>"
            opened = _unwrap(value)
            is_open = opened is None or isinstance(opened, (str, int, float, Mapping, *_SEQUENCES))
            return opened if is_open else Snapshots._opened(opened, depth + 1)
        except Exception:  # a value that cannot be shown must not fail the run that it belongs to
            return f"<{type(value).__name__}>"


def preview(value: Any, limit: int = 80) -> str:
    """A value on one short line, the same in every run."""
    copy = Snapshots(limit * 2).of(value)
    text = repr(copy) if isinstance(value, str) or copy is None else to_text(copy)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    """A number with its noun, as in "1 row" and "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
