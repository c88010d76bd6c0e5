"""Chats in which an earlier exchange is replaced, or an earlier failure must leave no mark."""

import pytest
from scripted_server import call, calls, error

import sk_magics as sk

ADD = ("math-add", {"input": 2**70 + 1, "amount": 1})


@pytest.fixture
def chat(kernel, server):
    kernel.import_core("math")
    chat = kernel.chat(tools=["math"])
    for key in "12":
        server.say(calls(call(*ADD)), "Done")
        chat.send("Add", key=key)
    return chat


def test_long_numbers_arrive_whole(chat):
    assert chat.messages[2]["content"] == str(2**70 + 2)


def test_call_ids_stay_distinct(chat, server):
    server.say(calls(call(*ADD), call(*ADD)), "Done")
    chat.send("Add twice", key="1")
    assert len({each["tool_call_id"] for each in chat.messages if each["role"] == "tool"}) == 3


def test_an_earlier_exchange_resumes_in_its_place(chat, server):
    server.say(calls(call(*ADD)), "Resumed")
    chat.configure(max_turns=1)
    assert chat.send("Add again", key="1").stop_reason == "max_turns"
    assert chat.resume().value == chat.messages[3]["content"] == "Resumed"
    assert len(chat.messages) == 8


def test_a_question_that_overflows_does_not_shrink_the_rest(chat, server):
    echo, too_long = server.default, error(400, "Too long", code="context_length_exceeded")
    server.default = lambda request: too_long if "xxxx" in str(request) else echo(request)
    with pytest.warns(sk.SkWarning, match="context was full"), pytest.raises(sk.ModelError):
        chat.send("x" * 40)
    chat.send("Short")
    assert server.requests[-1]["messages"] == chat.messages[:-1]


def test_saving_to_no_folder_is_our_error(chat):
    with pytest.raises(sk.SkError, match="cannot be written"):
        chat.save("absent/chat.json")
