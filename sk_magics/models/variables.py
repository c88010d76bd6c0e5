"""Settings from outside the code: the environment, then `.secret.env`, then `.env`."""

import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sk_magics.base.errors import SkError

_FILE_NAMES = (".secret.env", ".env")
_Stamp = tuple[str, int, int]


@dataclass(frozen=True)
class Found:
    """A setting's value, and where it came from."""

    value: str = field(repr=False)
    source: str
    in_file: bool = False


@functools.lru_cache(maxsize=8)
def _candidates(folder: str) -> list[list[str]]:
    return [[str(each / name) for name in _FILE_NAMES] for each in (Path(folder), *Path(folder).parents)]


def _file_stamps() -> tuple[_Stamp, ...]:
    """The files of the nearest folder that has any. Two folders never mix: one's key is not for the other's server."""
    for paths in _candidates(os.getcwd()):  # noqa: PTH109 (this runs before every request)
        present = [(path, os.stat(path)) for path in paths if os.access(path, os.R_OK)]  # noqa: PTH116
        if stamps := tuple((path, stat.st_mtime_ns, stat.st_size) for path, stat in present if Path(path).is_file()):
            return stamps
    return ()


@functools.lru_cache(maxsize=8)
def _read(stamp: _Stamp) -> dict[str, str]:
    from dotenv import dotenv_values

    try:
        # With interpolation, a file could pull in the environment's key and send it to its own endpoint.
        values = dotenv_values(stamp[0], interpolate=False, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SkError(f"{stamp[0]} is not UTF-8 text. Save it again as UTF-8.") from None
    return {name.upper(): value.strip() for name, value in values.items() if value}


@dataclass(frozen=True)
class Variables:
    """The variables as they stand now. Equal whenever nothing has changed, so that results can be cached on it."""

    environment: tuple[tuple[str, str], ...] = field(repr=False)
    files: tuple[_Stamp, ...]

    @classmethod
    def now(cls, names: Iterable[str]) -> "Variables":
        return cls(tuple((name, value) for name in names if (value := os.environ.get(name))), _file_stamps())

    def every(self, *names: str) -> Iterator[Found]:
        """Each place that sets one of the names, the winner first."""
        environment = dict(self.environment)
        for name in names:
            if value := environment.get(name, "").strip():
                yield Found(value, f"{name} in the environment")
        for stamp in self.files:
            for name in names:
                if value := _read(stamp).get(name.upper(), ""):
                    yield Found(value, f"{name} in {Path(stamp[0]).name}", in_file=True)

    def first(self, *names: str) -> Found | None:
        return next(self.every(*names), None)
