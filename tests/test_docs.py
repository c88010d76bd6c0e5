"""Runs each page's Python blocks in order, as the cells of one notebook.

A page that needs a capable model replays the embedded one, from `recordings`. The others use the scripted server.
"""

import os
import re
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = sorted(ROOT.glob("notebooks/*.ipynb"))
RECORDED = ("README", "chat", "maps", "plans", "prompts")
MODE = os.environ.get("SK_RECORD", "replay")


def cells(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def as_case(page):
    is_live = page.stem in RECORDED and MODE != "replay"
    return pytest.param(page, id=page.stem, marks=[pytest.mark.live] * is_live)


@pytest.mark.parametrize("page", [as_case(page) for page in PAGES if cells(page)])
def test_examples_run(page, shell, kernel):
    if page.stem in RECORDED:
        kernel.configure(model="local", base_url=None)
        kernel.record(Path(__file__).parent / "recordings" / f"{page.stem}.jsonl", MODE)
    for cell in cells(page):
        assert shell.ipython.run_cell(cell).success, cell
    kernel.record(None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [each.lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_a_tutorial_has_its_outputs_and_no_widget_state(path):
    notebook = nbformat.read(path, as_version=4)
    assert "widgets" not in notebook.metadata
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
