"""Mapping over a Dask frame: each partition is an ordinary map on whichever worker gets it."""

import shutil
from collections.abc import Mapping
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, LimitError, require
from sk_magics.base.wire import fingerprint
from sk_magics.batch.job import Job, journal_name
from sk_magics.batch.mapping import outcome
from sk_magics.batch.rows import field_names, first_open, match_columns
from sk_magics.functions.function import Function
from sk_magics.recording.journal import Journal


def map_lazily(function: Function, rows: Any, constants: Mapping[str, Any], *, is_paced: bool, **options: Any) -> Any:
    dask = require("dask.base", extra="dask")
    if not hasattr(rows, "map_partitions") or not hasattr(rows, "ndim"):
        raise ArgumentError(f"On Dask, map takes a data frame or a series, not a {type(rows).__name__}.")
    config = function.host.gateway.config
    if is_paced or config.token_limit or config.dollar_limit or config.requests_per_minute or config.tokens_per_minute:
        raise LimitError("Limits on spending and rate cannot be measured across Dask workers. Use concurrency= there.")
    named = function.bind((), constants)[0]
    if rows.ndim == 1:
        first_open(function, named)
    else:
        rows = rows[list(match_columns(function, rows.columns, named).values())]
    if options["spread"] and not field_names(function.returns):
        raise ArgumentError("Dask must know the columns beforehand, so spread=True needs a declared record type.")
    meta = dict.fromkeys(field_names(function.returns), object) if options["spread"] else (function.name, object)
    folder = journal_name(function, constants, fingerprint(dask.tokenize(rows)))
    return rows.map_partitions(_Partitions(function, constants, folder, rows.npartitions, options), meta=meta)


class _Partitions:
    """Runs on the workers. A partition's journal outlives it, since a worker that dies takes its results along."""

    def __init__(
        self, function: Function, constants: Mapping[str, Any], folder: str, total: int, options: dict[str, Any]
    ) -> None:
        self._function, self._constants, self._options = function, constants, options
        self._folder, self._total = folder, total

    def __call__(self, rows: Any, partition_info: dict[str, Any]) -> Any:
        number, options = partition_info["number"], self._options
        job = Job(self._function, rows, self._constants, options["concurrency"], label=f"partition {number}")
        journal = Journal(f"{self._folder}/{number}")
        try:
            bridge.block(job.run(journal))
        finally:
            journal.close(None)
        results = outcome(job, errors=options["errors"], spread=options["spread"]).astype(object)
        if job.is_whole:
            folder = journal.path.parent
            folder.mkdir(0o700, parents=True, exist_ok=True)
            journal.path.with_suffix(".done").touch(0o600)
            if len(list(folder.glob("*.done"))) == self._total:
                shutil.rmtree(folder, ignore_errors=True)
        return results
