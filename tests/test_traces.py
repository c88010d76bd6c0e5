import json
from pathlib import Path

import pytest
from scripted_server import Answer, call, calls, error

import sk_magics as sk


@pytest.fixture
def trace(kernel, server):
    """A chat in which one call works and one fails."""

    @kernel.add
    def invert(number: float) -> float:
        return 1 / number

    server.say(error(500, "Busy", {"retry-after-ms": "1"}), calls(call("main-invert", {"number": 4})))
    server.say(calls(call("main-invert", {"number": 0})), "A quarter </script>")
    return kernel.chat(tools=["invert"]).send("Invert four, then nothing.").trace


def test_a_trace_nests_and_rolls_usage_up(trace):
    assert [span.kind for span in trace.spans] == ["chat", "model", "native", "model", "native", "model"]
    assert (trace.usage.requests, trace.usage.total_tokens) == (3, 45)
    assert len(trace.spans[1].details["retries"]) == 1


def test_it_opens_on_the_first_error_with_the_users_traceback(trace):
    assert trace.selected is trace.first_error is trace.spans[4]
    assert "return 1 / number" in trace.selected.traceback
    assert "sk_magics/" not in trace.selected.traceback


def test_search_ignores_case_and_reads_inputs_and_errors(trace):
    assert trace.search("a QUARTER") == [trace.root, trace.spans[5]]
    assert trace.search("zerodivision") == trace.spans[4:]
    assert trace.search("not anywhere") == []


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + json.dumps(json.loads(text), indent=1)])
def test_json_reads_back_whole(trace, saved):
    Path("trace.json").write_text(saved(trace.to_json()), encoding="utf-8", newline="\r\n")
    loaded = sk.Trace.load("trace.json")
    assert json.loads(loaded.to_json()) == json.loads(trace.to_json())
    assert repr(loaded) == repr(trace)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "Upgrade sk_magics"),
        ({"format": "other"}, "not an sk_magics trace"),
        ({"shared": []}, "refers to a span or a message"),
        ({"spans": [{}]}, "damaged at spans.0"),
        ({"spans": []}, "damaged"),
    ],
)
def test_damaged_json_is_refused(trace, change, message):
    with pytest.raises(sk.SkError, match=message):
        sk.Trace.from_json(json.dumps(json.loads(trace.to_json()) | change))


def test_a_frames_columns_can_be_summed(trace):
    frame = trace.to_frame()
    assert (len(frame), frame.input_tokens.sum(), frame.error.notna().sum()) == (6, 30, 1)
    assert frame.parent.tolist()[1:] == [0] * 5


def test_the_page_is_one_file_that_no_text_can_break_out_of(trace):
    page = trace.to_html()
    assert page.count("</script>") == 2
    assert "default-src 'none'" in page


def test_a_long_chats_json_holds_each_message_once(kernel, server):
    kernel.add(lambda: "a page of text", name="read")
    server.say(*[calls(call("main-read"))] * 40, "Done")
    assert kernel.chat(tools=["read"]).send("Read on.").trace.to_json().count("Read on.") == 2


def test_unknown_usage_is_never_zero(kernel, server):
    server.say(Answer("Hi", usage=None))
    kernel.function("Hi")()
    assert "tokens unknown" in repr(kernel.traces[-1])


def test_memory_is_bounded(kernel):
    double = kernel.add(lambda text: text * 2, name="double")
    for _ in range(210):
        double("a")
    assert (len(kernel.traces), kernel.traces[0].number) == (200, 11)
    double("a" * 5_000_000)
    assert len(kernel.traces[-1].to_json()) < 50_000
    assert double.map(range(20_100))[-1] == 40_198
    assert (len(kernel.traces[-1].spans), kernel.traces[-1].left_out) == (20_000, 101)


def test_a_later_change_to_a_value_does_not_reach_the_trace(kernel):
    items = [1]
    kernel.add(lambda items: items, name="same")(items)
    items.append(2)
    assert kernel.traces[-1].root.inputs == {"items": [1]}
