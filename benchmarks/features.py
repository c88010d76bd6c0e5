"""Time each feature through the Python API and the magics, at a usual size and at ten times that.

    python benchmarks/features.py [NAME ...]

A growth near 10 is linear. The magics run in an IPython shell, and the model is a mock with no latency.
"""

import contextlib
import io
import json
import os
import sys
import tempfile
import time
import types
from pathlib import Path

import mock_server
import pandas
from IPython.core.interactiveshell import InteractiveShell
from mock_server import MODEL, Script
from workloads import texts, tools

import sk_magics as sk

PROMPT = "Say the opposite: {{$input}}"
FEATURES = {}


def feature(unit, usual):
    """Register a function that prepares a size, and gives the Python code and the cell to time."""
    return lambda prepare: FEATURES.setdefault(prepare.__name__, (prepare, unit, usual))


def chain(size):
    steps = [{"id": f"s{n}", "function": "text.trim", "args": {"input": {"ref": f"s{n - 1}"}}} for n in range(1, size)]
    return json.dumps({"steps": [{"id": "s0", "function": "text.trim", "args": {"input": "a"}}, *steps]})


@feature("variables", 100)
def define(kernel, given, size):
    given["template"] = " ".join(f"Say {{{{$v{n}}}}}." for n in range(size))
    return "kernel.function(template, name='f')", f"%%skfunction f\n{given['template']}"


@feature("rows in a prompt", 1000)
def render(kernel, given, size):
    given["frame"] = pandas.DataFrame({"text": texts(size), "number": range(size)})
    return "opposite.render(frame)", None


@feature("functions", 100)
def register(kernel, given, size):
    source = "".join(f"def f{n}(text: str, times: int = 1) -> str:\n    'Repeat a text.'\n" for n in range(size))
    given["module"] = types.ModuleType("many")
    exec(source, vars(given["module"]))
    return "kernel.add(module)", f"%%sknative\n{source}"


def define_many(kernel, size):
    for n in range(size):
        kernel.function(PROMPT, name=f"f{n}", skill="many", temperature=0)


@feature("prompts", 30)
def export_skill(kernel, given, size):
    define_many(kernel, size)
    return "kernel.export_skill('many', 'out')", "%skexport many out"


@feature("prompts", 30)
def import_skills(kernel, given, size):
    define_many(kernel, size)
    kernel.export_skill("many", "out")
    return "kernel.import_skills('out')", "%skimport out"


@feature("functions", 100)
def browse(kernel, given, size):
    define_many(kernel, size)
    return "kernel.functions.search('many')", "%skills many"


@feature("chunks", 2000)
def stream(kernel, given, size):
    kernel.configure(base_url=Script(chunks=size).at(given["origin"]))
    return "list(opposite.stream('Hi'))", "%%skchat\nHi"


@feature("turns", 200)
def reduced_chat(kernel, given, size):
    kernel.configure(base_url=Script(turns=size).at(given["origin"]))
    for tool in tools():
        kernel.add(tool, skill="pages")
    return (
        f"kernel.chat(tools=['pages'], max_turns={size + 1}, reducer=sk.ToolTurnReducer(10, 1)).send('Read')",
        f"%%skchat --tools pages --max-turns {size + 1} --keep 10 1\nRead",
    )


@feature("steps", 100)
def plan(kernel, given, size):
    kernel.import_core("text")
    given["text"] = chain(size)
    return f"kernel.load_plan(text).run({size})", f"plan = kernel.load_plan(text)\nplan.run({size})\nsk.show(plan)"


@feature("rows", 2000)
def map_frame(kernel, given, size):
    given["frame"] = pandas.DataFrame({"input": texts(size)})
    return "opposite.map(frame)", None


@feature("rows", 500)
def compare(kernel, given, size):
    given["rows"] = texts(size)
    return "repr(sk.compare([opposite, opposite.using(temperature=1)], rows, expected=rows))", None


@feature("replies", 10_000)
def open_recording(kernel, given, size):
    kernel.record("one.jsonl")
    given["opposite"]("Hi")
    kernel.record(None)
    *head, line = Path("one.jsonl").read_text().splitlines()
    entries = (json.dumps({**json.loads(line), "key": f"{n:024x}"}) for n in range(size))
    Path("many.jsonl").write_text("\n".join([*head, *entries]))
    return "kernel.record('many.jsonl')", "%skrecord many.jsonl"


@feature("spans", 1000)
def trace(kernel, given, size):
    kernel.add(lambda text: text, name="same").map(texts(size - 1))
    return "kernel.traces[-1].to_html()", "%sktrace"


@feature("paragraphs", 300)
def memory(kernel, given, size):
    kernel.configure(embedding_model="mock")
    given["rows"] = texts(size)
    return "kernel.memory('notes').save_many(rows)", "%%skmemory notes\n" + "\n\n".join(given["rows"])


def seconds(shell, origin, prepare, size, interface):
    """One run in a new kernel and a new folder, or None if the feature has no such interface."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["SK_CACHE_DIR"] = folder
        sk.get_kernel.cache_clear()
        kernel = sk.get_kernel()
        kernel.configure(model=MODEL, base_url=Script().at(origin))
        shell.user_ns.update(sk=sk, kernel=kernel, origin=origin, opposite=kernel.function(PROMPT))
        if not (code := prepare(kernel, shell.user_ns, size)[interface]):
            return None
        started = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            shell.run_cell(code).raise_error() if interface else shell.ex(code)
        return time.perf_counter() - started


def main(names):
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "sk_magics")
    print(
        f"{'':40}", *(f"{title:>12}" for way in ("Python", "Magic") for title in (f"{way}, ms", "10 times", "growth"))
    )
    with mock_server.serving() as origin:
        for name in names or FEATURES:
            prepare, unit, usual = FEATURES[name]
            cells = []
            for interface in (0, 1):
                if seconds(shell, origin, prepare, usual, interface):  # this first run does the imports
                    small, large = (
                        min(seconds(shell, origin, prepare, size, interface) for _ in range(2))
                        for size in (usual, usual * 10)
                    )
                    cells += [f"{small * 1e3:,.1f}", f"{large * 1e3:,.1f}", f"{large / small:.1f}"]
            print(f"{f'{name}, {usual:,} {unit}':40}", *(f"{cell:>12}" for cell in cells), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
