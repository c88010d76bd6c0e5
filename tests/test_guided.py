"""The guided planner, given scripted sketches. The tutorials and the manual replay real ones."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sk_magics as sk


class Tools:
    def shout(self, text: str) -> str:
        """Shout a text."""
        return text.upper()

    def cut(self, text: str, length: int) -> str:
        """Cut a text."""
        return text[:length]

    def swap(self, text: str, old: str, new: str) -> str:
        """Swap one word for another."""
        return text.replace(old, new)

    def measure(self, text: str) -> int:
        """Measure a text."""
        return len(text)

    def plus(self, a: float, b: float) -> float:
        """Add two numbers."""
        return a + b


@pytest.fixture
def planned(kernel, server):
    """The plan for a goal, when the model always gives this sketch."""
    kernel.add(Tools)

    def plan(goal, sketch):
        server.default = lambda request: sketch
        inputs = {name: value for name, value in {"note": "Tide tables", "memo": "Rope"}.items() if name in goal}
        return kernel.plan(goal, method="guided", inputs=inputs)

    return plan


@pytest.mark.parametrize(
    ("goal", "sketch", "result"),
    [
        ("Cut {{$note}} to 4 and shout it", "# cut to 4\na = cut(note, 4)\n# shout it\nb = shout(a)", "TIDE"),
        ("Cut {{$note}} to 4 and shout it", "# cut to 4\na = cut(note, 4)\n# shout it\nb = shout(note)", "TIDE"),
        ("Cut {{$note}} to 4", "# cut to 4\na = cut(note, 40)", "Tide"),
        ("Cut {{$note}} to 4", "```python\n# cut to 4\na = cut(4)\n```\nThat's all!", "Tide"),
        ("Swap Tide for Time in {{$note}}", '# swap\na = swap(note, "tide", "time")', "Time tables"),
        ("Shout this: cut it, then add 2", "# shout this\na = shout(text)", "CUT IT, THEN ADD 2"),
        ('Shout "all hands on deck"', "# shout\na = shout(text)", "ALL HANDS ON DECK"),
        (
            "Measure {{$note}}, measure {{$memo}}, and add the two",
            "# measure note\na = measure(note)\n# measure memo\nb = measure(memo)\n# add the two\nc = a + b",
            15,
        ),
    ],
)
def test_a_sketch_is_mended_from_the_goal(planned, goal, sketch, result):
    assert planned(goal, sketch).run().value == result


@pytest.mark.parametrize(
    ("goal", "sketch", "reason"),
    [
        ("Fax {{$note}}", "# fax\na = fax(note)", "No function can do this: 'fax'"),
        ("Shout {{$note}} and fax it", "# shout\na = shout(note)\n# fax it\nb = fax(a)", "'fax it'"),
        ("Divide 6 by 3", "# divide 6 by 3\na = 6 / 3", "No function can do this"),
        ("Shout {{$note}} and {{$memo}}", "# shout\na = shout(note)", "no use for 'memo'"),
        ("Shout {{$note}} 3 times", "# shout\na = shout(note)", "no use for '3'"),
        ("Shout {{$note}}", "I cannot help with that.", "No function can do this"),
    ],
)
def test_a_sketch_that_leaves_part_of_the_goal_undone_is_refused(planned, goal, sketch, reason):
    with pytest.raises(sk.PlanError, match=reason):
        planned(goal, sketch)


def test_the_model_gets_the_steps_in_order_and_no_contents(planned, server):
    planned("Shout {{$note}}, but cut it to 4 first", "# cut to 4\na = cut(note, 4)\n# shout it\nb = shout(a)")
    assert server.prompts[0].endswith("note: str\nTask: Cut `note` to 4, then shout it")
    assert "Tide" not in str(server.requests)


def test_a_sketch_is_never_run(planned):
    assert len(planned("Shout {{$note}}", "# shout\na = shout(note)\n# next\nopen('made', 'w')").steps) == 1
    assert not Path("made").exists()


ATOMS = st.sampled_from(["note", "memo", "a", "b", "4", "-4", "'Tide'", "True", "None", "[a, 4]", "x[1]", "{}"])
CALLS = st.recursive(
    ATOMS,
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["shout({})", "cut({}, {})", "swap({}, new={})", "measure()", "{} + {}", "({}).shout({})"]),
        inner,
        inner,
    ),
    max_leaves=4,
)
LINES = st.builds("{} = {}".format, st.sampled_from("ab"), CALLS) | st.sampled_from(["# shout", "# cut to 4", "#", "("])


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(LINES, min_size=1, max_size=5))
def test_any_sketch_gives_a_sound_plan_or_a_plan_error(planned, lines):
    with contextlib.suppress(sk.PlanError):
        assert planned("Cut {{$note}} to 4 and shout it", "\n".join(lines)).problems == []
