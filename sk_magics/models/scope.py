"""What a map asks of every request that is made on behalf of one of its rows."""

import contextvars
from typing import NamedTuple

from sk_magics.models.throttle import Pace
from sk_magics.recording.journal import Journal


class Scope(NamedTuple):
    row: str | None = None
    journal: Journal | None = None
    pace: Pace | None = None


_NO_SCOPE = Scope()
_scope = contextvars.ContextVar("sk_magics.scope", default=_NO_SCOPE)
current_scope = _scope.get
enter_scope = _scope.set
