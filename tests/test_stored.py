"""Files that a release wrote. They are never made again, and every later release must open them."""

import shutil
from pathlib import Path

import pytest

import sk_magics as sk


@pytest.fixture(autouse=True)
def stored(isolated):
    shutil.copytree(Path(__file__).parent / "stored" / "version_1", ".", dirs_exist_ok=True)


def test_recording():
    kernel = sk.Kernel()
    kernel.record("recording.jsonl", "replay")
    assert kernel.function("Name the capital of {{$input}}.", temperature=0)("Peru") == "The capital of Peru is Lima."


def test_journal():
    shutil.copytree("journals", "cache/journals")
    ask = sk.Kernel(model="local").function("Name the capital of {{$input}}.", temperature=0)
    assert ask.map(["Peru"]) == ["The capital of Peru is Lima."]


def test_plan(kernel):
    kernel.import_core("text")
    assert kernel.load_plan(Path("plan.json").read_text(), note=" a ").run().value == "A"


def test_chat(kernel):
    assert [each["role"] for each in kernel.load_chat("chat.json").messages] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]


def test_trace():
    trace = sk.Trace.load("trace.json")
    assert [span.kind for span in trace.spans] == ["chat", "model", "native", "model"]
    assert trace.spans[-1].inputs["messages"][-1]["content"] == "42"


def test_memory():
    record = sk.Kernel(model="local").memory("notes", "memory.db").get("hours")
    assert (record.text, record.metadata) == ("The lab closes at six.", {"floor": 2})


def test_exported_skill(kernel):
    kernel.import_skills("quiz")
    assert repr(kernel["quiz.count"]) == "quiz.count(input, unit = 'words') -> int"
