"""`%%skplan` and `%sktrace`."""

from IPython.core.interactiveshell import InteractiveShell

import sk_magics as sk
from sk_magics.base.magic_line import LineParser, names_in
from sk_magics.base.progress import progress
from sk_magics.notebook import display
from sk_magics.notebook.magics.magic import evaluate, magic, variable_name, variables_in

_PLAN = LineParser("%%skplan")
_PLAN.add_argument("name", nargs="?", help="the variable to bind the plan to")
_PLAN.add_argument("--run", action="store_true", help="run the plan too")
_PLAN.add_argument("--skills", metavar="NAME", nargs="+", help="plan with these skills or functions only")
_PLAN.add_argument("--max-steps", type=int, default=25)
_PLAN.add_argument("--method", help="json for capable models, or guided for small ones")
_PLAN.add_argument("--approve", metavar="EXPR", help="a function that approves calls; without one the plan pauses")


@magic(_PLAN, "cell")
def skplan(shell: InteractiveShell, line: str, cell: str | None) -> None:
    """Plan for the goal in the cell, and show the plan. Each {{$name}} in the goal is one of your variables."""
    options, kernel, goal = _PLAN.read(line), sk.get_kernel(), cell or ""
    name = options.name and variable_name(options.name)
    approve = evaluate(shell, options.approve) or kernel.approve or "pause"
    inputs, skills = variables_in(shell, goal), names_in(options.skills)
    with progress("Planning…"):
        plan = kernel.plan(goal, skills=skills, method=options.method, max_steps=options.max_steps, inputs=inputs)
    if name:
        shell.user_ns[name] = plan
    display.show_plan(plan, (lambda: plan.run(options.max_steps, approve)) if options.run else None, approve)


_TRACE = LineParser("%sktrace")
_TRACE.add_argument(
    "number", metavar="N", nargs="?", type=int, default=-1, help="a run's number, or -2 for the last but one"
)


@magic(_TRACE, "line")
def sktrace(shell: InteractiveShell, line: str, cell: str | None) -> None:
    """Explore the last run, or an earlier one. Runs are numbered from 1."""
    number, kernel = _TRACE.read(line).number, sk.get_kernel()
    display.show_trace(kernel, kernel.traces.numbered(number))
