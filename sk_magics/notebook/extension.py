"""Loading and unloading. Both are quick, silent and repeatable."""

from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from sk_magics.base.cells import CellRun, enter_cell
from sk_magics.notebook import completion, display
from sk_magics.notebook.magics import ALL_MAGICS


def _note_cell(info: Any) -> None:
    enter_cell(CellRun(info.cell_id, info.raw_cell))


def load(shell: InteractiveShell) -> None:
    for magic in ALL_MAGICS:
        magic.register(shell)
    shell.events.register("pre_run_cell", _note_cell)
    # The cell that loads us has begun already, so its id comes from the front end's message.
    message = getattr(shell, "parent_header", None) or {}
    enter_cell(CellRun(message.get("metadata", {}).get("cellId"), message.get("content", {}).get("code", "")))
    display.install(shell)
    completion.install(shell)


def unload(shell: InteractiveShell) -> None:
    for magic in ALL_MAGICS:
        magic.unregister(shell)
    shell.events.unregister("pre_run_cell", _note_cell)
    enter_cell(CellRun())
    display.uninstall(shell)
    completion.uninstall(shell)
