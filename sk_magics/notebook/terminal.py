"""Streamed text where there is no notebook."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator

from sk_magics.base.cells import CellRun, running_cell

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

_last_streamed: tuple[CellRun, list[str]] | None = None


def printable(text: str) -> str:
    """The text without the control characters by which a model could command the terminal."""
    return _CONTROLS.sub("", text)


@contextlib.contextmanager
def streaming() -> Iterator[Callable[[str], None]]:
    """Print text as it arrives. A log gets only the result."""
    global _last_streamed
    pieces: list[str] = []
    _last_streamed = running_cell(), pieces

    def show(piece: str) -> None:
        if sys.stdout.isatty():
            pieces.append(piece)
            print(printable(piece), end="", flush=True)

    try:
        yield show
    finally:
        if pieces:
            print()


def has_just_streamed(answer: object) -> bool:
    """Whether the running cell has printed this answer already."""
    if not (_last_streamed and _last_streamed[0] is running_cell() and answer and isinstance(answer, str)):
        return False
    return "".join(_last_streamed[1]).rstrip().endswith(answer.rstrip())
