"""Which notebook cell is running, so that re-running it can replace what it did."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class CellRun:
    """One execution of a cell. Outside a notebook, the whole process is one."""

    id: str | None = None
    source: str = ""

    @property
    def identity(self) -> str:
        """What two runs of one cell share: the front end's id if it gives one, and else the source."""
        return self.id or self.source


_running = CellRun()


def running_cell() -> CellRun:
    return _running


def enter_cell(run: CellRun) -> None:
    global _running
    _running = run
