"""A hostile server, interrupts and kills at seeded random points, and hostile input under a cap on memory and time."""

import collections
import contextlib
import random
import signal
import subprocess
import sys
import threading
import time

import pytest
from scripted_server import HANG_UP, Raw, call, calls, error

import sk_magics as sk

NOW = {"retry-after-ms": "1"}
HALF_A_STREAM = [{"choices": [{"delta": {"content": "Half"}}]}]


def hostile(seed, answer, share=0.3):
    """Answers well, or else fails in one of the ways that real servers and proxies do."""
    dice = random.Random(seed)
    faults = [
        HANG_UP,
        error(502, "Bad gateway", NOW),
        error(429, "Slow down", NOW),
        Raw("<html>Sign in</html>"),
        Raw('{"choices": [', headers={"Content-Type": "application/json"}),
        Raw(b"\xff\xfe\x00", headers={"Content-Encoding": "gzip"}),
        Raw({"choices": [None]}),
        Raw(HALF_A_STREAM),
        Raw("", status=42),
        lambda: time.sleep(0.6) or HANG_UP,
    ]

    def reply(request):
        fault = dice.choice(faults) if dice.random() < share else answer(request)
        return fault() if callable(fault) else fault

    return reply


def echo(request):
    return request["messages"][-1]["content"]


def test_a_map_through_a_hostile_server_is_right_and_pays_once(kernel, server):
    paid = collections.Counter()
    server.default = hostile(1, lambda request: paid.update([echo(request)]) or echo(request))
    kernel.configure(timeout=0.5, max_retries=1)
    rows, results = [str(n) for n in range(300)], None
    for _ in range(15):
        with contextlib.suppress(sk.MapError):
            results = kernel.function("{{$input}}").map(rows)
            break
    assert results == rows
    assert sum(paid.values()) < 330  # on a busy machine a few good replies outlast the timeout


def test_a_streamed_chat_through_a_hostile_server_stays_valid(kernel, server):
    kernel.add(lambda: "ok", name="work")
    server.default = hostile(2, lambda request: "Done" if echo(request) == "ok" else calls(call("main-work")), 0.5)
    kernel.configure(timeout=0.5, max_retries=0)
    chat, answers = kernel.chat(tools=["work"]), []
    for number in range(40):
        with contextlib.suppress(sk.ModelError):
            answers.append(chat.send(f"Job {number}", on_text=len).value)
    assert set(answers) == {"Done"}


def test_interrupts_at_random_points_lose_nothing_and_leave_nothing(kernel, server):
    dice, rows, main = random.Random(3), [str(n) for n in range(400)], threading.main_thread().ident
    ask, stops = kernel.function("{{$input}}"), set(dice.sample(range(1, 350, 30), 8))

    def reply(request):
        if int(echo(request)) in stops:
            stops.remove(int(echo(request)))
            signal.pthread_kill(main, signal.SIGINT)
            time.sleep(0.1)
        return echo(request)

    server.default, results = reply, None
    while results is None:
        with contextlib.suppress(KeyboardInterrupt):
            results = ask.map(rows, concurrency=1)
    assert (results, len(server.requests)) == (rows, 408)
    assert [each.name for each in threading.enumerate() if "engine" in each.name] == ["sk_magics-engine"]


def test_kills_at_random_points_lose_only_what_was_in_flight(server):
    code = (
        f"import sk_magics as sk; k = sk.Kernel('m', '{server.url}'); k.record('replies.jsonl'); "
        "assert k.function('{{$input}}').map(range(300), concurrency=4) == [str(n) for n in range(300)]"
    )
    kills = set(random.Random(4).sample(range(10, 290, 20), 4))
    server.default = lambda request: (len(server.requests) in kills and child.kill()) or echo(request)
    for _ in range(5):
        child = subprocess.Popen([sys.executable, "-W", "error", "-c", code], stderr=subprocess.PIPE)
        complaints = child.communicate(timeout=120)[1]
    assert (child.returncode, complaints) == (0, b"")
    assert len(server.requests) <= 300 + 4 * 4


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_hostile_input_is_refused_within_a_cap_on_memory_and_time():
    code = """
import json, resource
import sk_magics as sk
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
kernel = sk.Kernel()
kernel.add(lambda value: value, name="same")
loop = []
loop.append(loop)
step = lambda i, ref: {"id": f"s{i}", "function": "same", "args": {"value": {"ref": ref}}}
steps = lambda n, ref: json.dumps({"steps": [step(i, ref(i)) for i in range(n)]})
attempts = [
    lambda: kernel.function("{{ f " + "a='b' " * 800_000 + "}}"),
    lambda: kernel.function("{{$a}}" * 200_000 + "{{$}}"),
    lambda: kernel.function('<message role="user">' * 200_000),
    lambda: kernel.function("{{$input}}").render(loop),
    lambda: kernel.load_plan(steps(10_000, lambda i: f"s{(i + 1) % 10_000}")),
    lambda: kernel.load_plan(steps(10_000, lambda i: f"t{i}")),
    lambda: kernel.load_plan(steps(100_000, lambda i: "s0")),
    lambda: kernel.load_plan("<plan>" + "<a>" * 500_000 + "</a>" * 500_000 + "</plan>"),
    lambda: kernel.load_plan("<plan " * 1_000_000),
    lambda: kernel.load_plan('{"steps": ' + "[" * 1000 + "]" * 1000 + "}"),
]
for attempt in attempts:
    try:
        attempt()
    except sk.SkError as error:
        print(len(str(error)) < 10_000)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True"] * 10
