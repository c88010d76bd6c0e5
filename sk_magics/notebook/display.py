"""How things are shown. This is imported when the extension loads, so all that is heavy waits for its first use."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

import sk_magics as sk
from sk_magics.base import progress
from sk_magics.notebook import terminal, views

if TYPE_CHECKING:
    from sk_magics import Kernel, Plan, Run, Trace
    from sk_magics.functions.approval import Approver
    from sk_magics.notebook.board import Board
    from sk_magics.notebook.widgets.panel import Panel
    from sk_magics.notebook.widgets.stage import Stage

_RUN = "sk_magics.functions.run.Run"


def install(shell: InteractiveShell) -> None:
    """Teach the shell to show our objects and progress."""
    for name in views.VIEWS:
        _formatter(shell, "text/html").for_type(name, views.draw)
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
    if _stage.cache_info().currsize:
        _stage().clear()


def show(thing: "Plan | Trace") -> None:
    """Show a plan or a trace in its widget, as `%%skplan` and `%sktrace` do."""
    if isinstance(thing, sk.Plan):
        show_plan(thing)
    elif isinstance(thing, sk.Trace):
        show_trace(sk.get_kernel(), thing)
    else:
        raise sk.ArgumentError(f"show takes a plan or a trace, not a {type(thing).__name__}. A run has a .trace.")


def show_plan(plan: "Plan", run: Callable[[], object] | None = None, approve: "Approver | None" = None) -> None:
    """Show a plan, and its progress while `run` runs it. `approve` answers for the runs that buttons start."""
    with _showing(plan, lambda widgets: widgets.PlanPanel(plan, approve)):
        if run:
            run()


def show_trace(kernel: "Kernel", trace: "Trace") -> None:
    kernel.traces.selected = trace.selected
    with _showing(trace, lambda widgets: widgets.TracePanel(trace, kernel.traces)):
        pass


def show_skills(kernel: "Kernel", search: str) -> None:
    with _showing(kernel.functions.search(search), lambda widgets: widgets.SkillsPanel(kernel, search)):
        pass


def streaming() -> contextlib.AbstractContextManager[Callable[[str], None]]:
    """Show text as it arrives, for as long as the block runs."""
    return _board().streaming() if _is_notebook() else terminal.streaming()


@contextlib.contextmanager
def _showing(thing: object, panel: Callable[[Any], "Panel"]) -> Iterator[None]:
    """In a notebook, show a widget while the block runs. Everywhere, show the thing itself once it has ended."""
    if _is_notebook():
        from sk_magics.notebook import widgets

        with _stage().showing(panel(widgets), thing):
            yield
    else:
        try:
            yield
        finally:
            display(thing)


def _is_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def _formatter(shell: Any, mime_type: str) -> Any:
    return shell.display_formatter.formatters[mime_type]


@functools.cache
def _board() -> "Board":
    from sk_magics.notebook.board import Board

    return Board()


@functools.cache
def _stage() -> "Stage":
    from sk_magics.notebook.widgets.stage import Stage

    return Stage()


def _end_cell(result: object) -> None:
    if _stage.cache_info().currsize:
        _stage().end_cell()
    if _board.cache_info().currsize:
        _board().end_cell()


def _print_run(run: "Run", printer: Any, is_cycle: bool) -> None:
    printer.text(f"[{run.usage}]" if terminal.has_just_streamed(run.value) else terminal.printable(repr(run)))
