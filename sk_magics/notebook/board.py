"""Progress, notices and streamed text in a notebook, drawn so that the saved cell keeps none of it.

They share one output, which is opened empty, filled by updates and emptied again. nbval counts neither an empty
output nor an update, so a live run and a replay that reports nothing compare as equal.
"""

import contextlib
import contextvars
import uuid
from collections.abc import Callable, Iterator

from IPython.display import publish_display_data

from sk_magics.base.progress import Progress
from sk_magics.notebook.throttle import Throttled
from sk_magics.notebook.views import parts
from sk_magics.notebook.views.parts import Html, tag
from sk_magics.web.assets import source

_STREAMED_CHARACTERS = 6000
_MAX_LINES = 8

elsewhere: contextvars.ContextVar[Callable[[Progress], None] | None] = contextvars.ContextVar(
    "sk_magics.elsewhere", default=None
)
"""What draws progress instead. Work that a button starts has no cell to draw in."""


class Board:
    """Any thread may report to it. Reports that come too fast are drawn together, a moment later."""

    def __init__(self) -> None:
        self._redraw = Throttled(self._draw)
        self._works: dict[Progress, None] = {}
        self._notices: dict[str, None] = {}
        self._streamed: str | None = None
        self._display_id: str | None = None
        self._drawn = ""

    def report(self, work: Progress) -> None:
        if draw := elsewhere.get():
            return draw(work)
        with self._redraw.lock:
            if work.is_notice:
                self._notices[work.label] = None
            elif work.closed:
                self._works.pop(work, None)
            else:
                self._works[work] = None
            return self._draw_soon()

    @contextlib.contextmanager
    def streaming(self) -> Iterator[Callable[[str], None]]:
        def add(piece: str) -> None:
            with self._redraw.lock:
                if self._streamed is not None:
                    self._streamed = (self._streamed + piece)[-_STREAMED_CHARACTERS:]
                    self._draw_soon()

        self._streamed = ""
        add("")
        try:
            yield add
        finally:
            self._streamed = None
            self._redraw.now()

    def end_cell(self) -> None:
        """Empty the output. Notices move to a corner of the page, where they can still be read but are not saved."""
        with self._redraw.lock:
            if self._notices:
                self._publish(f"<div>{self._notices_html()}</div><script>{source('toast.js')}</script>")
            self._publish("")
            self._works, self._notices, self._display_id = {}, {}, None

    def _draw_soon(self) -> None:
        if self._display_id is None:  # the output must be opened while its cell still runs
            self._redraw.now()
        else:
            self._redraw.soon()

    def _draw(self) -> None:
        lines = [self._notices_html(), *map(_bar, list(self._works)[:_MAX_LINES])]
        if self._streamed is not None:
            lines.append(parts.prose(self._streamed) or parts.muted("…"))
        self._publish(parts.view(*lines) if any(lines) else "")

    def _notices_html(self) -> Html:
        style = f"margin:2px 0;padding:5px 10px;border-left:3px solid {parts.BLUE};background-color:{parts.WASH}"
        return parts.joined(tag("div", style, notice) for notice in list(self._notices)[-_MAX_LINES:])

    def _publish(self, html: str) -> None:
        if html == self._drawn:
            return
        if self._display_id is None:
            self._display_id = uuid.uuid4().hex
            publish_display_data({}, transient={"display_id": self._display_id})
        publish_display_data(
            {"text/html": html} if html else {}, transient={"display_id": self._display_id}, update=True
        )
        self._drawn = html


def _bar(work: Progress) -> Html:
    share = f' value="{work.done / work.total:.3f}"' if work.total else ""
    style = f"width:140px;margin-right:10px;vertical-align:middle;accent-color:{parts.BLUE}"
    bar = Html(f'<progress{share} style="{style}"></progress>')
    return tag("div", "padding:2px 0;font-size:13px;white-space:pre-wrap", bar, str(work))
