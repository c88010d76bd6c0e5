"""Exact search: a store's vectors as one matrix, kept in step with the store."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

from sk_magics.base.errors import ArgumentError, ModelError
from sk_magics.base.text import is_table, plain
from sk_magics.base.wire import encode
from sk_magics.memory.records import listed
from sk_magics.memory.store import Store

_FLOAT = np.dtype("<f4")
_ROWS_AT_ONCE = 2048
_ROUNDING_ERROR = 1e-4  # more than float32 loses in a product of unit vectors
_DIGITS = 6  # what float32 holds, so that a text's relevance to itself is exactly 1


def unit_vectors(vectors: Sequence[Sequence[float]], model: str) -> list[bytes]:
    """Vectors as they are stored."""
    if len({len(each) for each in vectors}) != 1 or not np.isfinite(matrix := np.array(vectors, np.float64)).all():
        raise ModelError(f"{model} gave vectors that differ in length, or hold something other than numbers.")
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return [row.tobytes() for row in (matrix / np.where(lengths, lengths, 1)).astype(_FLOAT)]


class Index:
    """Rows are only appended. Those of removed records are masked, until they are the greater part."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._revision: object = None
        self._clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self._store,)

    def _clear(self) -> None:
        self._matrix = np.empty((0, 0), _FLOAT)
        self._ids = np.empty(0, np.int64)
        self._is_live = np.empty(0, bool)
        self._metadata: list[str] = []
        self._rows_by_value: dict[str, dict[Hashable, list[int]]] = {}  # for the fields that have been filtered on

    def refresh(self) -> None:
        """Catch up with the store. Call it, and then search, inside one of the store's transactions."""
        if (revision := self._store.revision()) == self._revision:
            return
        if self._store.count() - self._store.count(after=self._last_id) != self._is_live.sum():
            self._is_live = np.isin(self._ids, self._store.ids())
            if 2 * self._is_live.sum() < len(self._ids):
                self._clear()
        needed = len(self._ids) + self._store.count(after=self._last_id)
        while rows := self._store.rows_after(self._last_id, _ROWS_AT_ONCE):
            self._append(rows, needed)
        self._revision = revision

    @property
    def _last_id(self) -> int:
        return int(self._ids[-1]) if len(self._ids) else 0

    def _append(self, rows: list[tuple[int, str, bytes]], needed: int) -> None:
        ids, metadata, blobs = zip(*rows, strict=True)
        vectors, size = np.frombuffer(b"".join(blobs), _FLOAT).reshape(len(rows), -1), len(self._ids)
        if needed > len(self._matrix):
            grown = np.empty((needed + needed // 4, vectors.shape[1]), _FLOAT)
            if size:
                grown[:size] = self._matrix[:size]
            self._matrix = grown
        self._matrix[size : size + len(rows)] = vectors
        self._ids = np.append(self._ids, ids)
        self._is_live = np.append(self._is_live, np.ones(len(rows), bool))
        self._metadata += metadata
        for field in self._rows_by_value:
            self._list_values(field, size)

    def _list_values(self, field: str, start: int) -> None:
        rows_by_value = self._rows_by_value.setdefault(field, {})
        for row in range(start, len(self._metadata)):
            for value in _alternatives(orjson.loads(self._metadata[row]).get(field)):
                rows_by_value.setdefault(value, []).append(row)

    def matching(self, where: Mapping[str, Any]) -> NDArray[np.int64]:
        """The ids of the records in which every field of `where` has one of the values given for it."""
        mask = self._is_live.copy()
        where = {field: listed(each, "A value in where=") if is_table(each) else each for field, each in where.items()}
        for field, wanted in plain(where).items():
            if isinstance(wanted, dict):
                raise ArgumentError(f"where= has no operators. Give a function, such as lambda m: m[{field!r}] > 1.")
            if field not in self._rows_by_value:
                self._list_values(field, 0)
            matches = np.zeros_like(mask)
            for value in _alternatives(wanted):
                matches[self._rows_by_value[field].get(value, [])] = True
            mask &= matches
        return self._ids[mask]

    def metadata(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each record's id and metadata as they are now, parsed as they are read."""
        texts = list(itertools.compress(self._metadata, self._is_live.tolist()))
        return zip(self._ids[self._is_live].tolist(), map(orjson.loads, texts), strict=True)

    def nearest(self, vector: bytes, limit: int, among: ArrayLike | None) -> dict[int, float]:
        """The best records' relevance by id, best first. Of equals, the one that was saved earlier comes first."""
        rows = np.flatnonzero(self._is_live if among is None else self._is_live & np.isin(self._ids, among))
        if not len(rows):
            return {}
        query, matrix = np.frombuffer(vector, _FLOAT), self._matrix[: len(self._ids)]
        if limit < len(rows):
            rough = matrix[rows] @ query if 8 * len(rows) < len(matrix) else (matrix @ query)[rows]
            rows = rows[rough >= np.partition(rough, -limit)[-limit] - _ROUNDING_ERROR]
        # The last digits of a float32 product depend on the processor, and a replay must find the same order.
        scores = np.einsum("ij,j->i", matrix[rows], query, dtype=np.float64)
        best = np.argsort(-scores, kind="stable")[:limit]
        return dict(zip(self._ids[rows[best]].tolist(), scores[best].round(_DIGITS).tolist(), strict=True))


def _alternatives(value: Any) -> Iterator[Hashable]:
    for each in value if isinstance(value, list) else [value]:
        yield encode(each, sort_keys=True) if isinstance(each, list | dict) else each
