"""Several prompts, models or settings on the same rows, side by side."""

import inspect
import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, require, suggest
from sk_magics.base.text import count, is_missing, is_table, preview, to_text
from sk_magics.base.usage import Usage, dollars
from sk_magics.batch.interval import interval
from sk_magics.batch.job import Job, journal_name
from sk_magics.batch.rows import column_names, column_values, frame_like, is_lazy
from sk_magics.functions.function import Function
from sk_magics.recording.journal import Journal

_SHOWN_ROWS = 10


@dataclass(frozen=True)
class Summary:
    """One candidate's figures. `low` and `high` bound the score with 95% confidence. A failed row scores 0.

    `latency` is the mean time of a request in seconds, as it was when the request was live.
    """

    name: str
    score: float | None
    low: float | None
    high: float | None
    errors: int
    tokens: int | None
    cost: float | None
    latency: float | None


def _comparable(value: Any) -> str:
    text = to_text(value).strip().casefold()
    text = {"true": "1", "false": "0"}.get(text, text)  # truth columns hold either
    return text.removesuffix(".0") if isinstance(value, float) else text  # pandas makes floats of a column with gaps


class Comparison:
    """`outputs` and `errors` are by candidate. `disagreements` lists the positions of the rows where they differ."""

    def __init__(self, jobs: Mapping[str, Job], source: Any, expected: list[Any] | None) -> None:
        self._source, self._jobs = source, jobs
        self.inputs = {name: values for job in jobs.values() for name, values in job.rows.columns.items()}
        self.expected = expected
        self.outputs = {name: job.results for name, job in jobs.items()}
        self.errors = {name: job.errors for name, job in jobs.items()}
        rows = zip(*self.outputs.values(), strict=True)
        self.disagreements = [at for at, row in enumerate(rows) if len(set(map(_comparable, row))) > 1]
        self.summary: list[Summary] = []
        # A saved notebook holds no fresh timings, but recorded ones are the same in every run.
        self._shows_latency = all(job.function.host.gateway.recording for job in jobs.values())

    def score_with(self, score: Callable[..., float] | None) -> None:
        """Fill in `summary`. `score(output, expected)`, or `score(output)` with no expected values, gives a number."""
        self.summary = [self._summary(name, job, score) for name, job in self._jobs.items()]

    def _summary(self, name: str, job: Job, score: Callable[..., float] | None) -> Summary:
        scores = []
        for at, output in enumerate(job.results if score or self.expected is not None else ()):
            wanted = () if self.expected is None else (self.expected[at],)
            if at not in job.missing and not any(map(is_missing, wanted)):
                scores.append(0.0 if at in job.errors else _number((score or _is_same)(output, *wanted), at))
        mean, low, high = (statistics.fmean(scores), *interval(scores)) if scores else (None, None, None)
        usage: Usage = job.usage
        latency = usage.seconds / usage.requests if usage.requests else None
        return Summary(name, mean, low, high, len(job.errors), usage.total_tokens, usage.cost, latency)

    def to_frame(self) -> Any:
        """A row for each row: its inputs, the expected value, each candidate's output, and whether they agree."""
        differing = set(self.disagreements)
        columns = self._columns() | {
            "agree": [at not in differing for at in range(len(next(iter(self.outputs.values()))))]
        }
        if is_table(self._source):
            return frame_like(self._source, {name: list(values) for name, values in columns.items()})
        return require("pandas", extra="frames").DataFrame(columns)

    def summary_frame(self) -> Any:
        """A pandas frame with a row of figures for each candidate."""
        return require("pandas", extra="frames").DataFrame(map(vars, self.summary)).set_index("name")

    def plot(self) -> Any:
        """A matplotlib figure of the scores with their intervals, the costs and the latencies."""
        from sk_magics.batch.plot import figure

        return figure(self.summary)

    def _columns(self) -> dict[str, Sequence[Any]]:
        given = {**self.inputs, **({} if self.expected is None else {"expected": self.expected})}
        return {
            (f"{name} (given)" if name in self.outputs else name): each for name, each in given.items()
        } | self.outputs

    def tables(self) -> list[tuple[str, list[list[str]]]]:
        """The figures and the first rows that differ, as titled tables of text, each with a heading row."""
        figures = [["", "score", "95% interval", "errors", "tokens", "cost", "latency"]]
        for each in self.summary:
            scored = ["", ""] if each.score is None else [f"{each.score:.2f}", f"{each.low:.2f} to {each.high:.2f}"]
            tokens = "unknown" if each.tokens is None else f"{each.tokens:,}"
            cost = "unknown" if each.cost is None else dollars(each.cost)
            latency = f"{each.latency:.2f} s" if each.latency is not None and self._shows_latency else ""
            figures.append([each.name, *scored, str(each.errors), tokens, cost, latency])
        filled = [at for at in range(len(figures[0])) if any(row[at] for row in figures[1:])]
        total, columns = len(next(iter(self.outputs.values()))), self._columns()
        shown = (self.disagreements or range(total))[:_SHOWN_ROWS]
        rows = [[str(at), *(self._cell(name, values[at], at) for name, values in columns.items())] for at in shown]
        title = f"They differ on {len(self.disagreements):,} of {count(total, 'row')}"
        return [("Comparison", [[row[at] for at in filled] for row in figures]), (title, [["row", *columns], *rows])]

    def _cell(self, name: str, value: Any, at: int) -> str:
        error = self.errors.get(name, {}).get(at)
        return f"✗ {preview(str(error), 60)}" if error else preview(value, 60)

    def __repr__(self) -> str:
        lines = []
        for title, rows in self.tables():
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines += [title, *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
        return "\n".join(lines)


def _number(score: Any, at: int) -> float:
    if not hasattr(score, "__float__") or not math.isfinite(score):
        raise ArgumentError(f"score gave {preview(score)} for row {at}, and must give a number. The replies are kept.")
    return float(score)


def _is_same(output: Any, expected: Any) -> bool:
    return _comparable(output) == _comparable(expected)


def compare(
    candidates: Mapping[str, Any] | Sequence[Any],
    rows: Any,
    /,
    expected: Any = None,
    score: Callable[..., float] | None = None,
    *,
    concurrency: int | None = None,
    **constants: Any,
) -> Comparison:
    """Run several functions or plans over the same rows. `fn.using(...)` makes variants of one prompt.

    `expected` is a column's name, or a value for each row. Without `score`, an output is right if it equals the
    expected value, ignoring case and outer blanks.

        sk.compare({"cold": label.using(temperature=0), "warm": label.using(temperature=1)}, frame, expected="truth")
    """
    if is_lazy(rows):
        raise ArgumentError("compare takes rows that are in memory. Call .compute() on them, or on a sample.")
    rows = rows if is_table(rows) or isinstance(rows, str | Mapping) else list(rows)
    jobs = {name: Job(each, rows, constants, concurrency, label=name) for name, each in _named(candidates).items()}
    wanted = None if expected is None else _expected_values(expected, rows)
    if wanted is not None and len(wanted) != len(rows):
        raise ArgumentError(f"There are {count(len(wanted), 'expected value')} for {count(len(rows), 'row')}.")
    _check_scorer(score, 1 if wanted is None else 2)
    journals = {name: Journal(journal_name(job.function, constants, name)) for name, job in jobs.items()}
    comparison = None
    try:
        for name, job in jobs.items():  # one after another, so that they do not slow each other down
            bridge.block(job.run(journals[name]))
            if job.stopped_by:
                raise job.error({name: job.rows.shaped(job.results) for name, job in jobs.items()}) from job.stopped_by
        scored = Comparison(jobs, rows, wanted)
        scored.score_with(score)
        comparison = scored
    finally:
        is_whole = comparison is not None and all(job.is_whole for job in jobs.values())
        for name, journal in journals.items():
            journal.close(jobs[name].owns if is_whole else None)
    return comparison


def _named(candidates: Mapping[str, Any] | Sequence[Any]) -> dict[str, Function]:
    candidates = candidates if isinstance(candidates, Iterable) else [candidates]
    given = candidates.values() if isinstance(candidates, Mapping) else candidates
    functions = [each.as_function() if hasattr(each, "as_function") else each for each in given]
    if not functions or not all(isinstance(each, Function) for each in functions):
        raise ArgumentError("compare takes a dict or list of functions or plans. kernel.add makes a function of a def.")
    if isinstance(candidates, Mapping):
        return dict(zip(map(str, candidates), functions, strict=True))
    names = [each.name for each in functions]
    return {name if names.count(name) == 1 else f"{name} {at + 1}": functions[at] for at, name in enumerate(names)}


def _expected_values(expected: Any, rows: Any) -> list[Any]:
    if not isinstance(expected, str):
        return column_values(_in_order_of(rows, expected)) if is_table(expected) else list(expected)
    if is_table(rows):
        names = column_names(rows) if hasattr(rows, "columns") else []
    else:
        names = list(rows[0]) if rows and isinstance(rows[0], Mapping) else []
    if expected not in names:
        raise ArgumentError(f"The rows have no column {expected!r}.{suggest(expected, map(str, names))}")
    return column_values(rows[expected]) if is_table(rows) else [row.get(expected) for row in rows]


def _in_order_of(rows: Any, series: Any) -> Any:
    """A pandas series with the same labels as the rows goes by them, as it would in pandas."""
    own, theirs = (getattr(each, "index", None) for each in (series, rows))
    has_labels = all(getattr(each, "is_unique", False) for each in (own, theirs))
    return series.loc[theirs] if has_labels and set(series.index) == set(rows.index) else series


def _check_scorer(score: Callable[..., float] | None, arguments: int) -> None:
    try:
        if score is not None:
            inspect.signature(score).bind(*range(arguments))
    except TypeError:
        wanted = "(output, expected)" if arguments == 2 else "(output), since there are no expected values"
        raise ArgumentError(f"score must take {wanted}.") from None
    except ValueError:  # a built-in with no signature
        pass
