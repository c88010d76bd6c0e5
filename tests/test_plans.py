import asyncio
import datetime
import json
import threading

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sk_magics as sk


def ref(name):
    return {"ref": name}


def written(*steps, result=None):
    """A plan's JSON from (id, function, args) triples."""
    steps = [{"id": id_, "function": function, "args": args} for id_, function, args in steps]
    return json.dumps({"version": 1, "goal": "A goal", "result": result or steps[-1]["id"], "steps": steps})


DIAMOND = written(
    ("a", "math.add", {"x": ref("n"), "y": 1}),
    ("b", "math.add", {"x": 10, "y": 10}),
    ("c", "math.divide", {"x": ref("b"), "y": ref("a")}),
    ("d", "math.add", {"x": ref("c"), "y": 0.5}),
)


@pytest.fixture
def ran(kernel):
    ran = []

    class Math:
        def add(self, x: float, y: float) -> float:
            """Add two numbers."""
            ran.append(f"{x:g}+{y:g}")
            return x + y

        def divide(self, x: float, y: float) -> float:
            ran.append(f"{x:g}/{y:g}")
            return x / y

    kernel.add(Math, skill="math")
    return ran


def states(plan):
    return [step.state for step in plan.steps]


def test_planning_runs_nothing_and_shows_the_model_no_contents(kernel, server, ran):
    server.say(f"Here you are:\n```json\n{DIAMOND}\n```\nGood luck!")
    frame = pd.DataFrame({"salary": ["marker"]})
    plan = kernel.plan("Work on {{ $N }} and {{$table}}", n=3, table=frame, secret="marker")
    assert (ran, states(plan)) == ([], ["pending"] * 4)
    assert "table: DataFrame with columns salary" in server.prompts[0]
    assert "marker" not in json.dumps(server.requests)
    run = plan.run()
    assert (run.value, run.stop_reason, plan.is_complete, plan.is_successful) == (5.5, "answer", True, True)
    assert [span.details["step"] for span in run.trace.root.children] == list("abcd")


def test_a_faulty_plan_gets_a_bounded_repair(kernel, server, ran):
    kernel.add(lambda: 0, name="hidden", skill="other")
    faulty = written(("a", "math.add", {"x": 1, "y": 2}), ("b", "other.hidden", {}))
    server.say(faulty, written(("a", "math-add", {"x": "{{$n}}", "y": 2})))
    assert kernel.plan("Add", skills=["math"], n=1).run().value == 3
    assert "Step b: There is no function 'other.hidden'" in server.prompts[1]
    server.default = DIAMOND[:90]
    with pytest.raises(sk.PlanError, match="not whole JSON") as raised:
        kernel.plan("Add", n=1)
    assert (raised.value.raw, len(server.requests)) == (DIAMOND[:90], 5)


def test_an_impossible_goal_gives_the_reason(kernel, server, ran):
    server.say('{"steps": [], "result": "", "reason": "Nothing books flights."}')
    with pytest.raises(sk.PlanError, match="Nothing books flights"):
        kernel.plan("Book a flight")
    with pytest.raises(sk.ArgumentError, match="Did you mean 'text'"):
        kernel.plan("Shorten {{$txet}}", text="a")


def test_hundreds_of_functions_are_shortlisted(kernel, server, ran):
    kernel.add(type("Filler", (), {f"chore_{n}": lambda self: 0 for n in range(300)}))
    server.say(written(("a", "math.add", {"x": 1, "y": 2})))
    kernel.plan("Add two numbers, then divide")
    shortlist = kernel.traces[-1].root.details["shortlist"]
    assert (len(shortlist), shortlist[:2]) == (64, ["math.add", "math.divide"])
    assert server.requests[-1]["messages"][0]["content"].count("\n- ") == 64


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (written(("a", "math.ad", {})), "Did you mean 'math.add'"),
        (written(("a", "math.add", {"x": 1})), "missing a value for 'y'"),
        (written(("a", "math.add", {"x": 1, "y": 1, "z": 1})), "no parameter 'z'"),
        (written(("a", "math.add", {"x": 1, "y": "two"})), "'two' is not a valid float"),
        (written(("a", "math.add", {"x": 1, "y": ref("word")})), "'five' is not a valid float"),
        (written(("a", "math.add", {"x": 1, "y": ref("words")})), "no input or step 'words'. Did you mean 'word'"),
        (written(("a", "math.add", {"x": 1, "y": ref("b")}), ("b", "math.add", {"x": 1, "y": ref("a")})), "cycle"),
        (written(("word", "math.add", {"x": 1, "y": 1})), "already has this name"),
        (written(("a", "math.add", {"x": 1, "y": 1}), result="z"), "no such step"),
        (DIAMOND.replace('"version": 1', '"version": 2'), "Upgrade"),
        (written(("a", "math.add", {"x": json.loads("[" * 50 + "]" * 50)})), "nested more than 32"),
        ("[" * 100_000, "not valid JSON"),
        (" " * 10_000_001, "10,000,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_plan_is_checked_before_anything_runs(kernel, ran, text, message):
    with pytest.raises(sk.PlanError, match=message):
        kernel.load_plan(text, word="five")


def test_max_steps_is_checked_first(kernel, ran):
    with pytest.raises(sk.PlanError, match="4 steps, and max_steps is 3"):
        kernel.load_plan(DIAMOND, n=1).run(max_steps=3)
    assert ran == []


def test_a_long_chain_listed_backwards(kernel, ran):
    chain = [(f"s{n}", "math.add", {"x": ref(f"s{n - 1}") if n else 0, "y": 1}) for n in range(2000)]
    assert kernel.load_plan(written(*reversed(chain), result="s1999")).run(max_steps=2000).value == 2000


def test_stepping(kernel, ran):
    plan = kernel.load_plan(DIAMOND, n=3)
    assert (plan.step().id, plan.result, plan.is_complete, ran) == ("a", 4, False, ["3+1"])
    assert repr(plan).splitlines()[1:3] == ["  a = math.add(x=$n, y=1) → 4.0", "  b = math.add(x=10, y=10)"]
    assert (plan.run().value, plan.step(), len(ran)) == (5.5, None, 4)


def test_a_failure_carries_everything_and_running_again_resumes(kernel, ran):
    plan = kernel.load_plan(DIAMOND, n=-1)
    with pytest.raises(sk.PlanError, match=r"Step c \(math.divide\) failed: ZeroDivisionError") as raised:
        plan.run()
    error = raised.value
    assert (error.plan, error.step.id, error.results, type(error.cause)) == (
        plan,
        "c",
        {"a": 0, "b": 20},
        ZeroDivisionError,
    )
    assert (states(plan), plan.is_successful) == (["done", "done", "failed", "pending"], False)
    first, *_, failed = kernel.traces[-1].root.children
    assert (first.output, "return x / y" in failed.traceback) == (0, True)
    plan.edit("c", y=5)
    assert (plan.run().value, ran) == (4.5, ["-1+1", "10+10", "20/0", "20/5", "4+0.5"])


def test_an_interrupt_repeats_no_finished_step(kernel, ran):
    outcomes = iter([KeyboardInterrupt, None])

    @kernel.add(skill="math")
    def divide(x, y):
        if outcome := next(outcomes):
            raise outcome
        return x / y

    plan = kernel.load_plan(DIAMOND, n=3)
    with pytest.raises(KeyboardInterrupt):
        plan.run()
    assert states(plan) == ["done", "done", "pending", "pending"]
    assert (plan.run().value, len(ran)) == (5.5, 3)


def test_replanning_starts_from_what_has_finished(kernel, server, ran):
    plan = kernel.load_plan(DIAMOND, n=-1)
    with pytest.raises(sk.PlanError):
        plan.run()
    server.say(written(("x", "math.add", {"x": 10, "y": 10}), ("a", "math.add", {"x": ref("x"), "y": ref("b")})))
    again = plan.replan()
    assert "ZeroDivisionError" in server.prompts[0]
    assert (states(again), again.run().value, ran[3:]) == (["done", "done", "pending"], 40, ["20+20"])


def test_only_what_depends_on_a_change_goes_stale(kernel, ran):
    plan = kernel.load_plan(DIAMOND, n=3)
    plan.run()
    plan.steps[1].args["y"] = 30
    assert states(plan) == ["done", "stale", "stale", "stale"]
    assert (plan.run().value, ran[4:]) == (10.5, ["10+30", "40/4", "10+0.5"])
    kernel.add(lambda x, y: x // y - 1, name="divide", skill="math")
    assert (states(plan), plan.run().value) == (["done", "done", "stale", "stale"], 9.5)
    plan.edit("c", "add")
    plan.add("e", "add", x=ref("d"), y=100)
    assert plan.run().value == 144.5
    plan.remove("d")
    assert (states(plan), plan.run().value) == (["done", "done", "done", "stale"], 144)
    plan.remove("b")
    assert str(plan.problems[0]) == "Step c: there is no input or step 'b'."
    with pytest.raises(sk.PlanError, match="cannot run"):
        plan.run()


def test_model_steps_overlap_and_side_effects_keep_their_order(kernel, server):
    together, order = threading.Barrier(8, timeout=10), []
    server.default = lambda request: f"met {together.wait()}"
    kernel.function("{{$input}}", name="ask")
    kernel.add(lambda name, after=None: order.append(name), name="note")
    asks = [(f"q{n}", "ask", {"input": n}) for n in range(8)]
    notes = [
        ("slow", "note", {"name": "slow", "after": [ref(each[0]) for each in asks]}),
        ("quick", "note", {"name": "quick"}),
    ]
    asyncio.run(kernel.load_plan(written(*asks, *notes)).arun())
    assert order == ["slow", "quick"]


def test_values_pass_as_objects(kernel):
    kernel.add(lambda value: value, name="same")
    frame = pd.DataFrame({"a": [1]})
    plan = kernel.load_plan(
        written(("a", "same", {"value": ref("frame")}), ("b", "same", {"value": ref("a")})), frame=frame
    )
    assert plan.run().value is frame


def test_reuse_needs_no_planning(kernel, server, ran):
    plan = kernel.load_plan(DIAMOND, n=3)
    assert json.loads(plan.to_json()) == json.loads(DIAMOND)
    assert (plan.run().value, plan.run(n=9).value, plan.map([0, 1])) == (5.5, 2.5, [20.5, 10.5])
    function = kernel.add(plan, name="formula", skill="mine")
    assert (function(19), function.tool["function"]["parameters"]["properties"], server.requests) == (
        1.5,
        {"n": {"type": "number"}},
        [],
    )


def test_literals_that_json_cannot_hold(kernel):
    def year(day: datetime.date, extra=None):
        return day.year

    kernel.add(year)
    plan = kernel.load_plan(written(("a", "year", {"day": "2020-01-01"})))
    plan.edit("a", day=datetime.date(1999, 1, 1))
    assert kernel.load_plan(plan.to_json()).run().value == 1999
    plan.edit("a", extra=datetime.date.min)
    with pytest.raises(sk.PlanError, match="Make it an input"):
        plan.to_json()


def test_python_code_reads_well(kernel, ran):
    assert kernel.load_plan(written(("a", "add", {"x": ref("n"), "y": 1})), n=1).to_python() == (
        "import sk_magics as sk\n\nkernel = sk.get_kernel()\n\n\n"
        "def run_plan(n):\n    # A goal\n    a = kernel['math.add'](x=n, y=1)\n    return a\n\n\nresult = run_plan(n)\n"
    )


TEXT = st.text(st.characters(codec="utf-8"), max_size=8) | st.sampled_from(
    ["kernel", "class", "'''", "\nraise", "ref", "join", "literal", "ﬁ", "fi"]
)
JSON = st.recursive(
    st.none() | st.integers(-9, 9) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=6,
)


@given(ids=st.lists(TEXT.filter(bool), min_size=2, max_size=2, unique=True), goal=TEXT, value=JSON)
def test_json_and_python_give_the_same_result_whatever_the_text(ids, goal, value):
    kernel = sk.Kernel()
    kernel.add(lambda value: value, name="same")
    document = json.loads(
        written((ids[0], "same", {"value": {"literal": value}}), (ids[1], "same", {"value": [ref(ids[0])]}))
    )
    plan = kernel.load_plan(json.dumps({**document, "goal": goal}))
    exec(plan.to_python(), namespace := {"kernel": kernel})
    assert plan.run().value == namespace["result"] == kernel.load_plan(plan.to_json()).run().value == [value]


XML = st.lists(
    st.sampled_from(
        ["<plan>", "</plan>", "<function.same ", 'input="$x" ', 'value="a" ', "/>", "<goal>", "</goal>", "&", "<if/>"]
    )
).map("".join)
STEPS = st.lists(
    st.fixed_dictionaries(
        {"id": JSON, "function": st.just("same") | JSON, "args": st.fixed_dictionaries({"value": JSON}) | JSON}
    ),
    max_size=2,
)


@given(
    XML
    | JSON.map(json.dumps)
    | st.fixed_dictionaries({"steps": STEPS}, optional={"result": JSON, "goal": JSON}).map(json.dumps)
)
def test_any_text_loads_or_raises_a_plan_error(text):
    kernel = sk.Kernel()
    kernel.add(lambda value: value, name="same")
    try:
        plan = kernel.load_plan(text, x=1)
    except sk.PlanError:
        return
    assert plan.run().stop_reason == "answer"


@pytest.fixture
def words(kernel):
    kernel.add(lambda text: text.upper(), name="Shout", skill="WordSkill")
    kernel.add(lambda input, mark: input + mark, name="EndAsync", skill="WordSkill")


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        ('Sure!\n<plan><function.WordSkill.Shout/><function.WordSkill.End mark="!"/></plan> Done.', "TEA!"),
        (
            '\ufeff<goal>hi</goal>\r\n<plan><!-- one --><function.WordSkill.Shout input="$INPUT,$input"/></plan>',
            "TEATEA",
        ),
        (
            '<plan><function.WordSkill.Shout input="a" setContextVariable="$LOUD" appendToResult="RESULT__A"/>'
            '<function.WordSkill.End input="$loud &amp; $INPUT, $5" mark="$LOUD" appendToResult="RESULT__B"/></plan>',
            "A\nA & tea, $5A",
        ),
    ],
)
def test_semantic_kernels_plan_xml(kernel, words, xml, expected):
    plan = kernel.load_plan(xml, input="tea")
    exec(plan.to_python(), namespace := {"input": "tea"})
    assert (
        plan.run().value == namespace["result"] == kernel.load_plan(plan.to_json(), input="tea").run().value == expected
    )


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<plan><if condition="x"><function.WordSkill.Shout/></if></plan>', "Conditions and loops are not supported"),
        ("<plan><function.WordSkill.Whisper/></plan>", "no function 'WordSkill.Whisper'"),
        ('<plan><function.WordSkill.Shout input="$NOBODY"/></plan>', "no input or step 'NOBODY'"),
        ("<plan><function.WordSkill.Shout/>", "not well-formed"),
        ('<!DOCTYPE p [<!ENTITY e "x">]><plan><function.WordSkill.Shout input="&e;"/></plan>', "undefined entity"),
        ("<plan></plan>", "from 1 to"),
    ],
)
def test_plan_xml_that_is_refused(kernel, words, xml, message):
    with pytest.raises(sk.PlanError, match=message):
        kernel.load_plan(xml)
