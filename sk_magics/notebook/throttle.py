"""Redrawing no more often than an eye can follow."""

import contextvars
import threading
import time
from collections.abc import Callable

_REDRAW_SECONDS = 0.1


class Throttled:
    """Calls `draw` for any thread, one call at a time and under `lock`. The last request is never lost."""

    def __init__(self, draw: Callable[[], None]) -> None:
        self.lock = threading.RLock()
        self._draw, self._drawn_at = draw, 0.0
        self._timer: threading.Timer | None = None

    def soon(self) -> None:
        with self.lock:
            if (wait := self._drawn_at + _REDRAW_SECONDS - time.monotonic()) <= 0:
                self.now()
            elif self._timer is None:
                # Output finds its cell through the context.
                self._timer = threading.Timer(wait, contextvars.copy_context().run, [self.now])
                self._timer.daemon = True
                self._timer.start()

    def now(self) -> None:
        with self.lock:
            if self._timer:
                self._timer.cancel()
            self._timer = None
            self._draw()
            self._drawn_at = time.monotonic()
