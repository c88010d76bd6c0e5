"""Python functions whose results are replayed."""

import subprocess
import sys
from pathlib import Path

import pytest
from scripted_server import call, calls

import sk_magics as sk


def weather(day: str, city: str, token: str) -> str:
    return {"today": f"Rain in {city}"}[day]


def added(kernel, mode, city="Oslo", token="first-token"):
    kernel.record(None)
    kernel.record("calls.jsonl", mode)
    hidden = {name: {"suppress": True, "default": value} for name, value in (("city", city), ("token", token))}
    return kernel.add(weather, recorded=True, metadata={"functions": {"weather": {"parameters": hidden}}})


def test_a_suppressed_value_counts_unless_it_is_a_secret(kernel):
    added(kernel, "auto")("today")
    assert added(kernel, "replay", token="a-readers-own")("today") == "Rain in Oslo"
    assert added(kernel, "auto", city="Rome")("today") == "Rain in Rome"
    assert "first-token" not in Path("calls.jsonl").read_text()


def test_a_chat_that_went_on_from_an_error_replays(kernel, server):
    server.say(*(calls(call("main-weather", {"day": day})) for day in ("never", "today")), "Rain")
    transcripts = []
    for mode in ("auto", "replay"):
        added(kernel, mode)
        (chat := kernel.chat(tools=["weather"])).send("Weather?")
        transcripts.append(chat.messages)
    assert transcripts[0] == transcripts[1]
    assert transcripts[1][2]["content"] == "Error: KeyError: 'never'"


@pytest.mark.parametrize(("value", "cause"), [(object(), "cannot tell one object"), ([float("inf")], "not replay")])
def test_what_would_replay_wrongly_is_refused(kernel, value, cause):
    kernel.record("calls.jsonl")
    with pytest.raises(sk.RecordingError, match=cause):
        kernel.add(lambda value: value, name="same", recorded=True)(value)


def test_a_fresh_recording_that_ends_in_an_error_keeps_the_old_replies():
    code = "import sk_magics as sk; k = sk.Kernel(); k.record('calls.jsonl', 'record'); f = k.add(abs, recorded=True);"
    for calls_made in ("f(1); f(2)", "f(1); 1 / 0"):
        subprocess.run([sys.executable, "-c", code + calls_made], capture_output=True)
    kernel = sk.Kernel()
    kernel.record("calls.jsonl", "replay")
    assert kernel.add(abs, recorded=True)(2) == 2
