"""A plan as a list of steps, each with its arguments and what came of it."""

from sk_magics.base.errors import explained
from sk_magics.base.text import clip, count
from sk_magics.notebook.views import parts
from sk_magics.notebook.views.parts import Html, block, code, coloured, joined, muted, row, tag, value_text
from sk_magics.planning import arguments
from sk_magics.planning.plan import Plan
from sk_magics.planning.step import Step

_MAX_STEPS = 40
_MAX_ARGUMENTS = 12
_STATES = {
    "pending": ("○", parts.GREY, ""),
    "running": ("◐", parts.BLUE, "running"),
    "done": ("✓", parts.GREEN, ""),
    "failed": ("✗", parts.RED, "failed"),
    "stale": ("↻", parts.AMBER, "out of date"),
    "paused": ("‖", parts.AMBER, "waits for approval"),
}


def plan_html(plan: Plan) -> str:
    steps = plan.steps
    rows = [_step(plan, step) for step in steps[:_MAX_STEPS]]
    rows.append(parts.more(len(steps) - _MAX_STEPS, "step"))
    rows += [row(coloured(parts.RED, "Problem: ", clip(str(each), 500))) for each in plan.problems]
    if plan.is_complete:
        rows.append(row(tag("b", "", "Result"), block(value_text(plan.result, 4000))))
    return parts.card("Plan", clip(plan.goal, 500), standing(plan), *rows)


def standing(plan: Plan) -> str:
    """How far a plan has got, in a few words."""
    done, steps = len(plan.results), count(len(plan.steps), "step")
    return f"{done:,} of {steps} done" if done else steps


def _step(plan: Plan, step: Step) -> Html:
    mark, colour, state = _STATES[step.state]
    if step.state == "pending" and (function := plan.function_of(step)) and function.confirm:
        colour, state = parts.AMBER, "needs approval"
    given = [_argument(name, value) for name, value in list(step.args.items())[:_MAX_ARGUMENTS]]
    given += [Html("…")] if len(step.args) > _MAX_ARGUMENTS else []
    name = tag("b", "", clip(step.function, 200))
    call = code(coloured(parts.BLUE, clip(step.id, 200)), " = ", name, "(", Html(", ".join(given)), ")")
    if step.error:
        outcome = block(coloured(parts.RED, clip(explained(step.error), 1000)))
    else:
        outcome = block(muted(value_text(step.value, 300))) if step.state == "done" else Html()
    return row(
        parts.aside(coloured(colour, state)) if state else "",
        tag("b", f"float:left;color:{colour}", mark),
        tag("div", "margin-left:22px", call, outcome),
    )


def _argument(name: str, value: object) -> Html:
    shown = clip(arguments.shown(value), 200)
    return joined(
        [muted(clip(name, 100), "="), coloured(parts.BLUE, shown) if any(arguments.references(value)) else shown]
    )
