import json
import subprocess
import sys
from pathlib import Path

import pytest
from scripted_server import call, calls, error

import sk_magics as sk

PLAN = json.dumps(
    {"steps": [{"id": "a", "function": "main.shout", "args": {"text": {"ref": "review"}}}], "result": "a"}
)
SHOUT = "%%sknative\ndef shout(text: str) -> str:\n    return text.upper()"


def names(kernel):
    return [each.qualified_name for each in kernel.functions]


def test_loading_is_light_and_patches_nothing():
    code = """
import asyncio, sys, threading
from IPython import InteractiveShell
shell, run = InteractiveShell.instance(), asyncio.run
threads = threading.active_count()
shell.run_line_magic("load_ext", "sk_magics")
assert asyncio.run is run and threading.active_count() == threads
print(*sys.modules.keys() & {"openai", "pydantic", "numpy", "pandas", "ipywidgets", "aiohttp"}, end="")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""


def test_unloading_undoes_it(shell):
    shell.run("%unload_ext sk_magics")
    assert shell.ipython.find_cell_magic("skfunction") is None
    shell.run("%load_ext sk_magics")
    shell.run("%reload_ext sk_magics")
    assert "--temperature" in shell.ipython.find_cell_magic("skfunction").__doc__


def test_a_prompt_cell_is_a_function(shell, kernel, server):
    shell.run("price = 3; tone = 'from the notebook'")
    shell.run(
        '%%skfunction say --skill style --description "cost in $price {x}" --temperature 0 --max_tokens 9 --stop "\\n" '
        '--param "input=What\'s said" --default tone=warm  # a comment\n'
        '{"a": 1} {{$input}} {{$tone}}\n'
    )
    assert shell.run("say('{{$tone}}')") == 'echo: {"a": 1} {{$tone}} warm'
    assert (kernel["style.say"].description, kernel["say"].parameters[0].description) == (
        "cost in $price {x}",
        "What's said",
    )
    assert [server.requests[0][name] for name in ("temperature", "max_tokens", "stop")] == [0, 9, ["\n"]]


@pytest.mark.parametrize(
    ("hint", "reply", "shown"),
    [
        ("int", "3", "3"),
        ('Literal["very good", "bad"]', "very good", "'very good'"),
        ("\"Literal['a', 'b'] | None\"", "null", "None"),
        ("list[Point]", '[{"x": "1"}]', "[Point(x=1)]"),
    ],
)
def test_returns(shell, server, hint, reply, shown):
    shell.run("import dataclasses\n@dataclasses.dataclass\nclass Point:\n    x: int")
    shell.run(f"%%skfunction f --returns {hint} --seed 1\nGo")
    server.say(reply)
    assert shell.run("repr(f())") == shown


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%skfunction f --temprature 0\nx", "Did you mean --temperature"),
        ("%%skfunction\nx", "required: name"),
        ("%%skfunction class\nx", "cannot be the name"),
        ("%%skfunction f --description it's\nx", "quote is not closed"),
        ("%%skfunction f --returns print(1)\nx", "takes a type"),
        ("%%skfunction f --default tone=a\n{{$tune}}", "Did you mean 'tune'"),
        ("%%skplan\nUse {{$nothing}}", "no such variable"),
        ("%sknative nothing", "not defined"),
        ("%sktrace", "Nothing has run"),
        ("%skchat nobody", "existing chat"),
    ],
)
def test_mistakes_are_short_errors(shell, cell, message):
    with pytest.raises(sk.SkError, match=message) as raised:
        shell.run(cell)
    assert len(raised.value._render_traceback_()) == 1


def test_a_native_cell_registers_what_it_defines(shell, kernel):
    shell.run("def earlier(): pass")
    shell.run(
        "%%sknative --skill tools\nfrom os.path import join\nLIMIT = 2\n"
        "def double(n: int):\n    def inner(): pass\n    return n * LIMIT\n"
        "def _hidden(): pass\nclass Counter:\n    async def next(self): return 1"
    )
    assert (names(kernel), kernel["double"]("4"), shell.run("double('4')")) == (["tools.double", "tools.next"], 8, "44")


def test_a_native_line_registers_existing_objects(shell, kernel):
    shell.run(
        "import textwrap\nclass City:\n    def __init__(self, name): self.n = name\n    def name(self): return self.n"
    )
    shell.run('%sknative City("San Marino") textwrap.dedent --skill mixed --confirm')
    assert (names(kernel), kernel["name"](), kernel["dedent"].confirm) == (
        ["mixed.name", "mixed.dedent"],
        "San Marino",
        True,
    )


def test_rerunning_a_cell_replaces_what_it_defined(shell, kernel):
    for version in range(3):
        shell.run(f"%%skfunction prompt_{version}\nText", cell_id="one")
        shell.run(f"%%sknative\ndef native_{version}(): pass", cell_id="two")
        shell.run(f"%%skfunction same\nText {version}")
    assert (sorted(names(kernel)), kernel["same"]()) == (
        ["main.native_2", "main.prompt_2", "main.same"],
        "echo: Text 2",
    )


def test_skconfig(shell, kernel):
    shell.run("%skconfig --model other --temperature 0.5 --token-limit 1000")
    kernel.function("Hi")()
    shell.run("%skconfig --unset temperature")
    lines = [" ".join(line.split()) for line in repr(shell.run("%skconfig")).splitlines()]
    assert (lines[0], lines[-2]) == ("model other (argument)", "token limit 1,000 (argument)")
    assert lines[-1].startswith("used so far 1 request, 15 tokens")
    assert "temperature" not in str(lines)


def test_skplan_reads_variables_and_runs_only_when_asked(shell, server):
    shell.run(SHOUT)
    shell.run("review = 'fine'")
    server.default = PLAN
    shell.run("%%skplan plan\nShout {{$review}}")
    assert shell.run("plan.result") is None
    shell.run("%%skplan plan --run\nShout {{$review}}")
    assert shell.run("plan.result") == "FINE"


def test_sktrace_shows_the_last_or_an_earlier_run(shell, kernel, capsys):
    for name in ("first", "second"):
        kernel.function("Hi", name=name)()
    for line, name in (("", "second"), ("1", "first"), ("-2", "first")):
        shell.run(f"%sktrace {line}")
        assert f"Trace of main.{name}" in capsys.readouterr().out
    with pytest.raises(sk.SkError, match="Runs 1 to 2 are kept"):
        shell.run("%sktrace 3")


def test_a_named_chat_remembers_and_a_one_off_does_not(shell, server):
    shell.run(SHOUT)
    shell.run("facts = {'a': '{{$b}}'}")
    server.say(calls(call("main-shout", {"text": "hi"})))
    assert shell.run('%%skchat talk --system "Be kind" --tools main\nRead {{$facts}} {{other}}').value == "echo: HI"
    shell.run("%%skchat talk\nMore")
    shell.run("%%skchat\nAlone")
    assert server.prompts[0] == 'Read {"a": "{{$b}}"} {{other}}'
    assert [(len(each["messages"]), "tools" in each) for each in server.requests] == [
        (2, True),
        (4, True),
        (6, True),
        (1, False),
    ]
    assert shell.run("%skchat talk --reset").messages == [{"role": "system", "content": "Be kind"}]


def test_rerunning_a_chat_cell_replaces_its_exchange(shell, server):
    for text, cell_id in (("one", "a"), ("two", "b"), ("three", "c"), ("TWO", "b")):
        shell.run(f"%%skchat talk\n{text}", cell_id)
    server.say(error(400, "No"))
    with pytest.raises(sk.ModelError):
        shell.run("%%skchat talk\nfails", "a")
    assert [each["content"] for each in shell.variables["talk"].messages[::2]] == ["one", "TWO", "three"]
    assert [each["content"] for each in server.requests[3]["messages"]] == ["one", "echo: one", "TWO"]


def test_skexport_and_skimport(shell, kernel):
    shell.run("%%skfunction greet --skill social\nGreet {{$input}}")
    shell.run('%skexport social "my skills"')
    assert Path("my skills/social/greet/skprompt.txt").exists()
    shell.run('%skimport "my skills/social" --skill copy')
    shell.run("%skimport text")
    assert (kernel["copy.greet"]("Ada"), kernel["text.uppercase"]("a")) == ("echo: Greet Ada", "A")
