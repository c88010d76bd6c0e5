"""Maps and comparisons over less usual rows, and maps that must not disturb each other."""

import dataclasses
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scripted_server import error

import sk_magics as sk


@dataclasses.dataclass
class Place:
    city: str


@pytest.mark.parametrize("other", [{"language": "de"}, {"language": "fr", "model": "small"}])
def test_a_finished_map_leaves_another_maps_journal(kernel, server, other):
    translate = kernel.function("{{$input}} {{$language}}")
    server.say("A", error(400, "No"), "C")
    with pytest.raises(sk.MapError):
        translate.map(list("abc"), 1, language="fr")
    translate.map(list("abc"), **other)
    assert translate.map(list("abc"), language="fr") == ["A", "echo: b fr", "C"]


def test_dates_and_gaps_in_other_forms(kernel):
    ask = kernel.function("{{$input}}")
    assert ask.map(np.array(["2020-01-01"], "datetime64[ns]")) == ["echo: 2020-01-01T00:00:00"]
    with pytest.warns(sk.SkWarning, match="missing input"):
        assert ask.map([Decimal("NaN")]) == [None]


def test_a_subclass_of_a_frame_and_records_in_arrow(kernel, server):
    class Frame(pd.DataFrame):
        pass

    server.default = lambda request: '{"city": "Oslo"}'
    place = kernel.function("{{$input}}", returns=Place)
    assert place.map(Frame({"input": ["a"]})).tolist() == [Place("Oslo")]
    assert place.map(pa.table({"input": ["a"]})).to_pylist() == [{"city": "Oslo"}]


def test_expected_values_go_by_label_and_truth_may_be_a_number(kernel):
    is_odd = kernel.add(lambda number: number % 2 == 1, name="is_odd")
    rows, truth = pd.DataFrame({"number": [1, 2]}, [5, 7]), pd.Series([0, 1], [7, 5])
    assert sk.compare(is_odd, rows, truth).summary[0].score == 1
    assert sk.compare([is_odd], pa.table({"number": [1], "truth": [1]}), "truth").summary[0].score == 1


@pytest.mark.parametrize("score", [None, float("nan")])
def test_a_score_must_be_a_number(kernel, score):
    with pytest.raises(sk.ArgumentError, match="must give a number"):
        sk.compare([kernel.function("{{$input}}")], ["a"], score=lambda output: score)
