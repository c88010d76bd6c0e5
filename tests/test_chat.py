import asyncio
import copy
import json
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted_server import call, calls, error

import sk_magics as sk

FULL = error(400, "This model's maximum context length is 100 tokens", code="context_length_exceeded")


def add(a, b):
    return call("math-add", {"a": a, "b": b})


def contents(messages):
    return [each["content"] for each in messages]


@pytest.fixture
def ran(kernel):
    ran = []

    @kernel.add(skill="math")
    def add(a: int, b: int) -> int:
        ran.append((a, b))
        return a + b

    return ran


def test_a_tool_loop_and_a_follow_up(kernel, server, ran):
    server.say(calls(add(1, 2)), "It is 3.", "You asked for a sum.")
    chat = kernel.chat(system="Be brief.", tools=["math"], temperature=0)
    run = chat.send("1 + 2?")
    assert (run.value, run.stop_reason, run.usage.requests, run.message) == ("It is 3.", "answer", 2, chat.messages[-1])
    assert run.trace is kernel.traces[-1]
    asyncio.run(chat.asend("What did I ask?"))
    assert contents(chat.messages) == [
        "Be brief.",
        "1 + 2?",
        None,
        "3",
        "It is 3.",
        "What did I ask?",
        "You asked for a sum.",
    ]
    assert server.requests[2]["messages"] == chat.messages[:-1]


def test_only_offered_functions_run(kernel, server, ran):
    server.say(calls(add(1, 2)))
    assert kernel.chat().send("Hi").value == "echo: Error: There is no function 'math-add'."
    assert ("tools" in server.requests[0], ran) == (False, [])
    with pytest.raises(sk.SkError, match="Did you mean 'math'"):
        kernel.chat(tools=["maths"])


def test_too_many_functions_gives_advice(kernel):
    kernel.add(type("Big", (), {f"f{n}": lambda self: 0 for n in range(129)}))
    with pytest.raises(sk.SkError, match=r"129 functions are too many.*Name fewer"):
        kernel.chat(tools=["big"])


def test_failures_go_back_to_the_model_under_legal_names(kernel, server, ran):
    kernel.add(lambda: 1 / 0, name="fail", skill="math")
    made = [call("functions.add", {"a": 1, "b": 1}), call("math.fail"), call("no such!"), add("x", 1)]
    server.say(calls(*made))
    chat = kernel.chat(tools="math")
    chat.send("Go")
    assert [text[:44] for text in contents(chat.messages[2:6])] == [
        "2",
        "Error: ZeroDivisionError: division by zero",
        "Error: There is no function 'no such!'.",
        "Error: math.add did not run. Bad value for a",
    ]


def test_max_turns_counts_requests_and_the_chat_goes_on(kernel, server, ran):
    server.say(*(calls(add(n, 0)) for n in range(3)))
    chat = kernel.chat(tools=["math"], max_turns=3)
    run = chat.send("Go")
    assert (run.stop_reason, run.value, len(server.requests), len(ran)) == ("max_turns", None, 3, 3)
    assert run.message is chat.messages[-2]
    assert chat.resume().value == "echo: 2"


def test_stop_on_runs_calls_in_order_and_none_after(kernel, server, ran):
    server.say(calls(add(1, 1), add(2, 2), add(3, 3)))
    chat = kernel.chat(tools=["math"], stop_on=lambda call, result: result == 4)
    run = chat.send("Go")
    assert (run.stop_reason, run.value, run.stop_result, ran) == ("tool_stop", 4, 4, [(1, 1), (2, 2)])
    assert (run.stop_call.name, run.stop_call.arguments) == ("math.add", {"a": 2, "b": 2})
    assert chat.send("And now?").value == "echo: And now?"


def test_errors_reach_stop_on(kernel, server, ran):
    server.say(calls(call("nope")))
    assert (
        kernel.chat(tools=["math"], stop_on=lambda call, result: "Error" in result).send("Go").stop_reason
        == "tool_stop"
    )


def test_one_call_per_turn_asks_and_warns(kernel, server, ran):
    server.say(calls(add(1, 1), add(2, 2)))
    with pytest.warns(sk.SkWarning, match="several calls"):
        kernel.chat(tools=["math"], one_call_per_turn=True).send("Go")
    assert (server.requests[0]["parallel_tool_calls"], len(ran)) == (False, 2)


def test_prompts_and_parallel_functions_overlap_while_others_keep_their_order(kernel, server):
    together, order = threading.Barrier(4, timeout=10), []

    async def note(name: str, seconds: float):
        await asyncio.sleep(seconds)
        order.append(name)

    kernel.add(note)
    kernel.add(lambda: together.wait() and None, name="meet", parallel=True)
    kernel.function("{{$input}}", name="ask")
    slow, quick = (
        call("main-note", {"name": "slow", "seconds": 0.05}),
        call("main-note", {"name": "quick", "seconds": 0}),
    )
    meeting = [call("main-meet"), call("main-ask", {"input": "a"})]
    server.say(calls(slow, *copy.deepcopy(meeting), quick, *meeting), *[lambda request: f"met {together.wait()}"] * 2)
    chat = kernel.chat(tools=["main"])
    chat.send("Go")
    assert (order, together.broken) == (["slow", "quick"], False)


def test_a_huge_result_is_shortened_for_the_model_only(kernel, server):
    kernel.add(lambda: "x" * 1_000_000, name="dump")
    server.say(calls(call("main-dump")), "Big")
    chat = kernel.chat(tools=["dump"])
    chat.send("Go")
    assert len(chat.messages[2]["content"]) == 1_000_000
    assert len(server.prompts[1]) < 20_100
    assert "980,000 characters are left out" in server.prompts[1]


@given(
    turns=st.lists(st.lists(st.integers(1, 2), max_size=3), min_size=1, max_size=4),
    keep=st.tuples(st.integers(0, 2), st.integers(0, 3)),
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
def test_what_is_sent_is_the_reduced_transcript_plus_the_question_and_unseen_results(kernel, server, ran, turns, keep):
    reducer = sk.ToolTurnReducer(*keep)
    chat = kernel.chat(system="S", tools=["math"], reducer=reducer)
    server.requests.clear()
    for number, widths in enumerate(turns):
        server.say(*(calls(*(add(at, 0) for at in range(width))) for width in widths), f"answer {number}")
        chat.send(f"question {number}")
    ends = [at for at, each in enumerate(chat.messages) if each["role"] == "assistant"]
    for request, end, before in zip(server.requests, ends, [0, *ends], strict=False):
        known = chat.messages[:end]
        needed = [
            [each for each in known if each["role"] == "user"][-1],
            *(known[before:] if known[-1]["role"] == "tool" else []),
        ]
        kept = reducer.reduce(known) or known
        assert request["messages"] == [each for each in known if any(each is other for other in kept + needed)]


def test_a_users_reducer_may_copy_and_drop_anything(kernel, server, ran):
    class Careless:
        def reduce(self, messages):
            return copy.deepcopy(messages[:1] + messages[-1:])

    server.say(calls(add(1, 1), add(2, 2)), calls(add(3, 3)))
    kernel.chat(system="S", tools=["math"], reducer=Careless()).send("Go")
    assert [contents(each["messages"]) for each in server.requests] == [
        ["S", "Go"],
        ["S", "Go", None, "2", "4"],
        ["S", "Go", None, "6"],
    ]
    assert kernel.traces[-1].spans[-1].details["dropped"] == 3


def test_a_summary_is_made_by_a_prompt_and_is_not_made_again_each_turn(kernel, server, ran):
    summarize = kernel.function("Summarize {{$input}}")
    server.default = lambda request: calls(add(1, 1)) if "tools" in request else "All twos"
    kernel.chat(tools=["math"], reducer=sk.SummarizingReducer(summarize, keep=1, after=5), max_turns=12).send("Go")
    assert sum("tools" not in each for each in server.requests) == 3
    assert contents(server.requests[-1]["messages"])[:2] == ["Go", "Summary of the conversation so far: All twos"]


def test_a_full_context_is_reduced_retried_reported_and_replayed(kernel, server, ran):
    def converse(kernel):
        kernel.record("chat.jsonl")
        chat = kernel.chat(tools=["math"], max_turns=12)
        with pytest.warns(sk.SkWarning, match="context was full"):
            chat.send("Go")
        return chat.messages

    server.default = lambda request: FULL if len(request["messages"]) > 12 else calls(add(1, 1))
    transcript = converse(kernel)
    assert [len(each["messages"]) for each in server.requests[:7]] == [1, 3, 5, 7, 9, 11, 13]
    assert (len(transcript), len(server.requests)) == (25, 13)
    other = sk.Kernel()
    other.add(kernel["add"])
    assert converse(other) == transcript


def test_a_result_that_overflows_by_itself_is_cut_further(kernel, server):
    kernel.add(lambda: "x" * 19_000, name="dump")
    server.say(calls(call("main-dump")))
    server.default = lambda request: FULL if len(json.dumps(request)) > 3000 else "Fits"
    with pytest.warns(sk.SkWarning, match="context was full"):
        assert kernel.chat(tools=["dump"]).send("Go").value == "Fits"


def test_a_question_that_cannot_be_answered_is_taken_back(kernel, server):
    server.say(FULL)
    chat = kernel.chat()
    with pytest.raises(sk.ModelError, match="maximum context"):
        chat.send("Far too long")
    assert (chat.send("Short").value, len(chat.messages)) == ("echo: Short", 2)


def test_an_interrupt_leaves_a_valid_history(kernel, server, ran):
    @kernel.add(skill="math")
    def interrupt():
        raise KeyboardInterrupt

    server.say(calls(add(1, 1), call("math-interrupt"), add(2, 2)))
    chat = kernel.chat(tools=["math"])
    with pytest.raises(KeyboardInterrupt):
        chat.send("Go")
    assert contents(chat.messages[2:]) == ["2", "Interrupted: it may or may not have taken effect.", "Not run."]
    assert (chat.send("Again").value, ran) == ("echo: Again", [(1, 1)])


def test_given_messages_are_repaired_and_not_changed(kernel, server):
    given = [
        {"role": "tool", "tool_call_id": "orphan", "content": "?"},
        {"role": "assistant", "content": None, "tool_calls": [call("f", id="a"), call("f", id="b"), call("f")]},
        {"role": "user", "content": "Hurry"},
        {"role": "tool", "tool_call_id": "a", "content": "late"},
    ]
    before = copy.deepcopy(given)
    kernel.chat(messages=given).send("Well?")
    assert contents(server.requests[0]["messages"]) == [None, "late", "Not run.", "Not run.", "Hurry", "Well?"]
    assert given == before


def test_show_save_load_and_reset(kernel):
    chat = kernel.chat(system="S")
    chat.send("Hé")
    assert repr(chat) == "system: S\nuser: Hé\nassistant: echo: Hé"
    chat.save("chat.json")
    Path("chat.json").write_bytes(b"\xef\xbb\xbf" + Path("chat.json").read_bytes().replace(b"\n", b"\r\n"))
    assert kernel.load_chat("chat.json").messages == chat.messages
    chat.reset()
    assert contents(chat.messages) == ["S"]


def test_a_given_call_with_no_name_is_refused(kernel):
    with pytest.raises(sk.ArgumentError, match="tool call must have"):
        kernel.chat(messages=[{"role": "assistant", "tool_calls": [{"id": "a", "function": {"arguments": "{}"}}]}])
