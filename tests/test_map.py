import dataclasses
import itertools
import os
import signal
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scripted_server import Answer, call, calls, error

import sk_magics as sk


@dataclasses.dataclass
class Label:
    name: str
    rank: int


def journals():
    return list(Path("cache").glob("journals/**/*.jsonl"))


def prompt(request):
    return request["messages"][-1]["content"]


@pytest.fixture
def ask(kernel, server):
    server.default = lambda request: prompt(request).upper()
    return kernel.function("{{$input}}", name="ask")


def test_lists(kernel, ask):
    assert ask.map(["a", "b"]) == ask.map(iter("ab")) == ask.map(np.array(["a", "b"])) == ["A", "B"]
    assert ask.map([]) == []
    pair = kernel.function("{{$x}} {{$y}}")
    assert (
        pair.map([{"x": "a", "Y": "b", "other": 0}])
        == pair.map(["b"], x="a")
        == pair.map([{"x": "a", "y": "z"}], y="b")
        == ["A B"]
    )
    assert journals() == []


def test_pandas_keeps_its_index(kernel, ask):
    frame = pd.DataFrame({"X": ["a", "b", "c"], 5: [1, 2, 3]}, index=[7, 7, 2])
    pd.testing.assert_series_equal(
        kernel.function("{{$x}}{{$y}}", name="f").map(frame, y="!"), pd.Series(["A!", "B!", "C!"], [7, 7, 2], name="f")
    )
    pd.testing.assert_series_equal(ask.map(frame.X), pd.Series(["A", "B", "C"], [7, 7, 2], name="ask"))


def test_polars_gives_polars(kernel, ask):
    frame = pl.DataFrame({"input": ["a", "b"]})
    assert ask.map(frame).equals(pl.Series("ask", ["A", "B"]))
    assert kernel.add(lambda input: {"a": 1, "b": "two"}[input], name="mixed").map(frame["input"]).to_list() == [
        1,
        "two",
    ]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_record_can_be_spread_and_gaps_keep_their_types(kernel, server, library):
    server.default = '{"name": "n", "rank": 9007199254740993}'
    with pytest.warns(sk.SkWarning, match="1 of 2 rows had a missing input"):
        result = kernel.function("{{$input}}", returns=Label).map(library.Series(["a", None]), spread=True)
    assert (type(result), list(result.columns), result["rank"][0]) == (
        library.DataFrame,
        ["name", "rank"],
        9007199254740993,
    )


def test_missing_inputs_are_never_sent(server, ask):
    with pytest.warns(sk.SkWarning, match="5 of 6 rows had a missing input"):
        assert ask.map(["a", None, float("nan"), pd.NA, pd.NaT, np.float32("nan")]) == ["A", *[None] * 5]
    assert server.prompts == ["a"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (pd.DataFrame({"inptu": ["a"]}), {}, "no column has that name. Did you mean 'inptu'"),
        ([{"text": "a"}], {}, "no column has that name"),
        ("abc", {}, "not a str"),
        (["a"], {"colour": 1}, "no parameter 'colour'"),
        (["a"], {"errors": "skip"}, '"raise" or "null"'),
        (["a"], {"concurrency": 0}, "above 0"),
        (["a"], {"spread": True}, "needs a record"),
    ],
)
def test_mistakes_are_found_before_any_request(server, ask, rows, options, message):
    with pytest.raises(sk.SkError, match=message):
        ask.map(rows, **options)
    assert server.requests == []


def test_failed_rows_leave_the_rest_and_only_they_are_asked_again(server, ask, capsys):
    rows, working = pd.Series(["a", "b", "c"], index=[1, 1, 1]), server.default
    server.default = lambda request: error(400, "No b") if prompt(request) == "b" else working(request)
    with pytest.raises(sk.MapError, match=r"1 of 3 rows failed.\n  row 1: .*No b") as raised:
        ask.map(rows)
    assert (raised.value.results.fillna("gap").tolist(), list(raised.value.errors)) == (["A", "gap", "C"], [1])
    (journal,) = journals()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (journal, journal.parent)] == [0o600, 0o700]
    with pytest.warns(sk.SkWarning, match="1 of 3 rows failed"):
        assert ask.map(list(rows), errors="null") == ["A", None, "C"]
    assert ask.map(["z"]) == ["Z"]  # another map of the function leaves this one's replies alone
    server.default = working
    assert ask.map(rows[::-1]).tolist() == ["C", "B", "A"]
    assert (server.prompts[3:], journals()) == (["b", "z", "b"], [])
    assert "resumed" in capsys.readouterr().err


def test_a_changed_prompt_model_or_setting_reuses_nothing(kernel, server, ask):
    server.say("paid", error(400, "No"))
    with pytest.raises(sk.MapError):
        ask.map(["a", "b"], concurrency=1)
    assert [
        each.map(["a"])
        for each in (ask.using(seed=1), ask.using(model="m"), kernel.function("{{$input}} ", name="ask"))
    ] == [["A"], ["A"], ["A "]]
    kernel.configure(temperature=1)
    assert ask.map(["a"]) == ["A"]


def test_native_results_are_not_journalled_and_unusable_replies_are_asked_again(kernel, server):
    kernel.function("{{$input}}", name="number", returns=int)
    plan = '<plan><function.main.number input="$x"/><function.main.scale/></plan>'
    kernel.add(lambda n: n * 10, name="scale")
    server.default = lambda request: "1" if prompt(request) == "good" else "nonsense"
    with pytest.raises(sk.MapError):
        kernel.load_plan(plan, x="").map(["good", "bad"])
    kernel.add(lambda n: n * 100, name="scale")
    server.default = "2"
    assert kernel.load_plan(plan, x="").map(["good", "bad"]) == [100, 200]


def test_equal_rows_are_asked_once_at_temperature_zero_only(server, ask):
    numbers = itertools.count()
    server.default = lambda request: str(next(numbers))
    cold = ask.map(["a", "b"] * 100, temperature=0)
    assert (cold, len(server.requests)) == (cold[:2] * 100, 2)
    assert len(set(ask.map(["a"] * 20))) == 20


def test_equal_rows_share_a_tool_loop_too(kernel, server):
    kernel.add(lambda: "seen", name="look")
    server.default = lambda request: calls(call("main-look")) if len(request["messages"]) == 1 else prompt(request)
    assert kernel.function("{{$input}}", tools=["look"], temperature=0).map(["a"] * 3) == ["seen"] * 3
    assert len(server.requests) == 2


def test_native_rows_run_in_order_unless_parallel(kernel):
    seen, together = [], threading.Barrier(10, timeout=10)
    kernel.add(seen.append, name="note").map(range(200))
    assert seen == list(range(200))
    assert sorted(kernel.add(lambda row: together.wait(), name="meet", parallel=True).map(range(10))) == list(range(10))


@pytest.mark.parametrize("reply", [error(401, "Bad key"), error(429, "No credit", type="insufficient_quota")])
def test_a_bad_key_or_an_empty_balance_stops_everything(server, ask, reply):
    server.say("A", "B")
    server.default = reply
    with pytest.raises(sk.MapError, match="stopped after 2 of 500 rows") as raised:
        ask.map(range(500), concurrency=1, errors="null")
    assert (raised.value.results[:3], len(server.requests)) == (["A", "B", None], 3)


def test_a_dead_server_does_not_take_every_row_through_its_retries(kernel, server, ask):
    kernel.configure(max_retries=0)
    server.close()
    with pytest.raises(sk.MapError, match="stopped after 0 of 100,000 rows"):
        ask.map(range(100_000))


def test_workers_find_a_limit_on_requests_in_flight(server, ask):
    slots = threading.Semaphore(5)

    def limited(request):
        if not slots.acquire(blocking=False):
            return error(429, "Five at a time", {"retry-after-ms": "50"})
        time.sleep(0.005)
        slots.release()
        return "ok"

    server.default = limited
    assert ask.map(range(1000)) == ["ok"] * 1000
    assert len(server.requests) < 1500


def test_caps_on_concurrency_and_rate(server, ask):
    alone = threading.Lock()

    def exclusive(request):
        assert alone.acquire(blocking=False)
        time.sleep(0.002)
        alone.release()
        return "ok"

    server.default = exclusive
    ask.map(range(20), concurrency=1)
    assert len(server.requests) == 20
    for cap in ({"requests_per_minute": 600}, {"tokens_per_minute": 9000}):
        started = time.monotonic()
        ask.map(range(4), **cap)
        assert time.monotonic() - started >= 0.2


def test_an_interrupt_keeps_the_finished_rows(kernel, server, ask):
    def interrupt(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.3)
        return "late"

    server.say(*["paid"] * 60, interrupt)
    with pytest.raises(KeyboardInterrupt):
        ask.map(range(100), concurrency=1)
    assert kernel.partial_results == ["paid"] * 60 + [None] * 40
    assert (ask.map(range(100))[59:61], len(server.requests)) == (["paid", "60"], 101)


def test_a_killed_process_loses_nothing(server, ask):
    code = (
        f"import sk_magics as sk; kernel = sk.Kernel('test-model', '{server.url}'); "
        "kernel.function('{{$input}}', name='ask').map(['same'] * 50, concurrency=1)"
    )
    server.say(*map(str, range(30)), lambda request: os.kill(child.pid, signal.SIGKILL) or "lost")
    child = subprocess.Popen([sys.executable, "-c", code])
    child.wait()
    assert ask.map(["same"] * 50) == [*map(str, range(30)), *["SAME"] * 20]


def test_a_huge_map_keeps_a_bounded_trace_with_its_failures(kernel):
    with pytest.raises(sk.MapError):
        kernel.add(lambda n: 1 / (n - 20_499), name="invert").map(range(20_500))
    trace = kernel.traces[-1]
    assert (len(trace.spans), trace.left_out, trace.spans[-1].inputs) == (20_001, 500, {"n": 20_499})


def test_an_estimate_sends_nothing(kernel, server):
    kernel.configure(prices=(1, 2))
    kernel.function("{{$input}}", name="first", max_tokens=50, temperature=0)
    estimate = kernel.function("{{first}}", max_tokens=10).estimate(["x" * 400, "y" * 400, None])
    assert (estimate.requests, estimate.input_tokens, estimate.output_tokens) == (4, 2 * (104 + 54), 120)
    assert (estimate.cost, server.requests) == (pytest.approx(556 / 1e6), [])
    assert kernel["first"].estimate(["a", "a", "b"]).requests == 2


@pytest.mark.parametrize("limit", [{"token_limit": 100}, {"dollar_limit": 0.0001, "prices": (1, 1)}])
def test_a_spending_limit_stops_cleanly_and_the_map_resumes(kernel, server, ask, limit):
    kernel.configure(**limit)
    with pytest.raises(sk.MapError, match=r"stopped after 7 of 50 rows: The limit of .* is reached"):
        ask.map(range(50))
    with pytest.raises(sk.LimitError):
        kernel.chat().send("Hi")
    kernel.configure(token_limit=None, dollar_limit=None)
    ask.map(range(50))
    assert len(server.requests) == kernel.usage.requests == 50


def test_a_limit_that_cannot_be_measured_is_an_error(kernel, server, ask):
    kernel.configure(dollar_limit=1)
    with pytest.raises(sk.LimitError, match="price of test-model is unknown"):
        ask("a")
    kernel.configure(dollar_limit=None, token_limit=1000)
    server.default = Answer("ok", usage=None)
    with pytest.raises(sk.MapError, match="does not report its usage"):
        ask.map(range(50))
    assert len(server.requests) == 1
