"""One collection in SQLite, in a file or in memory. Each change is one transaction."""

import contextlib
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from sk_magics.base.errors import SkError
from sk_magics.base.wire import encode, fingerprint
from sk_magics.memory.records import Record

VERSION = 1
FLOAT_BYTES = 4

_APPLICATION_ID = int.from_bytes(b"SKme")
_BUSY_SECONDS = 60
_TABLES = (
    "CREATE TABLE collections (name TEXT PRIMARY KEY, model TEXT NOT NULL, dimensions INTEGER NOT NULL)",
    # A changed record gets a new id and no id is used twice, so a reader can tell from the ids what it has missed.
    """CREATE TABLE records (
        id INTEGER PRIMARY KEY AUTOINCREMENT, collection TEXT NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL,
        metadata TEXT NOT NULL, text TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (collection, key))""",
    "CREATE INDEX records_in_order ON records (collection)",
    "CREATE INDEX records_by_text ON records (collection, digest)",
    # Which file or cell saved which key. A text stays for as long as one of its origins still has it.
    "CREATE TABLE origins (collection, key, origin, PRIMARY KEY (collection, key, origin)) WITHOUT ROWID",
    "CREATE INDEX origins_by_name ON origins (collection, origin)",
    # The vectors of a re-embedding that has not finished.
    "CREATE TABLE drafts (collection, model, digest, vector, PRIMARY KEY (collection, model, digest))",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_INSERT = "INSERT OR REPLACE INTO records (collection, key, digest, metadata, text, vector)"
_IN_LIST = "IN (SELECT value FROM json_each(?))"


class Space(NamedTuple):
    """What vectors must share to be compared."""

    model: str
    dimensions: int


class Store:
    """Any thread may use it. Vectors are little-endian float32 of length 1.

    The file keeps SQLite's rollback journal: unlike WAL, that leaves one whole file to copy, and works on a network.
    """

    def __init__(self, name: str, path: Path | None) -> None:
        self.name, self.path = name, path
        self.folder = path.parent if path else Path.cwd().resolve()  # loaded files are named from here
        self._id = name.casefold()
        self._lock = threading.RLock()
        with self._explained():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.execute("PRAGMA page_size = 16384")  # wastes less beside rows of a few kilobytes
            self._inode = path.stat().st_ino if path else None
        if self._is_new():
            with self.transaction(writes=True):
                for statement in _TABLES if self._is_new() else ():  # another notebook may have been quicker
                    self._db.execute(statement)

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.name, self.path), None if self.path else self._db.serialize()

    def __setstate__(self, image: bytes) -> None:
        self._db.deserialize(image)

    def _is_new(self) -> bool:
        [(application, version, tables)] = self._rows(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION_ID:
            raise SkError(f"{self.path} is another program's database. Give the memory a file of its own.")
        if version > VERSION:
            raise SkError(f"{self.path} is in format {version}, and this release reads {VERSION}. Upgrade sk_magics.")
        return not tables

    def is_at(self, path: Path) -> bool:
        """Whether `path` is this store's file, and has not been deleted or replaced since it was opened."""
        return path == self.path and path.exists() and path.stat().st_ino == self._inode

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            is_moved = getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_DBMOVED"
            reason = "the file was deleted or replaced. Open the collection again" if is_moved else error
            raise SkError(f"The memory in {self.path or self.name} cannot be used: {reason}.") from None

    @contextlib.contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[None]:
        """The block sees one state of the file, and changes all or nothing. It must not await."""
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self.transaction():
            return self._db.execute(query, values).fetchall()

    def _records(self, condition: str = "", *values: Any) -> dict[int, Record]:
        query = f"SELECT id, key, text, metadata FROM records WHERE collection = ? {condition}"
        rows = self._rows(query, self._id, *values)
        return {number: Record(key, text, orjson.loads(metadata)) for number, key, text, metadata in rows}

    def records(self) -> list[Record]:
        return list(self._records("ORDER BY id").values())

    def by_key(self, keys: Iterable[str]) -> dict[str, Record]:
        return {record.key: record for record in self._records(f"AND key {_IN_LIST}", _json(list(keys))).values()}

    def by_id(self, ids: Sequence[int]) -> dict[int, Record]:
        return self._records(f"AND id {_IN_LIST}", _json(ids))

    def count(self, after: int = 0) -> int:
        return int(self._rows("SELECT count(*) FROM records WHERE collection = ? AND id > ?", self._id, after)[0][0])

    def ids(self) -> list[int]:
        return [number for (number,) in self._rows("SELECT id FROM records WHERE collection = ?", self._id)]

    def rows_after(self, last: int, limit: int) -> list[tuple[int, str, bytes]]:
        """The id, metadata and vector of the records that were written next."""
        query = "SELECT id, metadata, vector FROM records WHERE collection = ? AND id > ? ORDER BY id LIMIT ?"
        return self._rows(query, self._id, last, limit)

    def revision(self) -> tuple[int, int]:
        """Differs after any change, whoever made it."""
        return self._rows("PRAGMA data_version")[0][0], self._db.total_changes

    def space(self) -> Space | None:
        """None while the collection is empty, and so fits any model."""
        has_records = "EXISTS (SELECT 1 FROM records WHERE collection = name)"
        rows = self._rows(f"SELECT model, dimensions FROM collections WHERE name = ? AND {has_records}", self._id)
        return Space(*rows[0]) if rows else None

    def vectors(self, texts: Iterable[str]) -> dict[str, bytes]:
        """The vectors of those texts that are already saved, under any key."""
        query = f"SELECT text, vector FROM records WHERE collection = ? AND digest {_IN_LIST} GROUP BY digest"
        return dict(self._rows(query, self._id, _json([fingerprint(text) for text in texts])))

    def write(self, records: Iterable[Record], vectors: Mapping[str, bytes], space: Space) -> None:
        rows = (
            (self._id, each.key, fingerprint(each.text), _json(each.metadata), each.text, vectors[each.text])
            for each in records
        )
        with self.transaction(writes=True):
            self._rows("INSERT OR REPLACE INTO collections VALUES (?, ?, ?)", self._id, *space)
            self._db.executemany(f"{_INSERT} VALUES (?, ?, ?, ?, ?, ?)", rows)

    def remove(self, keys: Collection[str]) -> int:
        """Remove records, and return how many there were."""
        condition, values = f"WHERE collection = ? AND key {_IN_LIST}", (self._id, _json(list(keys)))
        with self.transaction(writes=True):
            self._db.execute(f"DELETE FROM origins {condition}", values)
            return self._db.execute(f"DELETE FROM records {condition}", values).rowcount

    def origins(self) -> list[tuple[str, str]]:
        return self._rows("SELECT key, origin FROM origins WHERE collection = ?", self._id)

    def add_origins(self, pairs: Iterable[tuple[str, str]]) -> None:
        with self.transaction(writes=True):
            self._db.executemany("INSERT OR IGNORE INTO origins VALUES (?, ?, ?)", ((self._id, *at) for at in pairs))

    def keep_only(self, origin: str, keys: Iterable[str]) -> None:
        """Remove what else came from `origin`, unless it also came from another."""
        held = self._rows("SELECT key FROM origins WHERE collection = ? AND origin = ?", self._id, origin)
        if dropped := {key for (key,) in held}.difference(keys):
            condition, values = f"WHERE collection = ? AND key {_IN_LIST}", (self._id, _json(list(dropped)))
            with self.transaction(writes=True):
                self._rows(f"DELETE FROM origins {condition} AND origin = ?", *values, origin)
                self.remove(dropped - {key for (key,) in self._rows(f"SELECT key FROM origins {condition}", *values)})

    def add_drafts(self, model: str, vectors: Mapping[str, bytes]) -> None:
        rows = ((self._id, model, fingerprint(text), vector) for text, vector in vectors.items())
        with self.transaction(writes=True):
            self._db.executemany("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?, ?)", rows)

    def switch_to(self, model: str) -> list[str]:
        """Put the drafts of `model` in place if every text has one. If not, return the texts that lack one."""
        draft = "SELECT vector FROM drafts d WHERE (d.collection, model, d.digest) = (r.collection, ?2, r.digest)"
        own, values = "FROM records r WHERE collection = ?1", (self._id, model)
        with self.transaction(writes=True):
            if lacking := self._rows(f"SELECT text {own} AND NOT EXISTS ({draft}) ORDER BY id", *values):
                return list(dict.fromkeys(text for (text,) in lacking))
            self._rows(
                f"{_INSERT} SELECT collection, key, digest, metadata, text, ({draft}) {own} ORDER BY id", *values
            )
            space = f"SELECT ?1, ?2, length(vector) / {FLOAT_BYTES} {own} LIMIT 1"
            self._rows(f"INSERT OR REPLACE INTO collections {space}", *values)
            self._rows("DELETE FROM drafts WHERE collection = ?", self._id)
            return []


def _json(value: Any) -> str:
    return encode(value).decode()
