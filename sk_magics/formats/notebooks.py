"""Reading another notebook's `%%skfunction` cells, without running it."""

import re
import sys
from pathlib import Path
from typing import Any

from sk_magics.base.errors import SkError
from sk_magics.formats.documents import FileError, read_text
from sk_magics.formats.function_cell import function_from_cell
from sk_magics.functions.function import Function
from sk_magics.functions.host import Host
from sk_magics.functions.names import DEFAULT_SKILL
from sk_magics.functions.registry import Skill

MAX_NOTEBOOK_BYTES = 200_000_000

_FUNCTION_CELL = re.compile(
    r"(?:\s*\n)?(?P<indent>[ \t]*)%%skfunction(?P<line>[ \t][^\n]*)?(?:\n(?P<body>.*))?", re.DOTALL
)


def load_notebook(host: Host, path: Path, skill: str | None) -> list[Skill]:
    """As when the notebook is run, a later cell replaces an earlier one that defines the same name."""
    functions: dict[str, Function] = {}
    skipped = {}
    # The other notebook's classes do not exist here, so --returns may name those of the notebook that imports.
    classes = {name: each for name, each in vars(sys.modules["__main__"]).items() if issubclass(type(each), type)}
    for number, cell in enumerate(_cells(path), 1):
        if cell.get("cell_type") != "code" or not (magic := _FUNCTION_CELL.fullmatch(cell.get("source", ""))):
            continue
        body = re.sub(rf"(?m)^{magic['indent']}", "", magic["body"] or "")  # IPython does the same
        try:
            function = function_from_cell(host, (magic["line"] or "").strip(), body, classes)
        except SkError as error:
            skipped[f"cell {number}"] = f"{path}, cell {number}: {error}"
            continue
        function.skill = skill or function.skill
        functions[function.qualified_name.casefold()] = function
    if not functions and not skipped:
        raise FileError(f"{path} has no %%skfunction cell. Its Python cells are never run.")
    skills: dict[str, Skill] = {}
    for each in functions.values():
        skills.setdefault(each.skill.casefold(), Skill(each.skill)).functions.append(each)
    found = list(skills.values()) or [Skill(skill or DEFAULT_SKILL)]
    found[0].skipped = skipped
    return found


def _cells(path: Path) -> list[dict[str, Any]]:
    import nbformat

    text = read_text(path, limit=MAX_NOTEBOOK_BYTES)
    try:
        # Not `nbformat.reads`, which also validates every output and logs what it dislikes.
        cells = nbformat.convert(nbformat.reader.reads(text), 4).cells  # type: ignore[no-untyped-call]
        return [{**cell, "source": cell.get("source", "").replace("\r\n", "\n")} for cell in cells]
    except (ValueError, TypeError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"This is not a notebook: {error.__cause__ or error}") from None
