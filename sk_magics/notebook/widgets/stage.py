"""Putting widgets in cells, each above the static view that outlasts it, and closing those that are gone."""

import contextlib
import uuid
from collections.abc import Iterator

from IPython.display import publish_display_data

from sk_magics.base.cells import CellRun, running_cell
from sk_magics.notebook import views
from sk_magics.notebook.widgets.panel import Panel
from sk_magics.web.assets import source
from sk_magics.web.markup import encodable

MAX_OPEN = 40


class Stage:
    """Past `MAX_OPEN` widgets the oldest is closed, and its static view takes its place."""

    def __init__(self) -> None:
        self._open: dict[Panel, CellRun] = {}

    @contextlib.contextmanager
    def showing(self, panel: Panel, thing: object) -> Iterator[None]:
        """Show the widget while the block runs, and then the static view of what it shows.

        The two are separate outputs, since a reopened notebook prefers a dead widget to HTML in the same one.
        """
        transient = {"display_id": uuid.uuid4().hex}

        def publish_static(*, update: bool) -> None:
            html = f'<div class="sk-saved"><style>{source("saved.css")}</style>{views.draw(thing)}</div>'
            data = {"text/plain": encodable(repr(thing)), "text/html": html}
            publish_display_data(data, transient=transient, update=update)

        self._open[panel] = running_cell()
        self._close(list(self._open)[:-MAX_OPEN])
        data, metadata = panel._repr_mimebundle_() or ({}, {})
        publish_display_data({**data, "text/plain": ""}, metadata)
        try:
            yield
        finally:
            panel.redraw.now()
            publish_static(update=False)
            # Only buttons change the saved view. A later cell must not, or running the notebook would not give it.
            panel.on_change = lambda: publish_static(update=True)

    def end_cell(self) -> None:
        """Close what an earlier run of this cell showed, and bring the other widgets up to date."""
        cell = running_cell()
        self._close([panel for panel, run in self._open.items() if run is not cell and run.identity == cell.identity])
        for panel in self._open:
            panel.redraw.now()

    def clear(self) -> None:
        self._close(list(self._open))

    def _close(self, panels: list[Panel]) -> None:
        for panel in panels:
            del self._open[panel]
            panel.close()
