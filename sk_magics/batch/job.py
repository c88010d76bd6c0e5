"""One map: workers that share the rows, a journal, and an account of every row."""

import asyncio
import collections
from collections.abc import Iterator, Mapping
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import AccessError, ArgumentError, LimitError, SkError, ends_everything, explained
from sk_magics.base.garbage import rarely_collected
from sk_magics.base.progress import Progress, announce, progress
from sk_magics.base.text import Snapshots, clip, count
from sk_magics.base.usage import Usage
from sk_magics.base.wire import fingerprint
from sk_magics.batch.errors import MapError
from sk_magics.batch.rows import Rows
from sk_magics.functions.function import Function, Invocation
from sk_magics.functions.order import fanning_out
from sk_magics.models.failures import TransientError
from sk_magics.models.scope import Scope, Twins, enter_scope
from sk_magics.models.throttle import Pace
from sk_magics.recording.journal import Journal
from sk_magics.tracing.span import Span, current_span

DEFAULT_CONCURRENCY = 64
_FAILURES_OF_A_DEAD_SERVER = 200
_ROWS_BETWEEN_YIELDS = 64
_MAX_LISTED = 5


class _StopNowError(Exception):
    """Cancels the other workers."""


def journal_name(function: Function, constants: Mapping[str, Any], *more: Any) -> str:
    """Maps that differ only in their rows share a journal. Within it, replies are found by their whole request."""
    gateway = function.host.gateway
    try:
        endpoint, model = gateway.config.resolve().endpoint, gateway.model()
    except AccessError:  # a Python function needs no server
        endpoint, model = None, None
    shared = ascii([(name, Snapshots(20_000).of(value)) for name, value in sorted(constants.items())])
    return fingerprint([function.identity(), endpoint and endpoint.url, model, gateway.config.defaults, shared, *more])


class Job:
    """`results` and `errors` are by position. `label` sets this map's rows apart from equal rows of another."""

    def __init__(
        self,
        function: Function,
        source: Any,
        constants: Mapping[str, Any],
        concurrency: int | None = None,
        pace: Pace | None = None,
        label: str = "",
    ) -> None:
        if concurrency is not None and not (isinstance(concurrency, int) and concurrency > 0):
            raise ArgumentError(f"concurrency must be a whole number above 0, not {concurrency!r}.")
        self.function, self._pace, self._label = function, pace, label
        self._concurrency = concurrency or DEFAULT_CONCURRENCY
        self._constants, self._settings = function.bind((), constants)
        self.rows = Rows(function, source, self._constants)
        self.results: list[Any] = [None] * len(self.rows)
        self.errors: dict[int, Exception] = {}
        self.missing: set[int] = set()
        self.succeeded = 0
        self.usage = Usage()
        self.stopped_by: Exception | None = None
        self._names = [self._name(at) for at in range(len(self.rows))]
        self._equal_rows = collections.Counter(self._names)
        self._twins: dict[str, Twins] = {}
        self._failures_in_a_row = 0
        self._is_approved = current_span() is None

    def _name(self, at: int) -> str:
        """By its values, so that a row keeps its replies when rows are added, removed or sorted."""
        values = [column[at] for column in self.rows.columns.values()]
        return fingerprint(ascii([self._label, *(v if type(v) is str else Snapshots(2000).of(v) for v in values)]))[:12]

    async def run(self, journal: Journal) -> None:
        function, total = self.function, len(self.rows)
        with Span(
            function.host.gateway.traces, "map", function.qualified_name, {"rows": total, **self._constants}
        ) as span:

            def detail() -> str:
                done = self.succeeded + len(self.errors) + len(self.missing)
                gaps = f", {len(self.missing):,} missing" if self.missing else ""
                rate = f"{done / max(span.seconds, 0.001):,.1f} rows/s"
                return (
                    f"{done:,} of {count(total, 'row')}, {rate}, {count(len(self.errors), 'error')}{gaps}, {span.usage}"
                )

            positions = iter(range(total))
            try:
                with progress(function.qualified_name, total, detail) as bar, fanning_out(), rarely_collected():
                    await bridge.together(
                        *(self._work(positions, journal, bar) for _ in range(min(self._concurrency, total)))
                    )
            except _StopNowError:
                pass
            finally:
                self.usage = span.usage
                span.details.update(failed=len(self.errors), missing=len(self.missing), resumed=journal.reused)
                if journal.reused:
                    announce(f"The map resumed: its journal answered {count(journal.reused, 'request')}.")
            span.set_output(f"{self.succeeded:,} of {count(total, 'row')}")
            if self.errors:
                span.fail(MapError(f"{count(len(self.errors), 'row')} failed."))

    async def _work(self, positions: Iterator[int], journal: Journal, bar: Progress) -> None:
        for at in positions:
            if self.stopped_by:
                return
            if (arguments := self.rows.arguments(at)) is None:
                self.missing.add(at)
            else:
                await self._row(at, arguments, journal)
            bar.advance()
            if at % _ROWS_BETWEEN_YIELDS == 0:  # replayed rows never wait, and would keep an interrupt out
                await asyncio.sleep(0)

    async def _row(self, at: int, arguments: dict[str, Any], journal: Journal) -> None:
        name, twins = self._names[at], None
        if (equal_rows := self._equal_rows[name]) > 1:
            twins = self._twins.get(name) or self._twins.setdefault(name, Twins(name))
            twins.rows += 1
            if twins.rows == equal_rows:
                del self._twins[name]
        enter_scope(Scope(f"{name}.{twins.rows - 1}" if twins and twins.rows > 1 else name, journal, self._pace, twins))
        invocation = Invocation(is_approved=self._is_approved, settings=self._settings)
        try:
            self.results[at] = await self.function.invoke({**self._constants, **arguments}, invocation)
            self.succeeded += 1
            self._failures_in_a_row = 0
        except Exception as error:
            self._fail(at, error)
        finally:
            enter_scope(Scope())

    def _fail(self, at: int, error: Exception) -> None:
        # Our own frames hold the row's whole request, which adds up over many failed rows.
        self.errors[at] = error.with_traceback(None) if isinstance(error, SkError) else error
        cause = error.__cause__ or error
        self._failures_in_a_row += isinstance(cause, TransientError)
        if ends_everything(error) or self._failures_in_a_row >= _FAILURES_OF_A_DEAD_SERVER:
            self.stopped_by = self.stopped_by or error
            if not isinstance(cause, LimitError):  # at a limit, the requests under way are paid for and may finish
                raise _StopNowError

    @property
    def is_whole(self) -> bool:
        return self.succeeded + len(self.missing) == len(self.rows)

    def owns(self, row: str) -> bool:
        """Whether a row in the journal is one of this map's."""
        return row.partition(".")[0] in self._equal_rows

    def account(self) -> str:
        """What went wrong, for an error or a warning."""
        total = count(len(self.rows), "row")
        if self.stopped_by:
            return f"The map stopped after {self.succeeded:,} of {total}: {explained(self.stopped_by)}"
        listed = "".join(
            f"\n  row {at}: {clip(explained(self.errors[at]), 300)}" for at in sorted(self.errors)[:_MAX_LISTED]
        )
        return f"{len(self.errors):,} of {total} failed.{listed}"

    def error(self, results: Any) -> MapError:
        advice = "See the error's .results and .errors. The same call again asks only for the rest."
        return MapError(f"{self.account()}\n{advice}", results, dict(sorted(self.errors.items())))
