"""The error of a map in which some rows have no result."""

from typing import Any

from sk_magics.base.errors import SkError


class MapError(SkError):
    """`results` has the map's usual shape, with missing values in the gaps. `errors` is by row position."""

    def __init__(self, message: str, results: Any = None, errors: dict[int, Exception] | None = None) -> None:
        super().__init__(message)
        self.results, self.errors = results, errors or {}
