"""The trace explorer."""

from typing import Any

import traitlets

from sk_magics.notebook.widgets.panel import Panel
from sk_magics.tracing.trace import Trace, TraceLog
from sk_magics.tracing.viewing import Explorer
from sk_magics.web.assets import EXPLORER, script
from sk_magics.web.markup import compact_json


class TracePanel(Panel):
    """`log` holds the other runs that it can switch to."""

    _esm = script(*EXPLORER, "widget.js", "trace.js")
    outline = traitlets.Unicode().tag(sync=True)

    def __init__(self, trace: Trace, log: TraceLog) -> None:
        self._log, self._explorer = log, Explorer(trace)
        super().__init__()
        self._show()

    def current_state(self) -> Any:
        shown = self._explorer.trace
        traces = list(self._log) if shown in self._log else [shown]
        runs = [[each.number, each.root.name, bool(each.root.error)] for each in reversed(traces)]
        return {"runs": runs, "number": shown.number}

    def do_switch(self, number: int) -> None:
        self._explorer = Explorer(self._log.numbered(number))
        self._show()

    def do_select(self, at: int) -> Any:
        self._log.selected = self._explorer.trace.selected = self._explorer.spans[at]
        return self._explorer.detail(at)

    def do_search(self, text: str) -> list[int]:
        return self._explorer.search(text)

    def do_export(self, suffix: str) -> str | None:
        return self._explorer.trace.to_html() if suffix == "html" else self._explorer.trace.to_json()

    def _show(self) -> None:
        self._log.selected = self._explorer.trace.selected
        self.outline = compact_json(self._explorer.outline())
        self.redraw.now()
