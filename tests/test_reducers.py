import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sk_magics as sk


@st.composite
def histories(draw):
    """Messages, each with the number of the turn or lone message that it belongs to. Results may come late."""
    messages, late = [], []
    for number, kind in enumerate(draw(st.lists(st.sampled_from(["system", "developer", "user", "assistant", 1, 3])))):
        if isinstance(kind, str):
            messages += [{"role": kind, "content": "text " * number, "group": number}, *late]
            late = []
        else:
            ids = [f"{number}-{at}" for at in range(kind)]
            made = [{"id": each, "type": "function", "function": {"name": "f", "arguments": "{}"}} for each in ids]
            messages.append({"role": "assistant", "content": None, "tool_calls": made, "group": number})
            results = [
                {"role": "tool", "tool_call_id": each, "content": "r", "group": number}
                for each in draw(st.permutations(ids))
            ]
            (late if draw(st.booleans()) else messages).extend(results)
    return messages + late


def header(messages):
    return next((at for at, each in enumerate(messages) if each["role"] in ("assistant", "tool")), len(messages))


@given(histories(), st.integers(0, 4), st.integers(0, 4))
def test_exactly_the_three_rules(messages, tools, others):
    before, body = copy.deepcopy(messages), messages[header(messages) :]
    turns = [each["group"] for each in body if "tool_calls" in each][::-1][:tools]
    lone = [each["group"] for each in body if each["role"] != "tool" and "tool_calls" not in each][::-1][:others]
    expected = messages[: header(messages)] + [each for each in body if each["group"] in turns + lone]
    assert sk.ToolTurnReducer(keep_tools=tools, keep_messages=others).reduce(messages) == (
        None if expected == messages else expected
    )
    assert messages == before


@given(histories(), st.integers(0, 12))
def test_a_token_budget_keeps_the_header_and_the_latest_whole_groups(messages, budget):
    kept = sk.TokenBudgetReducer(budget, count_tokens=lambda message: 1).reduce(messages)
    kept, start = messages if kept is None else kept, header(messages)
    first = min((each["group"] for each in kept[start:]), default=len(messages))
    assert kept == messages[:start] + [each for each in messages[start:] if each["group"] >= first]
    assert len(kept) <= max(budget, start)
    assert (
        kept == messages
        or len(kept)
        + sum(each["group"] == max(m["group"] for m in messages if m["group"] < first) for each in messages)
        > budget
    )


def test_a_repeated_id_belongs_to_its_latest_call():
    turn = [{"role": "assistant", "tool_calls": [{"id": "same"}]}, {"role": "tool", "tool_call_id": "same"}]
    assert sk.ToolTurnReducer(1, 0).reduce(turn * 3) == turn


@pytest.mark.parametrize("counts", [(-1, 0), (0, -1), (1.5, 0)])
def test_a_bad_count_is_an_error(counts):
    with pytest.raises(sk.SkError, match="whole number from 0"):
        sk.ToolTurnReducer(*counts)


def test_summarizing():
    messages = [{"role": role, "content": str(at)} for at, role in enumerate(["user", "assistant"] * 3)]
    reducer = sk.SummarizingReducer(lambda text: text.replace("\n", "; "), keep=2, after=5)
    summary = {
        "role": "assistant",
        "content": "Summary of the conversation so far: assistant: 1; user: 2; assistant: 3",
    }
    assert reducer.reduce(messages) == [messages[0], summary, *messages[4:]]
    assert reducer.reduce(reducer.reduce(messages)) is None
