"""A named collection of texts, recalled by meaning."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError
from sk_magics.base.paths import PathLike
from sk_magics.base.text import count
from sk_magics.memory import documents
from sk_magics.memory.contents import DIRECT, Contents, Filter
from sk_magics.memory.records import Hits, Record, Saved, checked_key, checked_metadata, records_of, records_of_column
from sk_magics.memory.store import Store


class Collection:
    """Texts with keys and metadata. Open one with `kernel.memory(name)`.

    notes.save("The lab closes at six.", key="hours")
    notes.recall("When must I leave?")[0].text
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    @property
    def name(self) -> str:
        return self._store.name

    @property
    def path(self) -> Path | None:
        """The SQLite file, or None if the texts are held in memory only."""
        return self._store.path

    @property
    def _store(self) -> Store:
        return self._contents.store

    def save(self, text: str, key: str | int | None = None, metadata: Mapping[str, Any] | None = None) -> str:
        """Save a text in place of what its key held, and return the key. With no key, one is made from the text."""
        return self._save(records_of([text], None if key is None else [key], [metadata]))[0]

    def save_many(
        self,
        texts: Iterable[str] | Mapping[Any, str],
        keys: Iterable[str | int] | None = None,
        metadata: Mapping[str, Any] | Iterable[Mapping[str, Any]] | None = None,
        *,
        origin: str = DIRECT,
    ) -> Saved:
        """Save a list or series of texts, or a dict from keys to texts. Each batch is kept as soon as it is embedded.

        `metadata` is one dict for all, or one for each. The texts replace whatever had the same `origin` before.
        """
        return self._save(records_of(texts, keys, metadata), origin)

    def save_column(
        self, frame: Any, column: str, key: str | None = None, metadata: Iterable[str] | None = None
    ) -> Saved:
        """Save a data frame's column. `key` and `metadata` name columns; by default, all the others are metadata."""
        saved = self._save(records_of_column(frame, column, key, metadata))
        saved.skipped = len(frame) - len(saved)
        return saved

    def load(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        chunk_size: int = 1000,
        overlap: int = 0,
        metadata: Mapping[str, Any] | None = None,
    ) -> Saved:
        """Save text and Markdown files in chunks, in place of each file's earlier ones. Sizes are in characters.

        A path is a file, a folder or a pattern. A chunk's metadata holds its `source`, `line` and `heading`.
        """
        by_origin, shared = {}, checked_metadata(metadata)
        for file in documents.find_files(paths):
            source = documents.source_name(file, self._store.folder)
            by_origin[f"file:{source}"] = documents.chunks_of(file, source, chunk_size, overlap, shared)
        saved = bridge.block(self._contents.save(by_origin))
        saved.skipped = sum(not chunks for chunks in by_origin.values())
        return saved

    def recall(
        self, query: str, limit: int = 3, *, min_relevance: float | None = None, where: Filter | None = None
    ) -> Hits:
        """The texts nearest in meaning to `query`, best first.

        `where` is a dict of the metadata to match, in which a list means any of its values, or a test of the metadata.
        """
        return bridge.block(self._contents.recall(query, limit, min_relevance, where))

    def get(self, key: str | int) -> Record | None:
        """The record with this key, or None."""
        return next(iter(self._store.by_key([checked_key(key)]).values()), None)

    def remove(self, *keys: str | int, where: Filter | None = None) -> int:
        """Remove the texts with these keys, or those that `where` matches. Returns how many there were."""
        if keys and where is not None:
            raise ArgumentError("remove takes keys or where=, not both.")
        if where is None:
            return self._store.remove([checked_key(key) for key in keys])
        if not where:
            raise ArgumentError("where= is empty, so it would match every text. To remove them all, use clear().")
        return self._store.remove(bridge.block(self._contents.keys_matching(where)))

    def remove_origin(self, origin: str) -> None:
        """Remove what `save_many` saved under this origin, unless it was also saved in another way."""
        self._store.keep_only(origin, ())

    def clear(self) -> int:
        """Remove every text, and return how many there were."""
        return self._store.remove([record.key for record in self])

    def reembed(self) -> None:
        """Embed every text again with the kernel's embedding model. If it is interrupted, it resumes."""
        bridge.block(self._contents.reembed())

    def __len__(self) -> int:
        return self._store.count()

    def __iter__(self) -> Iterator[Record]:
        return iter(self._store.records())

    def __contains__(self, key: str | int) -> bool:
        return self.get(key) is not None

    def __repr__(self) -> str:
        return f"<Collection {self.name}: {count(len(self), 'text')}{f' in {self.path.name}' if self.path else ''}>"

    def _save(self, records: list[Record], origin: str = DIRECT) -> Saved:
        return bridge.block(self._contents.save({origin: records}))
