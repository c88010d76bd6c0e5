"""One workload for one client, in that client's environment. `peers.py` runs it as: CLIENT WORKLOAD ORIGIN."""

import asyncio
import functools
import importlib
import inspect
import json
import sys
import time
from typing import NamedTuple

from mock_server import ANSWER, MODEL, Script, requests_at

ROWS, CALLS, TURNS, CHUNKS, STREAMS, LATENCY = 2000, 500, 200, 2000, 5, 0.05
RATE_LIMIT = Script(LATENCY, limit="bucket", failures=0.02)

_runner = asyncio.Runner()


class Timing(NamedTuple):
    result: object
    wall: float
    cpu: float


def timed(work, *arguments):
    """Time a function, sync or async. CPU time counts every thread of this process."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    result = _runner.run(result) if inspect.iscoroutine(result) else result
    return Timing(result, time.perf_counter() - wall, time.process_time() - cpu)


def texts(count):
    return [f"Talk number {number} was superb." for number in range(count)]


def tools(count=20):
    def numbered(number):
        def tool(query: str) -> str:
            """Fetch a page of text."""
            return query.ljust(1000, ".")

        tool.__name__ = tool.__qualname__ = f"tool_{number:02}"
        return tool

    return [numbered(number) for number in range(count)]


def client_at(name, url):
    return importlib.import_module(f"clients.{name}").Client(url, MODEL)


def warm_client(name, url):
    """A client that has made a call, and so has done its imports."""
    client = client_at(name, url)
    timed(client.calls, ["Warm up."])
    return client


def start(name, origin):
    importing = timed(importlib.import_module, f"clients.{name}").wall
    making = timed(client_at, name, Script().at(origin))
    return {"import": importing, "first reply": importing + making.wall + timed(making.result.calls, texts(1)).wall}


def load(name, origin):
    from IPython.core.interactiveshell import InteractiveShell

    return {"load": timed(InteractiveShell.instance().run_line_magic, "load_ext", name).wall}


def call(name, origin):
    timing = timed(warm_client(name, Script().at(origin)).calls, texts(CALLS))
    assert timing.result == [ANSWER] * CALLS
    return {"call": timing.cpu / CALLS * 1e3}


def mapping(concurrency, name, origin):
    timing = timed(warm_client(name, Script(LATENCY).at(origin)).map, texts(ROWS), concurrency)
    assert timing.result == [ANSWER] * ROWS
    return {f"map{concurrency}": ROWS / timing.wall, f"row{concurrency}": timing.cpu / ROWS * 1e3}


def loop(name, origin):
    timed(client_at(name, Script(turns=1).at(origin)).loop, "Warm up.", tools(), 2)
    url = Script(turns=TURNS).at(origin)
    timing = timed(client_at(name, url).loop, "Read every page.", tools(), TURNS + 1)
    log = requests_at(url)
    assert (timing.result, len(log)) == (ANSWER, TURNS + 1) and log[-1][1] > 1000 * TURNS
    return {"loop": timing.wall}


def stream(name, origin):
    client = client_at(name, Script(chunks=CHUNKS).at(origin))
    _warm_up, *timings = [timed(client.stream, text) for text in texts(1 + STREAMS)]
    assert all(len(timing.result) >= CHUNKS for timing in timings)
    return {"chunk": sum(timing.cpu for timing in timings) / STREAMS / CHUNKS * 1e6}


def cache(name, origin):
    client = warm_client(name, url := Script().at(origin))
    if not hasattr(client, "open_cache"):
        return {}
    for _pass in ("fill", "hit"):
        client.open_cache()
        timing = timed(client.calls, texts(CALLS))
    assert (timing.result, len(requests_at(url))) == ([ANSWER] * CALLS, 1 + CALLS)
    return {"hit": timing.wall / CALLS * 1e3}


def limited(name, origin):
    timing = timed(warm_client(name, RATE_LIMIT.at(origin)).map, texts(ROWS), None)
    return {"limited": timing.wall, "lost": ROWS - timing.result.count(ANSWER)}


WORKLOADS = {
    "start": start,
    "load": load,
    "call": call,
    "map64": functools.partial(mapping, 64),
    "map256": functools.partial(mapping, 256),
    "loop": loop,
    "stream": stream,
    "cache": cache,
    "limited": limited,
}

if __name__ == "__main__":
    client, workload, origin = sys.argv[1:]
    print(json.dumps(WORKLOADS[workload](client, origin)))
