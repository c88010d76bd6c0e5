"""Keeping the garbage collector from slowing down work that makes many objects."""

import contextlib
import gc
from collections.abc import Iterator

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextlib.contextmanager
def rarely_collected() -> Iterator[None]:
    """At its usual pace, the collector takes a fifth of a map's time, and half that of opening a large recording."""
    usual = gc.get_threshold()
    if is_ours_to_change := 0 < usual[0] < _OBJECTS_BETWEEN_COLLECTIONS:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if is_ours_to_change:
            gc.set_threshold(*usual)
