"""Checks at scale that have no peer: parallel plans, long chats, large maps and a large trace in the browser.

python benchmarks/scale.py [NAME ...]
"""

import json
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import mock_server
import psutil
from mock_server import MODEL, Script, requests_at
from workloads import texts, timed, tools

import sk_magics as sk


def prompt_at(url):
    kernel = sk.Kernel(model=MODEL, base_url=url)
    return kernel, kernel.function("Say the opposite: {{$input}}", name="opposite")


def plans(origin):
    latency = 0.2
    kernel, opposite = prompt_at(Script(latency).at(origin))
    opposite("Warm up.")
    for depth in (1, 3):
        steps = [
            {
                "id": f"{n}.{level}",
                "function": "opposite",
                "args": {"input": {"ref": f"{n}.{level - 1}"} if level else "a"},
            }
            for n in range(8)
            for level in range(depth)
        ]
        wall = timed(kernel.load_plan(json.dumps({"steps": steps})).run).wall
        path = depth * latency
        print(f"8 branches of {depth}: {wall / path:.2f} of the critical path, {8 * path / wall:.1f} times sooner")


def chat(origin):
    kernel, _ = prompt_at(url := Script(turns=2010).at(origin))
    for tool in tools():
        kernel.add(tool, skill="pages")
    kernel.chat(tools=["pages"], max_turns=2011, reducer=sk.ToolTurnReducer(10, 1)).send("Read every page.")
    log = requests_at(url)
    for turn in (20, 200, 2000):
        gaps = [log[at + 1][0] - log[at][0] for at in range(turn - 8, turn + 8)]
        print(f"turn {turn:,}: {log[turn][1]:,} bytes, {statistics.median(gaps) * 1e3:.2f} ms")


def maps(origin):
    _, opposite = prompt_at(Script().at(origin))
    opposite("Warm up.")
    process, sizes = psutil.Process(), []

    def watch():
        while True:
            sizes.append(process.memory_info().rss)
            time.sleep(0.02)

    before = process.memory_info().rss
    threading.Thread(target=watch, daemon=True).start()
    for rows in (20_000, 200_000):
        inputs = texts(rows)
        timing = timed(opposite.map, inputs)
        held = sum(map(sys.getsizeof, [inputs, *inputs, timing.result, *timing.result]))
        print(
            f"{rows:,} rows: {timing.wall:.1f} s, {(max(sizes) - before - held) / 1e6:.0f} MB beyond rows and results"
        )


def widget(origin):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from lab import Lab, chromium

    spans = "import sk_magics as sk\nsk.get_kernel().add(lambda n: n, name='same').map(range(9999));"
    scroll = """async (tree) => {
        const start = performance.now();
        for (let frame = 0; frame < 120; frame++, tree.scrollTop += 2000) await new Promise(requestAnimationFrame);
        return 120000 / (performance.now() - start);
    }"""
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        lab = Lab(Path(folder), browser)
        try:
            lab.start()
            lab.create("trace.ipynb", f"%load_ext sk_magics\n{spans}", "%sktrace", "%sktrace")
            lab.run(0)
            for at, label in ((1, "as the first widget"), (2, "after that")):
                wall = timed(lambda at: lab.run(at).get_by_role("treeitem").first.wait_for(), at).wall
                print(f"10,000 spans, {label}: {wall:.2f} s")
            print(f"scrolling: {lab.cell(2).get_by_role('tree').evaluate(scroll):.0f} frames a second")
        finally:
            lab.stop()


if __name__ == "__main__":
    checks = {check.__name__: check for check in (plans, chat, maps, widget)}
    with mock_server.serving() as origin, tempfile.TemporaryDirectory() as os.environ["SK_CACHE_DIR"]:
        for name in sys.argv[1:] or checks:
            checks[name](origin)
