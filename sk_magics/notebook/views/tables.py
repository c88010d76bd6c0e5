"""The views that are tables: comparisons, settings and lists of functions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sk_magics.base.text import clip, count
from sk_magics.functions.function import Function
from sk_magics.models.status import Status
from sk_magics.notebook.views import parts
from sk_magics.notebook.views.parts import Html, card, code, coloured, joined, muted, row, table, tag

if TYPE_CHECKING:
    from sk_magics.batch.compare import Comparison

_MAX_FUNCTIONS = 60


def comparison_html(comparison: "Comparison") -> str:
    return joined(
        tag("div", "margin-bottom:8px", card(title, "", "", table(rows))) for title, rows in comparison.tables()
    )


def status_html(status: Status) -> str:
    rows = [(name, code(value), muted(source)) for name, value, source in status]
    return card("Settings", "", "", table(rows, has_heading=False))


def functions_html(functions: Sequence[Function]) -> str:
    more = parts.more(len(functions) - _MAX_FUNCTIONS, "function")
    return card("Functions", "", count(len(functions), "function"), *map(_function, functions[:_MAX_FUNCTIONS]), more)


def _function(function: Function) -> Html:
    signature = clip(repr(function).removeprefix(function.qualified_name), 300)
    return row(
        parts.aside(coloured(parts.AMBER, "needs approval · ") if function.confirm else "", function.kind),
        code(f"{function.skill}.", tag("b", "", function.name), muted(signature)),
        tag("div", "", clip(function.description, 300)),
    )
