import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from scripted_server import call, calls

import sk_magics as sk

COMMAND = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
HEADERS = {"Authorization": "Bearer lab-token-123"}


def listen(transport):
    process = subprocess.Popen([*COMMAND, transport], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return process, f"http://127.0.0.1:{int(process.stdout.readline())}/{'sse' if transport == 'sse' else 'mcp'}"


def end(process):
    process.kill()
    process.communicate()


@pytest.fixture(scope="module")
def url():
    process, url = listen("http")
    yield url
    end(process)


@pytest.fixture
def add(kernel, url):
    return lambda **options: kernel.add_mcp(url, "lab", **{"headers": HEADERS, "trusted": True, **options})


def has_ended(pid):
    deadline = time.monotonic() + 10
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                psutil.Process(pid).kill()
                return False
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass
    return True


def test_tools_are_functions(kernel, add):
    lab = add()
    assert (lab.description, repr(lab["add"])) == ("Tools of a lab bench.", "lab.add(a: int, b: int = 1)")
    assert lab["add"](2) == 3
    assert lab["heaviest"]('[{"name": "a", "grams": 1}, {"name": "b", "grams": 2}]') == {"name": "b", "grams": 2}
    assert (lab["photo"]().data, sk.to_text(lab["photo"]())) == (b"\x89PNG", "[image/png, 4 bytes]")
    assert kernel.function("{{lab.add $input b='5'}} {{lab.say_back '007'}}")("2") == "echo: 7 007"
    steps = [{"id": "a", "function": "lab.add", "args": {"a": 1}}]
    steps.append({"id": "b", "function": "lab.add", "args": {"a": {"ref": "a"}, "b": 10}})
    assert kernel.load_plan(json.dumps({"version": 1, "goal": "Add", "result": "b", "steps": steps})).run().value == 12
    with pytest.raises(sk.McpError, match=r"lab\.fail failed: .*no reagent"):
        lab["fail"]("no reagent")


@pytest.mark.parametrize("arguments", [{}, {"a": "two"}, {"a": 1, "b": -1}, {"a": 1, "c": 1}])
def test_bad_arguments_are_refused_before_anyone_is_asked(server, kernel, add, arguments):
    with pytest.raises(sk.ArgumentError):
        add(trusted=False)["add"](**arguments)
    server.say(calls(call("lab-add", arguments, "1")), "Sorry.")
    asked = []
    kernel.chat(tools=["lab"], approve=asked.append).send("Add.")
    assert asked == []


def test_tools_need_approval_by_default(kernel, url):
    kernel.add_mcp(url, "lab", headers=HEADERS)
    kernel.approve = lambda call: call.arguments["a"] == 1
    assert kernel.function("{{lab.add $input}}")(1) == "echo: 2"
    with pytest.raises(sk.ApprovalError):
        kernel.function("{{lab.add $input}}")(2)


@pytest.mark.parametrize(("parallel", "order"), [(False, ["slow", "quick"]), (True, ["quick", "slow"])])
def test_calls_keep_their_order_unless_parallel(server, kernel, add, parallel, order):
    lab = add(parallel=parallel)
    server.say(calls(call("lab-note", {"text": "slow", "seconds": 0.4}, "1"), call("lab-note", {"text": "quick"}, "2")))
    kernel.chat(tools=["lab"]).send("Take notes.")
    assert lab["note"]("end")[-3:-1] == order


def test_metadata_reshapes_tools_and_hidden_values_are_not_recorded(kernel, add):
    kernel.record("lab.jsonl")
    hidden = {"name": "bump", "parameters": {"b": {"suppress": True, "default": 987650}}}
    assert add(metadata={"functions": {"add": hidden, "crash": {"suppress": True}}})["bump"](4) == 987654
    assert "lab.crash" not in kernel
    assert "987650" not in Path("lab.jsonl").read_text()


def test_a_slow_call_times_out_and_the_server_stays_usable(add):
    lab = add(timeout=1)
    with pytest.raises(sk.McpError, match="no answer in 1 s"):
        lab["note"]("late", 600)
    assert lab["add"](1) == 2


def test_a_refused_token_is_named_but_not_shown(add):
    with pytest.raises(sk.McpError, match="HTTP 401") as caught:
        add(headers={"Authorization": "Bearer wrong-token"})
    assert "wrong-token" not in str(caught.value)


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_replay_needs_no_server_and_holds_no_token(server, transport):
    def run(address, mode, **options):
        kernel = sk.Kernel("test-model", server.url)
        kernel.record("lab.jsonl", mode)
        lab = kernel.add_mcp(address, trusted=True, **options)
        chat = kernel.chat(tools=[lab])
        chat.send("Try.")
        return lab, (lab["pid"](), chat.messages)

    server.say(calls(call("Lab_bench-fail", {"reason": "empty"}, "1")), "It failed.")
    process, address = listen(transport)
    try:
        lab, results = run(f"{address}?api_key=query-secret", "auto", headers=HEADERS)
    finally:
        end(process)
    with pytest.raises(sk.McpError, match="Check that it is running") as caught:
        lab["add"](1)
    assert run(address, "replay")[1] == results
    written = Path("lab.jsonl").read_text() + str(caught.value)
    assert "lab-token" not in written
    assert "query-secret" not in written


def test_a_process_gets_no_keys_and_is_replaced_and_mourned(kernel, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-kernel")
    old = kernel.add_mcp(COMMAND)
    pid = old["pid"]()
    lab = kernel.add_mcp(COMMAND, env={"LAB_SITE": "north-site", "LAB_TOKEN": "token-of-the-lab"})
    assert has_ended(pid)
    with pytest.raises(sk.McpError, match="replaced"):
        old["pid"]()
    with pytest.raises(sk.ArgumentError, match="UTF-8"):
        lab["say_back"]("half a character: \ud800")
    values = [lab["variable"](name) for name in ("OPENAI_API_KEY", "LAB_SITE", "LAB_TOKEN")]
    assert values == ["unset", "north-site", "[hidden]"]
    for name in ("crash", "pid"):
        with pytest.raises(sk.McpError, match=r"(?s)not running.*out of reagent \[hidden\].*status 3"):
            lab[name]()


def test_another_command_is_not_answered_from_the_recording(kernel):
    kernel.record("lab.jsonl")
    kernel.add_mcp(COMMAND, "lab")
    kernel.record("lab.jsonl", "replay")
    assert len(kernel.add_mcp(["/elsewhere/python3", "/elsewhere/mcp_server.py"], "lab")) > 1
    with pytest.raises(sk.RecordingError):
        kernel.add_mcp([sys.executable, "other_server.py"], "lab")


@pytest.mark.parametrize(
    ("location", "options", "message"),
    [
        ("./no-such-program --flag", {}, "no-such-program cannot be run"),
        ([sys.executable, "missing.py"], {}, "can't open file"),
        ("", {}, "as a URL, or as a command"),
        (COMMAND, {"headers": HEADERS}, "headers= is for a URL"),
        (COMMAND, {"env": {"TOKEN": None}}, "must be a str"),
        (COMMAND, {"cwd": "nowhere"}, "not a folder"),
    ],
)
def test_a_server_that_cannot_start_says_why(kernel, location, options, message):
    with pytest.raises(sk.SkError, match=message):
        kernel.add_mcp(location, **options)
    assert list(kernel.functions) == []


def test_a_stuck_server_ends_with_a_killed_notebook_kernel():
    manager, client = start_new_kernel()
    outputs = []
    try:
        code = f"import sk_magics as sk; lab = sk.Kernel().add_mcp({COMMAND!r}); print(lab['pid']())"
        client.execute_interactive(code, output_hook=outputs.append, timeout=60)
        client.execute_interactive("lab['hang'].server.timeout = 0.2; lab['hang']()", output_hook=id, timeout=60)
        streams = [each["content"] for each in outputs if each["msg_type"] == "stream"]
        assert {each["name"] for each in streams} == {"stdout"}
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert has_ended(int("".join(each["text"] for each in streams)))
