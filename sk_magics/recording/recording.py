"""A recording: replies found by their whole request, and replayed in the order they were sampled."""

import atexit
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, cast, get_args

import orjson

from sk_magics.base.cells import CellRun, running_cell
from sk_magics.base.errors import ArgumentError, RecordingError, suggest
from sk_magics.base.garbage import rarely_collected
from sk_magics.base.text import count
from sk_magics.base.wire import encode
from sk_magics.recording import difference
from sk_magics.recording.entries import entry_line, in_full, shortened, slot_of
from sk_magics.recording.shelf import Shelf, Slot
from sk_magics.recording.store import Lines, Store

Mode = Literal["auto", "replay", "record", "off"]


def mode_in_force(asked: str) -> Mode:
    """The mode that was asked for, unless SK_RECORD overrides it."""
    chosen = {"The mode": asked, "SK_RECORD": os.environ.get("SK_RECORD", "").strip() or asked}
    for source, mode in chosen.items():
        if mode.lower() not in get_args(Mode):
            modes = ", ".join(get_args(Mode))
            raise ArgumentError(f"{source} must be one of {modes}, not {mode!r}.{suggest(mode, get_args(Mode))}")
    return cast(Mode, chosen["SK_RECORD"].lower())


class _Claims:
    """The slots that one cell has used, which a re-run of the cell goes through again."""

    def __init__(self) -> None:
        self.slots: dict[tuple[str, str | None], list[Slot]] = {}
        self.used: dict[tuple[str, str | None], int] = {}
        self.run: CellRun | None = None


class Recording:
    """An open recording. `models` names the default chat and embedding models that it was made with.

    In mode "record", new replies are added after a mark and outrank the old ones at once. The old ones leave the
    file when the recording is closed with no request left unanswered, and no uncaught error since it was opened.
    """

    path: Path

    @rarely_collected()
    def __init__(self, path: Path, mode: Mode) -> None:
        for other in [each for each in _started_afresh if each.path == path]:
            other.close()
        self.path, self.mode = path, mode
        self.models: dict[str, str] = {}
        self._store = Store(path, "recording")
        if mode == "replay" and not path.exists():
            raise RecordingError(f'There is no recording at {path}. Run once in mode "auto" to make it.')
        self._lines_at_opening: list[bytes] = []
        slots = self._load()
        if mode == "record":
            slots, self.models = [], {}
        self._shelf = Shelf(slots)
        self._first_slots = {slot.key: slot for slot in reversed(slots)}
        self._claims: dict[str, _Claims] = {}
        self._used_lines: set[bytes] = set()
        self._used_models: dict[str, str] = {}
        self._unanswered: set[Slot] = set()
        self._error_at_opening = _last_uncaught_error()
        self._needs_mark = mode == "record" and bool(self._lines_at_opening)

    def _load(self) -> list[Slot]:
        outranked: list[Slot] = []
        latest: list[Slot] = []
        models: dict[str, str] = {}
        for entry, line in self._store.read():
            if "key" in entry and "reply" in entry:
                latest.append(slot_of(entry, line))
                self._lines_at_opening.append(line)
            elif isinstance(entry.get("models"), dict):
                models = {**entry["models"], **models}
            elif "afresh" in entry:
                outranked, latest = _overlaid(outranked, latest), []
                self.models, models = {**self.models, **models}, {}
        self.models.update(models)
        return _overlaid(outranked, latest)

    def claim(self, key: str, row: str | None) -> Slot:
        """The slot for the next sample of a request: the one it had in this cell's last run, if there was one."""
        run = running_cell()
        claims = self._claims.get(run.identity) or self._claims.setdefault(run.identity, _Claims())
        if claims.run is not run:
            claims.run, claims.used = run, {}
        slots = claims.slots.setdefault((key, row), [])
        claims.used[key, row] = used = claims.used.get((key, row), 0) + 1
        if used > len(slots):
            slots.append(self._shelf.take(key, row))
        return self._in_use(slots[used - 1])

    def claim_only_sample(self, key: str) -> Slot:
        """The slot for a request that always has the same answer."""
        return self._in_use(self._first_slots.get(key) or Slot(key, 0, None))

    def _in_use(self, slot: Slot) -> Slot:
        if slot.line:
            self._used_lines.add(slot.line)
        else:
            self._unanswered.add(slot)
        return slot

    def is_reusable_for(self, path: Path | None, mode: Mode) -> bool:
        """Whether opening `path` again is only a cell being re-run, after which other cells must keep their samples."""
        return (path, mode) == (self.path, self.mode) and mode != "record" and self._store.is_as_we_left_it()

    def rewind(self) -> None:
        """Count the running cell's samples from the start again."""
        if claims := self._claims.get(running_cell().identity):
            claims.run = None

    def use_model(self, role: str, model: str) -> None:
        """Note a default model, to be named in the file with the first reply."""
        self._used_models.setdefault(role, model)

    def save(self, slot: Slot, request: dict[str, Any], reply: dict[str, Any]) -> None:
        if self._needs_mark:
            self._store.append(encode({"afresh": True}))
            self._needs_mark = False
            _started_afresh.add(self)
        if unnamed := {role: model for role, model in self._used_models.items() if role not in self.models}:
            self._store.append(encode({"models": unnamed}))
            self.models.update(unnamed)
        slot.line = entry_line(slot, reply, shortened(request, self._first_slots))
        self._store.append(slot.line)
        self._first_slots.setdefault(slot.key, slot)
        self._used_lines.add(slot.line)
        self._unanswered.discard(slot)

    def miss(self, slot: Slot, request: dict[str, Any]) -> RecordingError:
        """The error for a request that must be replayed and cannot be."""
        advice = 'Nothing was sent. To record it, run in mode "auto".'
        if damaged := self._store.damaged_lines:
            advice = f"Line {damaged[0]} of the file is damaged, and was passed over. {advice}"
        if slot.key in self._first_slots:
            return RecordingError(f"{self.path.name} has this request, but not as many samples of it. {advice}")
        candidates = (orjson.loads(each.line or b"{}").get("request", {}) for each in self._first_slots.values())
        near = difference.nearest(shortened(request, self._first_slots), candidates)
        if near is None:
            return RecordingError(f"{self.path.name} holds no replies. {advice}")
        return RecordingError(
            f"{self.path.name} has no reply to this request. It differs from the nearest recorded one in:\n"
            f"{difference.explain(in_full(near, self._stored_request), request)}\n{advice}"
        )

    def _stored_request(self, key: str) -> dict[str, Any] | None:
        slot = self._first_slots.get(key)
        return orjson.loads(slot.line).get("request") if slot and slot.line else None

    def prune(self) -> int:
        """Remove the replies that were not used since the file was opened, and return how many. Run all cells first."""
        if not self._used_lines:
            raise RecordingError(f"No reply in {self.path.name} has been used yet, so pruning would empty it.")
        removed = 0

        def select(lines: Lines) -> Iterator[bytes]:
            nonlocal removed
            entries = [(entry, line) for entry, line in lines if "key" in entry]
            requests = {entry["key"]: entry["request"] for entry, _ in reversed(entries)}
            unused = set(self._lines_at_opening) - self._used_lines  # another notebook's later replies stay
            kept = [(entry, line) for entry, line in entries if line not in unused]
            removed = len(entries) - len(kept)
            keys = {entry["key"] for entry, _ in kept}
            if models := {**self.models, **self._used_models}:
                yield encode({"models": models})
            for entry, line in kept:
                is_whole = entry["request"].get("continues", entry["key"]) in keys
                yield line if is_whole else encode({**entry, "request": in_full(entry["request"], requests.get)})

        self._store.rewrite(select)
        _started_afresh.discard(self)
        # Only what is still in the file may be replayed, or be carried on from.
        used = [slot_of(orjson.loads(line), line) for line in self._used_lines]
        self._first_slots = {slot.key: slot for slot in used}
        self._shelf.clear()
        return removed

    def close(self) -> None:
        """Finish a recording that started afresh, by dropping what it replaced."""
        if self in _started_afresh:
            _started_afresh.discard(self)
            if not self._unanswered and _last_uncaught_error() is self._error_at_opening and self.path.exists():
                self._store.rewrite(_after_last_mark)

    def __repr__(self) -> str:
        return f"<Recording {self.path.name}, mode {self.mode}, {count(len(self._first_slots), 'request')}>"


def _last_uncaught_error() -> object:
    return getattr(sys, "last_value", None)  # set by Python at the end of a script, and by IPython in a cell


def _overlaid(older: list[Slot], newer: list[Slot]) -> list[Slot]:
    keys = {slot.key for slot in newer} if older else set()
    return [slot for slot in older if slot.key not in keys] + newer


def _after_last_mark(lines: Lines) -> list[bytes]:
    kept: list[bytes] = []
    for entry, line in lines:
        if "afresh" in entry:
            kept.clear()
        else:
            kept.append(line)
    return kept


_started_afresh: set[Recording] = set()


@atexit.register
def _close_all() -> None:
    for recording in list(_started_afresh):
        recording.close()
