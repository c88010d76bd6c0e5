"""`%skimport`, `%skexport` and `%skills`."""

from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

import sk_magics as sk
from sk_magics.base.errors import ArgumentError
from sk_magics.base.magic_line import LineParser, names_in
from sk_magics.notebook import display
from sk_magics.notebook.magics.magic import evaluate, magic

_IMPORT = LineParser("%skimport")
_IMPORT.add_argument(
    "paths", metavar="PATH", nargs="+", help="a folder, prompt file or notebook, or a bundled or core skill"
)
_IMPORT.add_argument("--skill", help="register the functions under this skill")
_IMPORT.add_argument("--metadata", metavar="EXPR", help="a metadata provider or dict")
_IMPORT.add_argument("--run-python", action="store_true", help="also run the Python files in skill folders")
_IMPORT.add_argument("--folder", help="for files: the folder that it is confined to")
_IMPORT.add_argument("--writable", action="store_true", help="for files and http: allow writes, after approval")
_IMPORT.add_argument("--hosts", metavar="HOST", nargs="+", help="for http: the hosts that it is confined to")


@magic(_IMPORT, "line")
def skimport(shell: InteractiveShell, line: str, cell: str | None) -> Any:
    """Load skills from files, or one of the core skills: text, math, time, summary, files and http."""
    from sk_magics.core_skills import CORE_SKILLS
    from sk_magics.functions.registry import FunctionList

    options, kernel = _IMPORT.read(line), sk.get_kernel()
    given = {"folder": options.folder, "writable": options.writable, "hosts": names_in(options.hosts)}
    core_options = {name: value for name, value in given.items() if value}
    metadata, imported = evaluate(shell, options.metadata), FunctionList()
    for path in options.paths:
        if path.lower() in CORE_SKILLS and (core_options or not Path(path).exists()):
            imported += kernel.import_core(path, options.skill, metadata, **core_options)
        elif core_options:
            raise ArgumentError(f"--{next(iter(core_options))} is for the core skills files and http, not for {path}.")
        else:
            for skill in kernel.import_skills(path, options.skill, metadata, run_python=options.run_python):
                imported += skill
    return imported


_EXPORT = LineParser("%skexport")
_EXPORT.add_argument("skill")
_EXPORT.add_argument("path", help="the folder in which the skill's own folder is made")
_EXPORT.add_argument("--overwrite", action="store_true")


@magic(_EXPORT, "line")
def skexport(shell: InteractiveShell, line: str, cell: str | None) -> None:
    """Write a skill's prompts out as Semantic Kernel files."""
    options = _EXPORT.read(line)
    for path in sk.get_kernel().export_skill(options.skill, options.path, overwrite=options.overwrite):
        print(path)


_SKILLS = LineParser("%skills")
_SKILLS.add_argument("search", nargs="*", help="words to look for in names and descriptions")


@magic(_SKILLS, "line")
def skills(shell: InteractiveShell, line: str, cell: str | None) -> None:
    """Browse and try the registered functions."""
    display.show_skills(sk.get_kernel(), " ".join(_SKILLS.read(line).search))
