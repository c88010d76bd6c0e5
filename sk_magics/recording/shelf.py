"""Stored replies that are waiting to be used, each of them once."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import orjson


@dataclass(slots=True, eq=False)
class Slot:
    """The place of one reply to one request. `line` is its stored entry, once there is one.

    `sample` orders the replies to equal requests. `row` names the map row that asked, if any did.
    """

    key: str
    sample: int
    row: str | None
    line: bytes | None = None

    @property
    def reply(self) -> dict[str, Any] | None:
        return orjson.loads(self.line)["reply"] if self.line else None


class Shelf:
    """Hands out the samples of a request in order. A row gets its own back, however the rows are timed."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self._unsorted: dict[str, list[Slot]] = {}
        self._by_row: dict[str, dict[str | None, list[Slot]]] = {}
        self._next_sample: dict[str, int] = {}
        for slot in slots:
            self._unsorted.setdefault(slot.key, []).append(slot)

    def take(self, key: str, row: str | None) -> Slot:
        """The next stored slot for a request, or else a new and empty one."""
        if key in self._unsorted:
            self._sort(key)
        if rows := self._by_row.get(key):
            # A row never takes another row's sample, but rows and single calls may stand in for each other.
            owner = row if row in rows else None if row or None in rows else next(iter(rows))
            if slots := rows.get(owner):
                if len(slots) == 1:
                    del rows[owner]
                return slots.pop()
        sample = self._next_sample.get(key, 0)
        self._next_sample[key] = sample + 1
        return Slot(key, sample, row)

    def clear(self) -> None:
        """Forget the slots that have not been taken."""
        self._unsorted, self._by_row = {}, {}

    def _sort(self, key: str) -> None:
        slots = sorted(self._unsorted.pop(key), key=operator.attrgetter("sample"))
        self._next_sample[key] = slots[-1].sample + 1
        rows = self._by_row[key] = {}
        for slot in slots:
            rows.setdefault(slot.row, []).append(slot)
        for own in rows.values():
            own.reverse()
