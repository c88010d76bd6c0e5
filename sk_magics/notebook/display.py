"""How the magics show things."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

if TYPE_CHECKING:
    from sk_magics import Kernel, Plan, Trace


def install(shell: InteractiveShell) -> None:
    """Teach the shell to show our objects and progress."""


def uninstall(shell: InteractiveShell) -> None:
    """Undo `install`."""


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


@contextlib.contextmanager
def streaming() -> Iterator[Callable[[str], None]]:
    """Show text as it arrives, for as long as the block runs."""
    yield lambda piece: None
