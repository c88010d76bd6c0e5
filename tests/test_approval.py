import json

import pytest
from scripted_server import call, calls

import sk_magics as sk

PLAN = {
    "steps": [
        {"id": "a", "function": "disk.erase", "args": {"path": "one"}},
        {"id": "b", "function": "disk.note", "args": {"text": {"ref": "a"}}},
    ]
}


def erase(path):
    return call("disk-erase", {"path": path})


@pytest.fixture
def done(kernel):
    done = []

    class Disk:
        @sk.mark(confirm=True)
        def erase(self, path: str):
            done.append(path)
            return f"erased {path}"

        def note(self, text: str):
            done.append(text)
            return text

    kernel.add(Disk, skill="disk")
    return done


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (True, "erased a"),
        ({"path": "b"}, "erased b"),
        (False, "Error: The user denied the call to disk.erase."),
        (None, "Error: The user denied the call to disk.erase."),
        ("I need it", "Error: The user denied the call to disk.erase: I need it"),
    ],
)
def test_approve_edit_or_deny(kernel, server, done, answer, result):
    asked = []
    server.say(calls(erase("a")))
    run = kernel.chat(tools=["disk"], approve=lambda call: asked.append((call.name, call.arguments)) or answer).send(
        "Go"
    )
    assert (run.value, asked) == (f"echo: {result}", [("disk.erase", {"path": "a"})])
    assert len(done) == result.startswith("erased")


@pytest.mark.parametrize(("typed", "expected"), [("Y", ["a"]), ("", []), ("no way", []), ('{"path": "b"}', ["b"])])
def test_the_default_asks_at_the_keyboard(kernel, server, done, monkeypatch, typed, expected):
    monkeypatch.setattr("builtins.input", lambda question: 'disk.erase(path="a")' in question and typed)
    server.say(calls(erase("a")))
    kernel.chat(tools=["disk"]).send("Go")
    assert done == expected


def test_with_nobody_to_ask_a_chat_pauses_and_keeps_the_order(kernel, server, done):
    server.say(calls(call("disk-note", {"text": "first"}), erase("a"), erase("b"), call("disk-note", {"text": "last"})))
    chat = kernel.chat(tools=["disk"])
    with pytest.warns(sk.SkWarning, match="nobody to ask"):
        run = chat.send("Go")
    assert (run.stop_reason, run.stop_call, done) == ("paused", chat.pending, ["first"])
    chat.configure(approve="pause")
    assert chat.approve(path="c").stop_reason == "paused"
    assert chat.deny("Not that").value == "echo: last"
    assert (done, len(chat.messages), chat.pending) == (["first", "c", "last"], 7, None)
    assert json.loads(chat.messages[1]["tool_calls"][1]["function"]["arguments"]) == {"path": "c"}


def test_a_paused_chat_can_simply_go_on(kernel, server, done):
    server.say(calls(erase("a")))
    chat = kernel.chat(tools=["disk"], approve="pause")
    chat.send("Go")
    chat.send("Never mind")
    with pytest.raises(sk.ApprovalError, match="No call is waiting"):
        chat.approve()
    assert done == []


def test_a_plan_pauses_and_an_approval_is_for_one_run(kernel, done):
    plan = kernel.load_plan(json.dumps(PLAN))
    assert (plan.run(approve="pause").stop_reason, plan.pending.id, done) == ("paused", "a", [])
    assert plan.approve(path="two").value == "erased two"
    assert plan.rerun("a", approve="pause").stop_reason == "paused"
    plan.deny("Enough")
    assert (plan.is_successful, done) == (False, ["two", "erased two"])
    with pytest.raises(sk.PlanError, match="denied"):
        plan.run(approve=lambda call: False)


@pytest.mark.filterwarnings("ignore::sk_magics.SkWarning")
def test_templates_plan_functions_and_other_functions_ask_too(kernel, server, done):
    prompt = kernel.function("{{disk.erase 'a'}}")
    wrapped = kernel.add(lambda: kernel["disk.erase"]("a"), name="wrapper")
    with_tools = kernel.function("Tidy up", tools=["disk"])
    server.say(calls(erase("a")))
    for function in (prompt, wrapped, with_tools, kernel.load_plan(json.dumps(PLAN)).as_function()):
        with pytest.raises(sk.ApprovalError, match="nobody to ask"):
            function()
    assert done == []
    kernel.approve = lambda call: True
    assert prompt() == "echo: erased a"


def test_the_users_own_call_is_its_own_approval(kernel, done):
    assert kernel["disk.erase"]("a") == "erased a"
