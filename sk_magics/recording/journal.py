"""A map's journal: the replies that it has paid for, kept until every row has succeeded."""

from collections.abc import Callable
from typing import Any

from sk_magics.base.paths import cache_dir
from sk_magics.recording.entries import entry_line
from sk_magics.recording.shelf import Slot
from sk_magics.recording.store import Entry, Store


class Journal:
    """Holds replies by request and row, but not the requests themselves. Only its owner can read it."""

    def __init__(self, name: str) -> None:
        self.path = cache_dir() / "journals" / f"{name}.jsonl"
        self._store = Store(self.path, "journal", is_private=True)
        self._unused: dict[tuple[str, str | None], list[bytes]] = {}
        for entry, line in self._store.read():
            self._unused.setdefault((entry["key"], entry.get("row")), []).append(line)
        self._unusable: set[tuple[str, str | None]] = set()
        self.reused = 0

    def claim(self, key: str, row: str | None) -> Slot:
        lines = self._unused.get((key, row))
        self.reused += bool(lines)
        return Slot(key, 0, row, lines.pop(0) if lines else None)

    def save(self, slot: Slot, reply: dict[str, Any]) -> None:
        self._store.append(entry_line(slot, reply))

    def disown(self, key: str, row: str | None) -> None:
        """Mark a reply as the cause of its row's failure, so that the next run asks again."""
        self._unusable.add((key, row))

    def close(self, finished_rows: Callable[[str], bool] | None) -> None:
        """Drop the rows of a map that has wholly succeeded. Those of another map of the same function stay."""

        def is_needed(entry: Entry) -> bool:
            is_finished = finished_rows is not None and finished_rows(entry["row"])
            return not is_finished and (entry["key"], entry["row"]) not in self._unusable

        if (finished_rows or self._unusable) and self.path.exists():
            self._store.rewrite(lambda lines: (line for entry, line in lines if is_needed(entry)), remove_if_empty=True)
