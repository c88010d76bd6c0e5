"""How things are shown. This is imported when the extension loads, so all that is heavy waits for its first use."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

from sk_magics.base import progress
from sk_magics.notebook import terminal, views

if TYPE_CHECKING:
    from sk_magics import Kernel, Plan, Run, Trace
    from sk_magics.notebook.board import Board

_RUN = "sk_magics.functions.run.Run"


def install(shell: InteractiveShell) -> None:
    """Teach the shell to show our objects and progress."""
    for name, view in views.VIEWS.items():
        _formatter(shell, "text/html").for_type(name, functools.partial(views.draw, view))
    if _is_notebook():
        progress.show_on(lambda work: _board().report(work))
    else:
        _formatter(shell, "text/plain").for_type(_RUN, _print_run)
    shell.events.register("post_run_cell", _end_cell)


def uninstall(shell: InteractiveShell) -> None:
    """Undo `install`."""
    for name in views.VIEWS:
        _formatter(shell, "text/html").pop(name, None)
    _formatter(shell, "text/plain").pop(_RUN, None)
    progress.show_on(progress.draw_in_terminal)
    shell.events.unregister("post_run_cell", _end_cell)


def show_plan(plan: "Plan", run: Callable[[], object] | None = None) -> None:
    """Show a plan, and its progress while `run` runs it."""
    try:
        if run:
            run()
    finally:
        display(plan)


def show_trace(kernel: "Kernel", trace: "Trace") -> None:
    display(trace)


def show_skills(kernel: "Kernel", search: str) -> None:
    display(kernel.functions)


def streaming() -> AbstractContextManager[Callable[[str], None]]:
    """Show text as it arrives, for as long as the block runs."""
    return _board().streaming() if _is_notebook() else terminal.streaming()


def _is_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def _formatter(shell: Any, mime_type: str) -> Any:
    return shell.display_formatter.formatters[mime_type]


@functools.cache
def _board() -> "Board":
    from sk_magics.notebook.board import Board

    return Board()


def _end_cell(result: object) -> None:
    if _board.cache_info().currsize:
        _board().end_cell()


def _print_run(run: "Run", printer: Any, is_cycle: bool) -> None:
    printer.text(f"[{run.usage}]" if terminal.has_just_streamed(run.value) else terminal.printable(repr(run)))
