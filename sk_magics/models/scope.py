"""What a map asks of every request that is made on behalf of one of its rows."""

import asyncio
import collections
import contextvars
from typing import NamedTuple

from sk_magics.models.throttle import Pace
from sk_magics.recording.journal import Journal


class Twins:
    """Equal rows. At temperature 0 the first to make a request makes it for all, under the name `row`."""

    def __init__(self, row: str) -> None:
        self.row, self.rows = row, 0
        self.locks: dict[str, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self.replies: dict[str, bytes] = {}


class Scope(NamedTuple):
    row: str | None = None
    journal: Journal | None = None
    pace: Pace | None = None
    twins: Twins | None = None


_NO_SCOPE = Scope()
_scope = contextvars.ContextVar("sk_magics.scope", default=_NO_SCOPE)
current_scope = _scope.get
enter_scope = _scope.set
