"""A versioned JSON Lines file that several processes may append to, and that survives a crash."""

import codecs
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import orjson

from sk_magics.base.errors import RecordingError
from sk_magics.base.paths import cache_dir, write_whole

Entry: TypeAlias = dict[str, Any]
Lines: TypeAlias = Iterator[tuple[Entry, bytes]]

VERSION = 1


class Store:
    """One file: a line that names its format and version, then one entry a line."""

    def __init__(self, path: Path, kind: str, *, is_private: bool = False) -> None:
        self.path, self._kind = path, kind
        self._mode = 0o600 if is_private else 0o666
        self._header = orjson.dumps({"format": f"sk_magics {kind}", "version": VERSION})
        self._lock_path = cache_dir() / "store.lock"  # not beside the file, where it would litter a repository
        self._has_folders = False
        self._size = 0
        self.damaged_lines: list[int] = []

    def is_as_we_left_it(self) -> bool:
        return self._size == (self.path.stat().st_size if self.path.exists() else 0)

    def read(self) -> Lines:
        """Each entry with its line. A line that a crash cut short is passed over."""
        try:
            with self.path.open("rb") as file:
                has_header, self._size = False, os.fstat(file.fileno()).st_size
                for number, raw in enumerate(file, 1):
                    line = raw.removeprefix(codecs.BOM_UTF8).strip()
                    if not line or (entry := self._parse(line, number, has_header)) is None:
                        continue
                    if "format" in entry or not has_header:
                        self._check_header(entry)
                        has_header = True
                    else:
                        yield entry, line
        except FileNotFoundError:
            return
        except OSError as error:
            raise RecordingError(f"{self.path} cannot be read: {error.strerror}.") from None

    def _parse(self, line: bytes, number: int, has_header: bool) -> Entry | None:
        with contextlib.suppress(orjson.JSONDecodeError):
            if isinstance(entry := orjson.loads(line), dict):
                return entry
        if (has_header and line.startswith(b"{")) or self._header.startswith(line):
            self.damaged_lines.append(number)
            return None
        raise RecordingError(
            f"Line {number} of {self.path} is not part of a {self._kind}, which is JSON Lines in UTF-8: {line[:60]!r}"
        )

    def _check_header(self, entry: Entry) -> None:
        if entry.get("format") != f"sk_magics {self._kind}":
            raise RecordingError(f"{self.path} is not an sk_magics {self._kind}. Choose another path.")
        if entry.get("version") != VERSION:
            raise RecordingError(
                f"{self.path} has format version {entry.get('version')!r}, and this release reads {VERSION}. "
                "Upgrade sk_magics."
            )

    def append(self, line: bytes) -> None:
        with self._locked(), open(self.path, "a+b", buffering=0, opener=self._open) as file:
            if file.tell() == 0:
                line = self._header + b"\n" + line
            else:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a writer crashed in mid-line
                    line = b"\n" + line if file.tell() > len(self._header) else b"\n%b\n%b" % (self._header, line)
            if file.write(line + b"\n") <= len(line):
                raise OSError(0, "the disk is full")
            self._size += len(line) + 1

    def rewrite(self, select: Callable[[Lines], Iterable[bytes]], *, remove_if_empty: bool = False) -> None:
        """Replace the entries by those that `select` makes of them, with no append lost in between."""
        with self._locked():
            if (lines := list(select(self.read()))) or not remove_if_empty:
                write_whole(self.path, b"\n".join([self._header, *lines, b""]), self._mode)
            else:
                self.path.unlink(missing_ok=True)

    def _open(self, name: str, flags: int) -> int:
        return os.open(name, flags, self._mode)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import lock_descriptor

        try:
            if not self._has_folders:
                self._lock_path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.path.parent.mkdir(0o700 if self._mode == 0o600 else 0o777, parents=True, exist_ok=True)
                self._has_folders = True
            lock = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                lock_descriptor(lock, poll_interval=0.001)
                yield
            finally:
                os.close(lock)
        except OSError as error:
            self._has_folders = False
            raise RecordingError(
                f"The {self._kind} cannot be written: {error.strerror} ({error.filename or self.path}). "
                "SK_CACHE_DIR moves the cache folder."
            ) from None
