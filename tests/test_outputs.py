"""What cells leave in a notebook, seen from a real kernel, and what Tab offers."""

import json
import time

import pytest
from IPython.core.completer import provisionalcompleter
from scripted_server import Raw

WIDGET = "application/vnd.jupyter.widget-view+json"
MARKUP = "<img src=x onerror=alert(1)> ![a](http://127.0.0.1/a.png) [b](javascript:alert(1))"
PLAN = json.dumps({"steps": [{"id": "a", "function": "ask", "args": {"input": {"ref": "text"}}}], "result": "a"})


def static(outputs):
    return [each for each in outputs if WIDGET not in each]


def test_a_plan_is_a_widget_and_then_a_static_view_of_its_own(session, server):
    session.run("text = 'Hello'")
    server.say(PLAN)
    widget, lasting = session.saved("%%skplan plan --run\nAsk {{$text}}")
    assert (set(widget), set(lasting)) == ({WIDGET, "text/plain"}, {"text/html", "text/plain"})
    assert "echo: Hello" in lasting["text/html"]
    assert lasting["text/plain"].splitlines()[1:] == [
        "  a = main.ask(input=$text) → 'echo: Hello'",
        "Result: 'echo: Hello'",
    ]


def test_saved_views_are_the_same_in_every_run(session):
    first, second = (static(session.saved("ask('Hello');\n%sktrace")) for _ in range(2))
    assert first == second != []


def test_what_a_model_writes_stays_text(session, server):
    server.default = lambda request: MARKUP
    session.run(f"kernel.function('Hi', name='hi', description={MARKUP!r})")
    for cell in ("%%skchat talk\nHi", "talk", "%sktrace", "%skills"):
        (view,) = static(session.saved(cell))
        assert "&lt;img" in view["text/html"]
        assert "<img" not in view["text/html"] and 'href="javascript' not in view["text/html"]


def test_a_huge_result_adds_little_to_the_notebook(session, server):
    session.run("text = 'Hello'")
    server.say(PLAN, "word " * 1_000_000)
    for cell in ("%%skplan plan --run\nAsk {{$text}}", "%sktrace"):
        assert len(json.dumps([each["content"] for each in session.messages(cell)][-6:])) < 100_000


def test_reruns_leak_no_widgets(session):
    session.run("ask('Hello')\nfrom ipywidgets.widgets.widget import _instances")
    session.run("%sktrace")
    before = session.run("len(_instances)")
    for _ in range(200):
        session.messages("%sktrace")
    assert session.run("len(_instances)") == before


def test_a_stream_shows_early_with_few_redraws_and_leaves_one_output(session, server):
    def slowly():
        for at in range(5000):
            time.sleep(0.05 if at % 500 == 0 else 0)
            yield {"choices": [{"delta": {"content": f"w{at} "}}]}
        yield {"choices": [{"delta": {}, "finish_reason": "stop"}]}

    server.default = lambda request: Raw(slowly())
    redraws = [each for each in session.messages("%%skchat\nHi") if each["msg_type"] == "update_display_data"]
    drawn = [each["content"]["data"].get("text/html", "") for each in redraws]
    assert len(drawn) < 500
    assert any("w" in each and "w4999" not in each for each in drawn)
    (answer,) = session.saved("%%skchat\nHi")
    assert answer["text/plain"].startswith("w0 w1 ")


def test_a_maps_progress_shows_in_its_cell_and_is_not_saved(session):
    published = session.messages("ask.map(range(50), concurrency=8)[-1]")
    assert any("of 50 rows" in each["content"].get("data", {}).get("text/html", "") for each in published)
    assert session.saved("ask.map(range(50), concurrency=8)[-1]") == [{"text/plain": "'echo: 49'"}]


def test_a_terminal_gets_clean_text(shell, server, capsys):
    shell.run("%%skfunction ask\n{{$input}}")
    shell.run("ask('Hi');")
    capsys.readouterr()
    shell.run("%sktrace")
    assert capsys.readouterr().out.splitlines() == [
        "Trace of main.ask: 1 request, 15 tokens, cost unknown",
        "  semantic main.ask → 'echo: Hi'",
        "    model test-model → 'echo: Hi'",
    ]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("%%skfunction f --temp", "--temperature"),
        ("%%skchat --tools sty", "style"),
        ("%skexport st", "style"),
        ("%%skfunction f\n{{style.op", "style.opposite"),
        ("%%skplan\nFlip {{$rev", "review"),
        ("opposite(to", "tone="),
    ],
)
def test_tab(shell, typed, offered):
    shell.run("review = 'Good'")
    shell.run("%%skfunction opposite --skill style\n{{$input}} {{$tone}}")
    with provisionalcompleter():
        assert offered in [each.text for each in shell.ipython.Completer.completions(typed, len(typed))]
