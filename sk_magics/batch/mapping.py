"""`Function.map`."""

from collections.abc import Callable, Mapping
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, warn
from sk_magics.base.progress import announce
from sk_magics.base.text import count
from sk_magics.batch.job import Job, journal_name
from sk_magics.batch.rows import check_spreadable, is_lazy
from sk_magics.functions.function import Function
from sk_magics.models.throttle import Pace
from sk_magics.recording.journal import Journal


def map_rows(
    function: Function,
    rows: Any,
    constants: Mapping[str, Any],
    keep_partial: Callable[[Any], None],
    *,
    concurrency: int | None,
    errors: str,
    spread: bool,
    requests_per_minute: float | None,
    tokens_per_minute: float | None,
) -> Any:
    """`keep_partial` is given the finished rows if the map ends in an interrupt."""
    if errors not in ("raise", "null"):
        raise ArgumentError(f'errors must be "raise" or "null", not {errors!r}.')
    if spread:
        check_spreadable(function)
    caps = {"requests_per_minute": requests_per_minute, "tokens_per_minute": tokens_per_minute}
    function.host.gateway.config.updated(**caps)  # checks their values
    pace = Pace(**caps) if any(caps.values()) else None
    if is_lazy(rows):
        from sk_magics.batch.on_dask import map_lazily

        return map_lazily(
            function, rows, constants, concurrency=concurrency, errors=errors, spread=spread, is_paced=bool(pace)
        )
    job = Job(function, rows, constants, concurrency, pace)
    journal = Journal(journal_name(function, constants))
    try:
        bridge.block(job.run(journal))
    except BaseException:
        keep_partial(job.rows.shaped(job.results, spread=spread))
        announce(
            f"Stopped after {count(job.succeeded, 'row')}, which are in kernel.partial_results. The same call resumes."
        )
        journal.close(None)
        raise
    try:
        results = outcome(job, errors=errors, spread=spread)
    except BaseException:
        journal.close(None)
        raise
    journal.close(job.owns if job.is_whole else None)
    return results


def outcome(job: Job, *, errors: str, spread: bool) -> Any:
    """The results of a job that has run, with every gap raised or reported."""
    results = job.rows.shaped(job.results, spread=spread)
    if job.stopped_by or (job.errors and errors == "raise"):
        raise job.error(results) from job.stopped_by or job.errors[min(job.errors)]
    if job.errors:
        warn(f"Their results are missing: {job.account()}")
    if job.missing:
        warn(f"{len(job.missing):,} of {count(len(job.rows), 'row')} had a missing input, and got a missing result.")
    return results
