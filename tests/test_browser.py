"""The widgets in real JupyterLab, in headless Chromium."""

import json
import threading

import pytest
from lab import Lab, chromium
from playwright.sync_api import expect
from scripted_server import call, calls

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=window.hit=1> ![a](http://127.0.0.1:9/a.png) **bold**"
STEPS = [
    {"id": "asked", "function": "main.ask", "args": {"input": {"ref": "review"}}},
    {"id": "signed", "function": "main.sign", "args": {"text": {"ref": "asked"}, "name": "Ann"}},
]
SKILLS = '''review = "Superb"
kernel.function("Say: {{$input}}", name="ask", description="Repeat a text")

def sign(text: str, name: str) -> str:
    """Put a name under a text."""
    return f"{text} by {name}"
'''


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def running_lab(browser, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"), browser)
    try:
        lab.start()
        yield lab
    finally:
        lab.stop()


@pytest.fixture
def lab(running_lab):
    yield running_lab
    running_lab.close()
    assert running_lab.script_errors == []


@pytest.fixture
def notebook(lab, server, request):
    """Opens a notebook of some cells. They are numbered from 1, after one that sets the kernel up."""

    def create(*cells, confirm=False):
        setup = f"%load_ext sk_magics\n%skconfig --model m --base-url {server.url}\nimport sk_magics as sk\n"
        setup += f"kernel = sk.get_kernel()\n{SKILLS}kernel.add(sign, confirm={confirm});"
        lab.create(f"{request.node.name}.ipynb", setup, *cells)
        lab.run(0)

    return create


def button(inside, name):
    return inside.get_by_role("button", name=name, exact=True)


def test_a_plan_is_stepped_edited_rerun_saved_and_reopened(lab, notebook, server):
    server.say(json.dumps({"steps": STEPS, "result": "signed"}))
    notebook("%%skplan plan\nRepeat {{$review}} and sign it", "plan.result, plan.selected.id")
    plan = lab.run(1)
    expect(plan.locator(".node.pending")).to_have_count(2)
    expect(plan.locator(".sk-saved")).to_be_hidden()

    button(plan, "Step").click()
    expect(plan.locator(".node.done")).to_have_count(1)
    expect(plan.locator(".edge-label").last).to_contain_text("echo: Say: Superb")
    button(plan, "Run").click()
    expect(plan.locator(".footer")).to_contain_text("echo: Say: Superb by Ann")

    plan.locator(".node").last.click()
    plan.get_by_label("name", exact=True).fill("Bo")
    button(plan, "Apply").click()
    expect(plan.locator(".node.stale")).to_have_count(1)
    button(plan, "Re-run from here").click()
    expect(plan.locator(".footer")).to_contain_text("Superb by Bo")
    assert server.prompts[1:] == ["Say: Superb"]
    expect(lab.run(2)).to_contain_text("('echo: Say: Superb by Bo', 'signed')")

    plan.get_by_label("name", exact=True).fill("Bo and Cy")
    button(plan, "Re-run from here").click()
    expect(plan.locator(".footer")).to_contain_text("Superb by Bo and Cy")

    plan.get_by_role("tab", name="Trace").click()
    expect(plan.get_by_role("treeitem")).to_contain_text("main.sign")
    button(plan, "Copy as Python").click()
    expect(plan.locator(".footer")).to_contain_text("name=")

    assert "widgets" not in lab.save().metadata
    lab.close()
    lab.open(lab.name)
    expect(lab.cell(1).locator(".sk-saved")).to_be_visible()
    expect(lab.cell(1).locator(".sk-saved")).to_contain_text("Superb by Bo")
    expect(lab.cell(1).get_by_text("Error displaying widget").filter(visible=True)).to_have_count(0)


def test_a_steps_state_shows_while_its_cell_runs(lab, notebook, server):
    released = threading.Event()
    server.say(json.dumps({"steps": STEPS, "result": "signed"}), lambda request: released.wait(60) and "Late")
    notebook("%%skplan --run\nRepeat {{$review}} and sign it")
    plan = lab.run(1, wait=False)
    expect(plan.locator(".node.running")).to_contain_text("main.ask")
    released.set()
    expect(plan.locator(".footer")).to_contain_text("Late by Ann")


def test_a_paused_step_is_denied_and_then_approved(lab, notebook, server):
    server.say(json.dumps({"steps": STEPS, "result": "signed"}))
    notebook("%%skplan --run\nRepeat {{$review}} and sign it", confirm=True)
    plan = lab.run(1)
    plan.get_by_label("Reason for denying").fill("Not yet")
    button(plan, "Deny").click()
    expect(plan.locator(".detail")).to_contain_text("Not yet")
    button(plan, "Run").click()
    button(plan, "Approve").click()
    expect(plan.locator(".footer")).to_contain_text("by Ann")


def test_a_trace_opens_on_its_error_and_is_searched_by_keyboard(lab, notebook, server):
    server.say(calls(call("main-ask", {"input": "needle"})), "Found", calls(call("main-sign")), MARKUP)
    notebook(
        "ask = kernel['ask']('First')", "kernel.chat(tools=['main']).send('Go')", "%sktrace", "kernel.traces.selected"
    )
    server.script.appendleft("Earlier")
    trace = lab.run(1, 2, 3)
    selected = trace.locator("[role=treeitem][aria-selected=true]")
    expect(selected).to_contain_text("main.sign")
    expect(trace.get_by_role("alert")).to_contain_text("ArgumentError")

    trace.get_by_role("tree").press("End")
    expect(trace.locator(".prose strong")).to_have_text("bold")
    assert lab.page.evaluate("window.hit") is None
    assert not [url for url in lab.requests if url.endswith("a.png")]

    trace.get_by_label("Search the trace").fill("Say: needle")
    expect(trace.get_by_role("treeitem")).to_have_count(3)
    expect(trace.locator("mark")).to_have_text("needle")
    expect(lab.run(4)).to_contain_text("<Span model m>")

    trace.get_by_label("Run", exact=True).select_option("1")
    expect(trace.locator(".detail")).to_contain_text("Earlier")


def test_a_long_trace_draws_only_the_rows_in_view(lab, notebook):
    notebook("kernel['sign'].map([str(n) for n in range(9999)], name='Ann');", "%sktrace")
    trace = lab.run(1, 2)
    expect(trace).to_contain_text("10,000 spans")
    trace.get_by_role("tree").press("End")
    expect(trace.locator(".detail")).to_contain_text("9998 by Ann")
    assert trace.get_by_role("treeitem").count() < 60


def test_a_function_is_found_previewed_and_tried(lab, notebook):
    notebook("%skills")
    skills = lab.run(1)
    skills.get_by_label("input", exact=True).fill("Hello")
    expect(skills.locator("mark")).to_have_text("Hello")
    button(skills, "Run").click()
    expect(skills.locator(".detail")).to_contain_text("echo: Say: Hello")
    skills.get_by_label("Search the functions").fill("under a text")
    expect(skills.locator(".item")).to_have_count(1)
    skills.get_by_role("tab", name="As the model sees it").click()
    expect(skills.locator(".detail")).to_contain_text('"name": "main-sign"')


def test_widgets_follow_the_theme_and_fit_a_narrow_page(lab, notebook, server):
    server.say(json.dumps({"steps": STEPS, "result": "signed"}))
    notebook("%%skplan --run\nRepeat {{$review}} and sign it", "%sktrace", "%skills")
    lab.run(1, 2, 3)
    frames = lab.page.locator(".jp-Notebook:visible .frame")
    expect(frames).to_have_count(3)
    lab.page.add_style_tag(content=".sk-live { max-width: 700px }")
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    for frame in frames.all():
        expect(frame).to_have_css("background-color", "rgb(17, 17, 17)")
        assert frame.evaluate("frame => frame.scrollWidth <= frame.clientWidth")


def test_an_exported_trace_works_with_no_server(browser, kernel, server, tmp_path):
    server.say(MARKUP)
    kernel.function("Say: {{$input}}").map(["needle", "hay"], concurrency=1)
    kernel.traces[-1].to_html("trace.html")
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "trace.html").as_uri())
    expect(page.locator(".prose strong")).to_have_text("bold")
    page.get_by_label("Search the trace").fill("hay")
    expect(page.locator(".detail")).to_contain_text("echo: Say: hay")
    assert (len(requests), page.evaluate("window.hit")) == (1, None)
    page.close()
