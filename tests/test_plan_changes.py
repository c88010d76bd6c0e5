"""Plans that are edited, saved, planned again or called, in ways that must not leave them wrong or stuck."""

import json

import pytest

import sk_magics as sk


def steps(*written, **more):
    return json.dumps({"steps": [dict(zip(("id", "function", "args"), each, strict=True)) for each in written], **more})


@pytest.fixture(autouse=True)
def _skills(kernel):
    kernel.import_core("text")
    kernel.import_core("math")


def test_redefining_what_a_prompt_calls_makes_its_step_stale(kernel):
    kernel.add(lambda: "old", name="inner")
    kernel.function("{{inner}}", name="outer")
    (plan := kernel.load_plan(steps(("a", "outer", {})))).run()
    kernel.add(lambda: "new", name="inner")
    assert plan.run().value == "echo: new"


def test_variables_in_a_models_literal_become_references(kernel, server):
    server.say(steps(("a", "text-trim", {"input": "Dear {{$name}}! "}), ("b", "text.uppercase", {"input": "{{$a}}"})))
    assert kernel.plan("Greet {{$name}}", name="Ann").run().value == "DEAR ANN!"


def test_replanning_knows_a_finished_step_by_any_spelling(kernel, server):
    ran = []
    kernel.add(lambda: ran.append(1) or 1, name="once")
    server.say(steps(("a", "main.once", {}), ("b", "math.divide", {"input": {"ref": "a"}, "amount": 0})))
    server.say(steps(("x", "main-once", {}), ("y", "math.add", {"input": {"ref": "x"}, "amount": 1})))
    with pytest.raises(sk.PlanError) as failure:
        kernel.plan("Work it out").run()
    assert (failure.value.plan.replan().run().value, ran) == (2, [1])


def test_a_long_number_survives_saving(kernel):
    saved = kernel.load_plan(steps(("a", "math.add", {"input": 2**70, "amount": 1}))).to_json()
    assert kernel.load_plan(saved).run().value == 2**70 + 1


def test_a_mistaken_edit_changes_nothing(kernel):
    plan = kernel.load_plan(steps(("a", "text.trim", {"input": " a "})))
    for mistake in (lambda: plan.edit("a", inpt="b"), lambda: plan[5], lambda: plan.run("b")):
        with pytest.raises(sk.SkError):
            mistake()
    assert plan.run().value == "a"


def test_removing_the_last_step_leaves_a_result(kernel):
    joined = {"input": {"ref": "a"}, "input2": {"ref": "b"}}
    plan = kernel.load_plan(steps(*((each, "trim", {"input": each}) for each in "ab"), ("c", "concat", joined)))
    plan.remove("c")
    assert plan.run().value == "b"


def test_a_plan_that_fails_as_a_function_keeps_its_results(kernel):
    plan = kernel.load_plan(
        steps(("a", "add", {"input": 1, "amount": 1}), ("b", "divide", {"input": {"ref": "a"}, "amount": 0}))
    )
    with pytest.raises(sk.PlanError) as failure:
        plan.as_function()()
    assert failure.value.results == {"a": 2}


@pytest.mark.parametrize(
    "text",
    [
        '<plan><function.text.trim input="a"><function.text.uppercase/></function.text.trim></plan>',
        '<plan><function.text.trim input="a"/></plan>' * 2,
        '{"steps": [{"id": "a", "function": "trim", "args": {"input": {"literal": %s}}}]}' % ("[" * 900 + "]" * 900),
    ],
    ids=["nested steps", "two plans", "a deep literal"],
)
def test_what_would_be_misread_is_refused(kernel, text):
    with pytest.raises(sk.PlanError, match=r"nested|several"):
        kernel.load_plan(text)
