"""Model calls overlap, while side effects keep their order."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Iterator

_lock: contextvars.ContextVar[asyncio.Lock | None] = contextvars.ContextVar("sk_magics.effects", default=None)


@contextlib.contextmanager
def fanning_out() -> Iterator[None]:
    """Within the block, functions with side effects run one at a time, even from different tasks."""
    token = _lock.set(_lock.get() or asyncio.Lock())
    try:
        yield
    finally:
        _lock.reset(token)


@contextlib.asynccontextmanager
async def alone() -> AsyncIterator[None]:
    """Wait until no other side effect of this run is under way."""
    async with _lock.get() or contextlib.nullcontext():
        token = _lock.set(None)  # what this function calls must not wait for it
        try:
            yield
        finally:
            _lock.reset(token)


class Place:
    """A call's place in line. With nobody before it, it is reached at once."""

    def __init__(self, before: "Place | None" = None) -> None:
        self._turn = before._left if before else None
        self._left: asyncio.Event = asyncio.Event()

    async def reached(self) -> None:
        if self._turn:
            await self._turn.wait()

    def leave(self) -> None:
        self._left.set()


class Line:
    """Gives the calls that have side effects their turns in the order in which they are listed."""

    def __init__(self) -> None:
        self._last: Place | None = None

    def join(self, keeps_order: bool) -> Place:
        if not keeps_order:
            return Place()
        self._last = Place(self._last)
        return self._last
