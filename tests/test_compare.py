import pandas as pd
import polars as pl
import pytest
from scripted_server import error

import sk_magics as sk

ROWS = {"input": ["a", "b", "c", "d"], "truth": ["a", "B ", "c", "x"]}


@pytest.fixture
def candidates(kernel, server):
    def answer(request):
        text = request["messages"][0]["content"]
        return text if request["model"] == "good" or text == "a" else error(400, "No") if text == "b" else "wrong"

    server.default = answer
    kernel.configure(prices=(1000, 1000))
    ask = kernel.function("{{$input}}")
    return {"good": ask.using(model="good"), "poor": ask.using(model="poor")}


@pytest.mark.parametrize("library", [pd, pl])
def test_scores_disagreements_and_frames(candidates, library):
    result = sk.compare(candidates, library.DataFrame(ROWS), expected="truth")
    good, poor = result.summary
    assert (good.score, round(good.low, 3), round(good.high, 3), good.cost) == (0.75, 0.301, 0.954, pytest.approx(0.06))
    assert (poor.score, poor.errors, result.disagreements) == (0.25, 1, [1, 2, 3])
    frame = result.to_frame()
    assert (type(frame), list(frame.columns)) == (library.DataFrame, ["input", "expected", "good", "poor", "agree"])
    assert list(result.summary_frame().loc["good"].index) == [
        "score",
        "low",
        "high",
        "errors",
        "tokens",
        "cost",
        "latency",
    ]
    assert repr(result).splitlines()[2].split() == ["good", "0.75", "0.30", "to", "0.95", "0", "60", "$0.06"]


def test_a_scoring_function_and_a_plot(candidates):
    result = sk.compare([candidates["good"]], ["a", "bb", "ccc", "dddd", "eeeee"], score=len)
    (summary,) = result.summary
    assert (summary.score, summary.high) == (3, pytest.approx(4.963, abs=0.02))
    figure = result.plot()
    assert figure.axes[0].patches[0].get_width() == 3
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_broken_scorer_loses_no_reply(server, candidates):
    del candidates["poor"]
    with pytest.raises(sk.ArgumentError, match=r"score must take \(output, expected\)"):
        sk.compare(candidates, ["a"], ["a"], score=lambda output: 1)
    with pytest.raises(ZeroDivisionError):
        sk.compare(candidates, ["a"], score=lambda output: 1 / 0)
    assert (sk.compare(candidates, ["a"]).outputs, len(server.requests)) == ({"good": ["a"]}, 1)


def test_recorded_latency_is_shown_and_replays_the_same(kernel, candidates):
    del candidates["poor"]
    shown = []
    for mode in ("auto", "replay"):
        kernel.record("compare.jsonl", mode)
        shown.append(repr(sk.compare(candidates, ["a", "a"])))
    assert shown[0] == shown[1]
    assert "latency" in shown[0]
