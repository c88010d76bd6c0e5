"""What goes into a collection, and what comes out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sk_magics.base.errors import ArgumentError, UnknownNameError, suggest
from sk_magics.base.text import count, describe, is_missing, is_table, plain, preview
from sk_magics.base.wire import fingerprint


@dataclass(frozen=True, slots=True)
class Record:
    """A saved text."""

    key: str
    text: str
    metadata: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Hit(Record):
    """A recalled text. `relevance` is its cosine similarity to the query, from -1 to 1."""

    relevance: float


class Hits(list[Hit]):
    """Recalled texts, the most relevant first."""

    def __repr__(self) -> str:
        return "\n".join(f"{hit.relevance:.2f}  {hit.key}  {preview(hit.text)}" for hit in self) or "No hits."


class Saved(list[str]):
    """The keys of the texts that were saved, in order. `skipped` counts the blank rows or files that were not."""

    def __init__(self, keys: Iterable[str], collection: str, skipped: int = 0) -> None:
        super().__init__(keys)
        self.collection, self.skipped = collection, skipped

    def __repr__(self) -> str:
        skipped = f", and skipped {self.skipped:,} blank" if self.skipped else ""
        return f"Saved {count(len(set(self)), 'text')} to {self.collection}{skipped}."


def checked_key(key: Any) -> str:
    if is_missing(key) or not isinstance(stored := plain(key), str | int | float) or stored == "":
        raise ArgumentError(f"A key is a text or a number, not {preview(key)}.")
    if "\0" in str(stored):  # SQLite's JSON would end the key there
        raise ArgumentError(f"A key cannot hold a NUL character, as {preview(key)} does.")
    return str(stored)


def checked_metadata(metadata: Any) -> dict[str, Any]:
    if not (metadata is None or isinstance(metadata, Mapping)):
        raise ArgumentError(f"Metadata must be a dict, not {preview(metadata)}.")
    return dict(plain(metadata or {}))


def records_of(texts: Any, keys: Any = None, metadata: Any = None) -> list[Record]:
    """Checked records. `metadata` is one dict for all the texts, or one for each."""
    if isinstance(texts, Mapping):
        if keys is not None:
            raise ArgumentError("A dict of texts brings its own keys, so leave keys= out.")
        keys, texts = texts.keys(), texts.values()
    texts = listed(texts, "texts")
    is_shared = metadata is None or isinstance(metadata, Mapping)
    keys = [None] * len(texts) if keys is None else list(map(checked_key, listed(keys, "keys")))
    metadata = [metadata] * len(texts) if is_shared else listed(metadata, "metadata")
    if not len(texts) == len(keys) == len(metadata):
        wrong = count(len(keys), "key") if len(keys) != len(texts) else count(len(metadata), "metadata dict")
        raise ArgumentError(f"Got {count(len(texts), 'text')} and {wrong}. Nothing was saved.")
    records, contested = [], set()
    by_key: dict[str, Record] = {}
    for position, (text, key, given) in enumerate(zip(texts, keys, metadata, strict=True)):
        if not isinstance(text, str) or not text.strip():
            which = f"The text at position {position}" if len(texts) > 1 else "The text"
            raise ArgumentError(f"{which} is {preview(text)}, and must be a str that is not blank. Nothing was saved.")
        record = Record(key or _key_for(text), text, checked_metadata(given))
        if by_key.setdefault(record.key, record) != record:
            if key:
                raise ArgumentError(f"The key {key!r} is given twice, with different contents. Nothing was saved.")
            contested.add(record.key)
        records.append(record)
    # Rows with equal texts are told apart by their metadata, whichever comes first.
    return [
        Record(_key_for([each.text, each.metadata]), each.text, each.metadata) if each.key in contested else each
        for each in records
    ]


def _key_for(content: Any) -> str:
    return fingerprint(content)[:16]


def listed(values: Any, what: str) -> list[Any]:
    if is_table(values):
        if hasattr(values, "columns"):
            raise ArgumentError(f"{what} cannot be a whole data frame. Use save_column(frame, column).")
        return list(values.to_pylist() if hasattr(values, "to_pylist") else values)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise ArgumentError(f"{what} must be a list or a series, not a {describe(values)}.")
    return list(values)


def records_of_column(frame: Any, column: str, key: str | None, metadata: Iterable[str] | None) -> list[Record]:
    """A record for each row whose cell in `column` is not blank."""
    if not (is_table(frame) and hasattr(frame, "columns")):
        raise ArgumentError(f"save_column takes a data frame, not a {describe(frame)}. For other texts, use save_many.")
    if not (rows := plain(frame)):
        return []
    others = [name for name in rows[0] if name not in (column, key)]
    fields = others if metadata is None else [metadata] if isinstance(metadata, str) else list(metadata)
    for name in (column, *fields, *([] if key is None else [key])):
        if name not in rows[0]:
            raise UnknownNameError(f"The frame has no column {name!r}.{suggest(str(name), rows[0])}")
    rows = [row for row in rows if row[column] is not None and str(row[column]).strip()]
    return records_of(
        [row[column] for row in rows],
        None if key is None else [row[key] for row in rows],
        [{name: row[name] for name in fields} for row in rows],
    )
