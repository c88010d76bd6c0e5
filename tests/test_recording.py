import asyncio
import datetime
import itertools
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scripted_server import Answer, call, calls, error

import sk_magics as sk

PATH = Path("replies.jsonl")


def reader(mode="replay", **options):
    """A kernel with no key, no server and no model of its own."""
    kernel = sk.Kernel(**options)
    kernel.record(PATH, mode)
    return kernel


def entries():
    return [entry for entry in map(json.loads, PATH.read_text().splitlines()) if "key" in entry]


def script(server, body):
    head = (
        f"import sk_magics as sk, os; kernel = sk.Kernel('test-model', {server.url!r}); "
        "ask = kernel.function('{{$input}}')\n"
    )
    return subprocess.Popen([sys.executable, "-c", head + body], env={**os.environ, "PYTHONHASHSEED": "random"})


@pytest.fixture
def ask(kernel, server):
    numbers = itertools.count()
    server.default = lambda request: f"reply {next(numbers)}"
    kernel.record(PATH)
    return kernel.function("{{$input}}")


def test_a_reader_needs_no_key_and_their_own_changes_nothing(kernel, ask, monkeypatch):
    first, streamed, vectors = ask("a"), "".join(ask.stream("b")), kernel.embed(["x", "y"])
    for _ in range(2):
        other = reader()
        again = other.function("{{$input}}")
        assert ("".join(again.stream("a")), again("b"), other.embed(["y"])) == (first, streamed, vectors[1:])
        assert (other.traces[0].usage, other.usage.requests) == (kernel.traces[0].usage, 0)
        monkeypatch.setenv("OPENAI_API_KEY", "readers-key")
        monkeypatch.setenv("OPENAI_CHAT_MODEL_ID", "readers-model")
    assert [each.traces[0].spans[1].details["source"] for each in (kernel, other)] == ["live", "replayed"]


def test_replay_imports_neither_the_sdk_nor_the_embedded_runtime(ask):
    ask("a")
    code = (
        f"import sys, sk_magics as sk; k = sk.Kernel(); k.record('{PATH}'); print(k.function('a')(),"
        "*sys.modules.keys() & {'openai', 'xllamacpp', 'numpy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "reply 0\n"


def test_equal_requests_replay_in_order_even_if_they_finished_out_of_order(server, ask):
    async def five(function):
        return await asyncio.gather(*(function.acall("same") for _ in range(5)))

    server.say(*(lambda request, n=n: time.sleep(0.1 - n / 50) or "ABCDE"[n] for n in range(5)))
    live = asyncio.run(five(ask))
    assert sorted(live) == list("ABCDE")
    assert asyncio.run(five(reader().function("{{$input}}"))) == live
    again = reader().function("{{$input}}")
    assert [again("same") for _ in range(5)] == live
    with pytest.raises(sk.RecordingError, match="not as many samples"):
        again("same")


def test_each_row_of_a_map_gets_its_own_samples_back(kernel, server, ask):
    numbers, jitter = itertools.count(), random.Random(1)
    server.default = lambda request: time.sleep(jitter.random() / 100) or f"reply {next(numbers)}"

    def rows(kernel):
        kernel.function("{{$input}}", name="first")
        kernel.function("the same for all", name="second")
        kernel.function("{{first}} {{second}}", name="both")
        kernel["both"].map([0, 1, 2, 3] * 5)
        return sorted(
            (span.inputs["input"], [each.output for each in span.children[:2]])
            for span in kernel.traces[-1].root.children
        )

    assert rows(kernel) == rows(reader())


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"temperature": 0}, "temperature\n    recorded: (absent)\n    now:      0.0"),
        ({"model": "other"}, "recorded: 'test-model'\n    now:      'other'"),
        ({"returns": int}, "response_format"),
    ],
)
def test_a_miss_shows_the_difference_and_sends_nothing(server, ask, change, shown):
    ask("something else entirely")
    ask("a")
    with pytest.raises(sk.RecordingError) as raised:
        reader(base_url=server.url).function("a", **change)()
    assert shown in str(raised.value)
    assert "messages" not in str(raised.value)
    assert len(server.requests) == 2


def test_a_miss_deep_in_a_long_text_is_shown_in_place(ask):
    ask("word " * 500 + "cat")
    with pytest.raises(sk.RecordingError, match=r"messages\[0\]\.content\n.*word cat'\n.*word dog'"):
        reader().function("word " * 500 + "dog")()


def test_rerunning_a_cell_reuses_its_samples(shell, ask):
    shell.variables["ask"] = ask
    cells = [("ask('q'), ask('q')", "one"), ("ask('q')", "two"), ("ask('q')  # no id", None)]
    first = [shell.run(*cell) for cell in cells]
    assert first == [("reply 0", "reply 1"), "reply 2", "reply 3"]
    shell.run(f"%skrecord {PATH}")
    assert [shell.run(*cell) for cell in reversed(cells)] == first[::-1]
    assert shell.run("ask('q')  # edited", "two") == "reply 2"
    assert len(entries()) == 4


def test_errors_are_not_recorded_and_no_key_is(server):
    kernel = reader("auto", model="m", base_url=server.url, api_key="marker-key")
    server.say(error(400, "Bad marker-key"), Answer("", "length"), "Fine")
    for _ in range(2):
        with pytest.raises(sk.ModelError):
            kernel.function("a")()
    kernel.function("a")()
    kernel.recording.prune()
    assert [entry["reply"]["message"]["content"] for entry in entries()] == ["Fine"]
    assert "marker" not in PATH.read_text()
    assert reader().function("a")() == "Fine"


def test_warnings_replay_too(server, ask):
    server.say(Answer("Half", "length"))
    with pytest.warns(sk.SkWarning, match="cut off"):
        ask("a", max_tokens=1)
    with pytest.warns(sk.SkWarning, match="cut off"):
        reader().function("a", max_tokens=1)()


def test_a_long_tool_loop_grows_linearly_and_replays_in_another_process(kernel, server, ask):
    sizes = []
    kernel.add(lambda: sizes.append(PATH.stat().st_size) or "x" * 500, name="work")
    server.default = calls(call("main-work"))
    kernel.chat(tools=["main"], max_turns=41).send("Go")
    assert sizes[40] - sizes[20] < 1.1 * (sizes[20] - sizes[0])
    body = (
        f"kernel.record('{PATH}', 'replay'); kernel.add(lambda: 'x' * 500, name='work'); "
        "kernel.chat(tools=['main'], max_turns=41).send('Go')"
    )
    assert (script(server, body).wait(), len(server.requests)) == (0, 41)
    other = reader()
    other.add(
        iter(["x" * 500] * 30 + ["changed"]).__next__,
        name="work",
        metadata={"functions": {"work": {"description": ""}}},
    )
    with pytest.raises(sk.RecordingError, match=r"messages\[62\]\.content"):
        other.chat(tools=["main"]).send("Go")


def test_native_functions_run_for_real_unless_marked(kernel, ask):
    def register(kernel, day):
        def today() -> datetime.date:
            return datetime.date(2020, 1, day)

        return kernel.add(today, recorded=True)(), kernel.add(lambda: day, name="real")()

    assert register(kernel, 1) == (datetime.date(2020, 1, 1), 1)
    assert register(reader(), 2) == (datetime.date(2020, 1, 1), 2)
    with pytest.raises(sk.RecordingError, match="return type hint"):
        kernel.add(lambda: datetime.date.min, name="untyped", recorded=True)()


def test_a_torn_line_a_bom_and_crlf_lose_nothing(server, ask):
    ask("a")
    PATH.write_bytes(b"\xef\xbb\xbf" + PATH.read_bytes().replace(b"\n", b"\r\n\r\n") + b'{"key":"torn')
    reader("auto", base_url=server.url).function("b")()
    again = reader().function("{{$input}}")
    assert (again("a"), again("b")) == ("reply 0", "reply 1")


def test_two_processes_append_at_once(server):
    writers = [
        script(server, f"kernel.record('{PATH}'); [ask(f'{name}{{n}}' * 500) for n in range(60)]") for name in "ab"
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(entries()) == 120


def test_record_mode_keeps_the_old_replies_until_the_new_run_ends_well(server, ask):
    ask("both")
    ask("old only")
    before = PATH.read_bytes()
    server.say(error(400, "No"))
    assert script(server, f"kernel.record('{PATH}', 'record'); ask('both')").wait() == 1
    assert PATH.read_bytes() == before
    script(server, f"kernel.record('{PATH}', 'record'); ask('both'); os._exit(1)").wait()
    assert [reader().function(text)() for text in ("both", "old only")] == ["reply 2", "reply 1"]
    script(server, f"kernel.record('{PATH}', 'record'); ask('both')").wait()
    assert [entry["reply"]["message"]["content"] for entry in entries()] == ["reply 3"]


def test_pruning_keeps_what_was_used_and_what_others_added(kernel, server, shell, ask):
    chat = kernel.chat()
    chat.send("one")
    chat.send("two")
    ask("unused")
    kernel.record(PATH, "replay")
    with pytest.raises(sk.RecordingError, match="would empty it"):
        kernel.recording.prune()
    kernel.chat(messages=chat.messages[:2]).send("two")
    reader("auto", base_url=server.url).function("from another notebook")()
    shell.run("%skrecord --prune")
    assert [[message["content"] for message in entry["request"]["messages"]] for entry in entries()] == [
        ["one", "reply 0", "two"],
        ["from another notebook"],
    ]


def test_the_environment_overrides_the_mode(kernel, shell, ask, monkeypatch):
    ask("a")
    monkeypatch.setenv("SK_RECORD", "OFF")
    shell.run(f"%skrecord {PATH} --mode replay")
    assert (ask("a"), len(entries())) == ("reply 1", 1)
    monkeypatch.setenv("SK_RECORD", "repaly")
    with pytest.raises(sk.SkError, match=r"SK_RECORD must be one of.*Did you mean 'replay'"):
        kernel.record(PATH)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,age\n", "Line 1 of"),
        ('{"question": "a"}\n', "not an sk_magics recording"),
        ('{"format": "sk_magics recording", "version": 2}\n', "Upgrade"),
        ('{"format": "sk_magics recording", "version": 1}\n<<<<<<< HEAD\n', "Line 2 of"),
    ],
)
def test_another_file_is_refused_and_left_alone(kernel, content, message):
    PATH.write_text(content)
    with pytest.raises(sk.RecordingError, match=message):
        kernel.record(PATH, "record")
    assert PATH.read_text() == content


def test_threads_may_replay_and_record_at_once(kernel, server):
    ask, rows = kernel.function("{{$input}}"), [str(n) for n in range(200)]
    kernel.record("mixed.jsonl")
    for row in rows[::2]:
        ask(row)
    kernel.record(None)
    kernel.record("mixed.jsonl")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, rows)) == [f"echo: {row}" for row in rows]
    assert sorted(server.prompts) == sorted(rows)
    assert [len(trace.spans) for trace in kernel.traces] == [2] * 200


def test_a_miss_names_a_damaged_line(kernel):
    Path("torn.jsonl").write_text('{"format":"sk_magics recording","version":1}\n{"key":"a",}\n')
    kernel.record("torn.jsonl", "replay")
    with pytest.raises(sk.RecordingError, match="Line 2 of the file is damaged"):
        kernel.function("Hi")()
