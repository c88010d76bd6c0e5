"""What real servers do, and what we do about it."""

import threading
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted_server import HANG_UP, Answer, Raw, call, calls, error

import sk_magics as sk

NOW = {"retry-after-ms": "1"}


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def options(request):
    return {name: value for name, value in request.items() if name not in ("model", "messages")}


@pytest.fixture
def ask(kernel):
    return kernel.function("{{$input}}")


@pytest.mark.parametrize(
    "fault",
    [
        HANG_UP,
        error(500, "Oops", NOW),
        error(429, "Slow down", NOW),
        Raw("<html>Gateway</html>"),
        Raw('{"choices": [{"mess'),
        Raw({"choices": None}),
        Raw({"choices": [{"message": {"content": 5}}]}),
        Raw({"error": {"message": "Overloaded"}}),
    ],
)
@pytest.mark.parametrize("streams", [False, True])
def test_a_passing_fault_is_retried_and_traced(kernel, server, ask, fault, streams):
    server.say(fault, "Fine")
    assert ("".join(ask.stream("a")) if streams else ask("a")) == "Fine"
    assert len(kernel.traces[-1].spans[1].details["retries"]) == 1


@pytest.mark.parametrize(("status", "tries"), [(503, 5), (429, 9)])
def test_retries_are_bounded(server, ask, status, tries):
    server.default = error(status, "Busy", NOW)
    with pytest.raises(sk.ModelError, match=f"answered {status}: Busy"):
        ask("a")
    assert len(server.requests) == tries


def test_retry_after_is_honoured(server, ask):
    server.say(error(429, "Wait", {"Retry-After": "0.7"}))
    started = time.monotonic()
    ask("a")
    assert time.monotonic() - started >= 0.7


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(429, "No credit", type="insufficient_quota", code="credit_balance_exhausted"), "billing"),
        (error(429, "No credit", code="insufficient_quota"), "billing"),
        (error(429, "Come back", {"Retry-After": "3600"}), "wait of 3,600 s"),
        (error(500, "Fatal", {"x-should-retry": "false"}), "Fatal"),
        (error(404, "No such model"), "--model"),
        (error(400, "Too long", code="context_length_exceeded"), "longer context"),
        (Answer("Half", "length"), "model's own limit"),
        (Answer("Half", "content_filter"), "content filter"),
        (Answer(None, extra={"refusal": "No."}), "refused: No."),
        (Answer(" \n"), "empty"),
    ],
)
def test_final_failures_are_not_retried(server, ask, reply, message):
    server.say(reply)
    with pytest.raises(sk.ModelError, match=message):
        ask("a")
    assert len(server.requests) == 1


def test_a_stall_times_out(kernel, server, ask):
    released = threading.Event()
    server.default = lambda request: released.wait(10) and "Late"
    kernel.configure(timeout=0.1)
    with pytest.raises(sk.ModelError, match=r"The timeout is 0\.1 s"):
        ask("a")
    released.set()


def test_a_dead_server_is_named(kernel, server, ask):
    kernel.configure(max_retries=0)
    server.close()
    with pytest.raises(sk.ModelError, match="Is the server running"):
        ask("a")


def test_the_users_token_limit_warns_unless_nothing_is_left(server, ask):
    server.say(Answer("Half", "length"), Answer("", "length"))
    with pytest.warns(sk.SkWarning, match="cut off at max_tokens=10"):
        assert ask("a", max_tokens=10) == "Half"
    with pytest.raises(sk.ReplyError, match="Reasoning and function calls count"):
        ask("a", max_tokens=10)
    assert options(server.requests[0]) == {"max_tokens": 10}


@pytest.mark.parametrize("ending", [[], ["{broken"], [{"error": {"message": "Oops"}}]])
def test_a_stream_cut_short_is_an_error_that_keeps_the_text(server, ask, ending):
    server.say(Raw([delta(content="Half"), *ending]))
    pieces = []
    with pytest.raises(sk.ReplyError, match="cut off") as raised:
        pieces.extend(ask.stream("a"))
    assert (pieces, raised.value.raw, len(server.requests)) == (["Half"], "Half", 1)


def test_empty_choices_and_null_deltas(kernel, server, ask):
    usage = {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 2}}
    server.say(
        Raw([{"choices": []}, delta(content="A"), {"choices": [{"delta": None}]}, delta("stop", content="B"), usage])
    )
    assert (list(ask.stream("a")), kernel.usage.total_tokens) == (["A", "B"], 5)


def test_missing_usage_is_unknown_and_not_zero(kernel, server, ask):
    server.say(Answer("A", usage=None))
    list(ask.stream("a"))
    ask("a")
    assert str(kernel.usage) == "2 requests, tokens unknown, cost unknown"
    assert server.requests[0]["stream_options"] == {"include_usage": True}


def test_closing_a_stream_ends_the_run(kernel, server, ask):
    released = threading.Event()

    def slow():
        yield delta(content="A")
        released.wait(10)

    server.say(Raw(slow()))
    pieces = ask.stream("a")
    assert next(pieces) == "A"
    pieces.close()
    assert kernel.traces[-1].root.error == "Interrupted"
    released.set()


def test_old_settings_work_on_a_new_model(kernel, server):
    old = kernel.function("a", model="gpt-6-luna", top_p=0, temperature=0.5, stop_sequences=["[END]"])
    server.default = "One two[END] three"
    assert old() == "".join(old.stream()) == "One two"
    assert options(server.requests[0]) == {"temperature": 0.5, "reasoning_effort": "none"}
    assert kernel.usage.cost == pytest.approx(2 * (10 * 0.1 + 5 * 0.5) / 1e6)


@given(
    pieces=st.lists(st.text("abc", min_size=1, max_size=4), max_size=8),
    stops=st.lists(st.text("abc", min_size=1, max_size=4), min_size=1, max_size=3),
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
def test_our_own_stops_cut_a_stream_as_they_cut_the_whole_text(kernel, server, pieces, stops):
    server.say(Raw([delta(content=piece) for piece in ["x", *pieces]] + [delta("stop")]))
    whole = "x" + "".join(pieces)
    expected = min((whole.split(stop)[0] for stop in stops), key=len)
    assert "".join(kernel.function("a", model="gpt-6-luna", stop=stops).stream()) == expected


def test_a_refused_setting_is_dropped_remembered_and_reported(server, ask):
    server.say(error(400, "Unsupported value: 'temperature' does not support 0.2", param="temperature"))
    for _ in range(2):
        with pytest.warns(sk.SkWarning, match=r"does not take temperature=0\.2"):
            ask("a", temperature=0.2, seed=1)
    assert [options(each) for each in server.requests] == [{"temperature": 0.2, "seed": 1}, {"seed": 1}, {"seed": 1}]


def test_the_token_limits_name_is_learnt(server, ask):
    server.say(error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."))
    ask("a", max_tokens=5)
    assert options(server.requests[1]) == {"max_completion_tokens": 5}
    server.default = error(400, "max_completion_tokens is too large", param="max_completion_tokens")
    with pytest.raises(sk.ModelError, match="too large"):
        ask("a", max_tokens=5)


def test_a_server_that_refuses_a_setting_for_ever_ends_in_an_error(server, ask):
    server.default = error(400, "Bad seed. Try /v1/responses", param="seed")
    with pytest.raises(sk.ModelError, match="Bad seed"):
        ask("a", extra_body={"seed": 1})


@pytest.fixture
def chat(kernel):
    @kernel.add(skill="web")
    def search(q: str, limit: int = 10):
        return f"{q}:{limit}"

    return kernel.chat(tools=["web"])


def response(*output):
    return {"status": "completed", "output": list(output), "usage": {"input_tokens": 7, "output_tokens": 2}}


THOUGHT = {"type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "opaque"}
SEARCH = {"type": "function_call", "call_id": "c1", "name": "web-search", "arguments": '{"q": "tea"}'}
DONE = {"type": "message", "content": [{"type": "output_text", "text": "Done"}]}


def test_tools_go_through_responses_for_a_model_that_always_reasons(server, chat):
    server.say(Raw(response(THOUGHT, SEARCH)), Raw(response(DONE)))
    chat.configure(model="gpt-6-astra", max_tokens=99)
    run = chat.send("Find tea")
    assert (run.value, run.usage.total_tokens, server.paths) == ("Done", 18, ["/v1/responses"] * 2)
    last = server.requests[1]
    assert (last["store"], last["max_output_tokens"], last["tools"][0]["strict"]) == (False, 99, False)
    assert last["input"] == [
        {"role": "user", "content": "Find tea"},
        THOUGHT,
        SEARCH,
        {"type": "function_call_output", "call_id": "c1", "output": "tea:10"},
    ]


def test_a_server_can_send_us_to_responses_and_stream_from_there(server, chat):
    events = [
        {"type": "response.output_text.delta", "delta": "Done"},
        {"type": "response.output_item.done", "item": DONE},
        {"type": "response.completed", "response": response()},
    ]
    server.say(error(400, "Function tools are not supported here. Please use /v1/responses instead."), Raw(events))
    pieces = []
    assert chat.send("Hi", on_text=pieces.append).value == "Done"
    assert (pieces, server.paths[1]) == (["Done"], "/v1/responses")


def test_responses_reports_cut_offs(kernel, server, ask):
    kernel.configure(api="responses")
    server.say(
        Raw({**response(THOUGHT), "status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}})
    )
    with pytest.raises(sk.ReplyError, match="max_tokens=5 ran out"):
        ask("a", max_tokens=5)


def test_streamed_calls_with_no_index_both_run_and_keep_their_signature(server, chat):
    signed = call("web-search", {"q": "a"}, extra_content={"google": {"thought_signature": "sig"}})
    server.say(Raw([delta(tool_calls=[signed]), delta("stop", tool_calls=[call("web-search", {"q": "b"})])]))
    chat.configure(reducer=sk.ToolTurnReducer(0, 0))
    chat.send("Go", on_text=len)
    _, made, first, second = server.requests[1]["messages"]
    assert made["tool_calls"][0]["extra_content"] == signed["extra_content"]
    assert [(each["tool_call_id"], each["content"]) for each in (first, second)] == [
        ("call_1", "a:10"),
        ("call_2", "b:10"),
    ]


def test_streamed_arguments_are_joined_by_index(server, chat):
    def part(index, arguments, **named):
        return delta(tool_calls=[{"index": index, "function": {"arguments": arguments, **named}}])

    server.say(
        Raw(
            [
                part(0, '{"q"', name="web-search"),
                part(1, '{"q": "b"}', name="web-search"),
                part(0, ': "a"}'),
                delta("tool_calls"),
            ]
        )
    )
    chat.send("Go", on_text=len)
    assert [each["content"] for each in chat.messages[2:4]] == ["a:10", "b:10"]


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ({"q": "a"}, "a:10"),
        ("", "Error: web.search is missing a value for 'q'"),
        ('{"q": ', "Error: The arguments are not a JSON object"),
    ],
)
def test_arguments_in_any_form(server, chat, arguments, result):
    server.say(calls({"id": "c", "function": {"name": "web-search", "arguments": arguments}}))
    assert chat.send("Go").value.startswith(f"echo: {result}")


def test_reasoning_text_stays_out_of_the_answer_and_goes_back_with_the_call(server, chat):
    server.say(
        calls(call("web-search", {"q": "a"}), reasoning_content="Let me look"),
        Answer("Done", extra={"reasoning_content": "So"}),
    )
    pieces = []
    assert chat.send("Go", on_text=pieces.append).value == "".join(pieces) == "Done"
    assert server.requests[1]["messages"][1]["reasoning_content"] == "Let me look"
