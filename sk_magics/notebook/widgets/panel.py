"""What the widgets share: state that goes to the front end, and actions that come back from it."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from sk_magics.base.errors import explained
from sk_magics.base.progress import Progress
from sk_magics.base.text import clip
from sk_magics.notebook import board
from sk_magics.notebook.throttle import Throttled
from sk_magics.web.markup import compact_json, encodable


class Panel(anywidget.AnyWidget):
    """The front end draws `state`, and calls the methods whose names start with `do_`.

    What it needs at first is in the state, since no call is answered while a cell runs.
    """

    state = traitlets.Unicode("null").tag(sync=True)  # as JSON text, which ipywidgets need not walk through
    activity = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        self.redraw = Throttled(self._send_state)
        self.on_change: Callable[[], None] = lambda: None
        super().__init__(state=compact_json(self.current_state()))
        self.on_msg(self._answer)

    def current_state(self) -> Any:
        raise NotImplementedError

    def close(self) -> None:
        if self.comm is not None:
            self.on_msg(self._answer, remove=True)
            self.layout.close()  # a widget in its own right, which would stay behind
        super().close()

    def _send_state(self) -> None:
        self.state = compact_json(self.current_state())

    def _answer(self, widget: object, request: dict[str, Any], buffers: object) -> None:
        token = board.elsewhere.set(self._show_progress)
        try:
            reply = {"value": getattr(self, f"do_{request['action']}")(*request["arguments"])}
        except Exception as error:  # a callback's traceback would reach no cell
            reply = {"error": clip(explained(error), 4000)}
        except KeyboardInterrupt:
            reply = {"error": "Interrupted."}
        finally:
            board.elsewhere.reset(token)
        self.send({"id": request["id"], "reply": compact_json(reply)})

    def _show_progress(self, work: Progress) -> None:
        self.activity = "" if work.closed and not work.is_notice else encodable(str(work))
