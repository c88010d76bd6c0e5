"""Model calls overlap, while side effects keep their order."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Callable, Iterator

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


class Line:
    """Hands out turns in the order in which calls are listed."""

    def __init__(self) -> None:
        self._last = asyncio.Event()
        self._last.set()

    def join(self) -> tuple[asyncio.Event, Callable[[], None]]:
        """The event that starts this call's turn, and the function that ends it."""
        starts, self._last = self._last, asyncio.Event()
        return starts, self._last.set
