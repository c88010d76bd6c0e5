"""Passing news: start-up notices and progress, which a saved notebook must not hold."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_REDRAW_SECONDS = 0.2


@dataclass(eq=False)
class Progress:
    """One piece of work under way. Any thread may update it."""

    label: str
    total: float | None = None
    done: float = 0
    detail: Callable[[], str] = str
    closed: bool = False
    is_notice: bool = False
    _drawn_at: float = 0

    def advance(self, amount: float = 1) -> None:
        """Count more work as done, and redraw unless that has only just happened."""
        self.done += amount
        if (now := time.monotonic()) - self._drawn_at >= _REDRAW_SECONDS:
            self._drawn_at = now
            _screen(self)

    def __str__(self) -> str:
        share = f"{self.done / self.total:.0%}" if self.total else ""
        return "  ".join(part for part in (self.label, share, self.detail()) if part)


def draw_in_terminal(work: Progress) -> None:
    """Keep one line up to date in a terminal. A log gets notices, and no bars."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{work}", end="\n" if work.closed else "", file=sys.stderr, flush=True)
    elif work.is_notice:
        print(work, file=sys.stderr, flush=True)


_screen: Callable[[Progress], None] = draw_in_terminal


def show_on(screen: Callable[[Progress], None]) -> None:
    """Choose what draws progress. It is called on whichever thread does the work."""
    global _screen
    _screen = screen


@contextmanager
def progress(label: str, total: float | None = None, detail: Callable[[], str] = str) -> Iterator[Progress]:
    """Show `label`, with a bar if the total is known, for as long as the block runs."""
    work = Progress(label, total, detail=detail)
    work.advance(0)
    try:
        yield work
    finally:
        work.closed = True
        _screen(work)


def announce(notice: str) -> None:
    """Tell the user something that is true of this run only. It arrives as progress that is already closed."""
    _screen(Progress(notice, closed=True, is_notice=True))
