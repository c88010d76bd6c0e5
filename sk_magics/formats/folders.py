"""Finding skills on disk."""

import hashlib
import os
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path

from sk_magics.base.errors import SkError, suggest, warn
from sk_magics.base.paths import PathLike
from sk_magics.formats.config import CONFIG_FILE, PROMPT_FILE, Loaded, load_folder, load_yaml
from sk_magics.formats.documents import FileError, reading
from sk_magics.formats.notebooks import load_notebook
from sk_magics.functions.discovery import Discovery
from sk_magics.functions.function import Function
from sk_magics.functions.host import Host
from sk_magics.functions.names import checked_name, legal_name
from sk_magics.functions.registry import Skill

_YAML_SUFFIXES = (".yaml", ".yml")
_PACKAGE = Path(__file__).parents[1]


def load_skills(host: Host, path: PathLike, *, skill: str | None = None, run_python: bool = False) -> list[Skill]:
    """The skills at a path, unregistered: a folder of skills, a skill, a function, a prompt file or a notebook.

    A path that does not exist may name a bundled skill, or be "skills" for all of them. With `skill`, every function
    goes into a skill of that name. A broken file is listed in `Skill.skipped`; it is an error if nothing loads.
    """
    with reading(os.fspath(path)):
        place = _located(Path(path).expanduser())
        if place.suffix.lower() == ".ipynb" and not place.is_dir():
            skills = load_notebook(host, place, skill and checked_name(skill, "skill"))
        else:
            skills = _Importer(host, skill and checked_name(skill, "skill"), run_python).load(place)
    if not any(skills):
        problems = [why for each in skills for why in each.skipped.values()]
        layout = f"{path} holds no prompt. Expected Skill/Function/{PROMPT_FILE}, or YAML with a template."
        raise FileError("\n".join(problems) or layout)
    return skills


def _located(path: Path) -> Path:
    if path.exists():
        return path
    bundled = _PACKAGE / "skills" if (_PACKAGE / "skills").is_dir() else _PACKAGE.parent / "skills"
    parts = path.parts[1:] if path.parts[0] == "skills" else path.parts
    found: Path | None = bundled
    for part in parts:
        found = entries(found).get(part.casefold()) if found and found.is_dir() else None
    if found:
        return found
    names = [each.name for each in entries(bundled).values()] if bundled.is_dir() else []
    nearby = [each.name for each in entries(path.parent).values()] if path.parent.is_dir() else []
    hint = suggest(path.name, [*nearby, *names]) or f" The bundled skills are: {', '.join(names)}."
    raise FileError(f"There is no file, folder or bundled skill {str(path)!r}.{hint}")


def entries(folder: Path) -> dict[str, Path]:
    """What a folder holds by lower-case name, in the same order on every system, and without hidden files."""
    return {each.name.casefold(): each for each in _listed(folder)}


def _listed(folder: Path) -> list[Path]:
    visible = (each for each in folder.iterdir() if not each.name.startswith((".", "__")))
    return sorted(visible, key=lambda each: (each.name.casefold(), each.name))


class _Importer:
    def __init__(self, host: Host, skill: str | None, run_python: bool) -> None:
        self._host, self._skill_name, self._run_python = host, skill, run_python
        self._skills: dict[str, Skill] = {}
        self._taken: set[str] = set()

    def load(self, path: Path) -> list[Skill]:
        if path.is_dir():
            self._folder(path)
        elif path.name.casefold() in (PROMPT_FILE, CONFIG_FILE):
            self._function_folder(path.parent, self._skill(path.parent / ".."))
        elif path.suffix.lower() in (*_YAML_SUFFIXES, ".py"):
            self._files([path], self._skill(path.parent))
        else:
            raise ValueError(f"This kind of file cannot be imported. Give a folder, {PROMPT_FILE}, YAML or a notebook.")
        return [each for each in self._skills.values() if each.functions or each.skipped]

    def _skill(self, folder: Path) -> Skill:
        # Not `resolve`: a link's own name is the one that the user sees.
        name = self._skill_name or legal_name(Path(os.path.abspath(folder)).name or "main")  # noqa: PTH100
        return self._skills.setdefault(name.casefold(), Skill(name))

    def _folder(self, folder: Path) -> None:
        if _is_function(folder):
            self._function_folder(folder, self._skill(folder / ".."))
            return
        for child in self._skill_folder(folder):
            self._attempt(child, self._skill(child), self._skill_folder, child)

    def _skill_folder(self, folder: Path) -> list[Path]:
        """Load a folder's own functions, and return the other folders in it."""
        skill, others = self._skill(folder), []
        listed = _listed(folder)
        for child in filter(Path.is_dir, listed):
            if os.access(child, os.R_OK) and not _is_function(child):
                others.append(child)
            else:
                self._attempt(child, skill, self._function_folder, child, skill)
        self._files([each for each in listed if not each.is_dir()], skill)
        return others

    def _attempt(self, path: Path, skill: Skill, load: Callable[..., object], *arguments: object) -> None:
        try:
            with reading(path):
                load(*arguments)
        except SkError as error:
            skill.skipped[str(path) if path.name in skill.skipped else path.name] = str(error)

    def _function_folder(self, folder: Path, skill: Skill) -> None:
        files = entries(folder)
        if PROMPT_FILE not in files:
            raise FileError(f"{folder}: It has a {CONFIG_FILE}, but no {PROMPT_FILE}.")
        self._add_prompt(load_folder(self._host, skill.name, files[PROMPT_FILE], files.get(CONFIG_FILE)), skill)

    def _files(self, paths: list[Path], skill: Skill) -> None:
        prompts: dict[Path, Loaded] = {}

        def read(path: Path) -> None:
            if loaded := load_yaml(self._host, skill.name, path):
                prompts[path] = loaded

        for path in paths:
            if path.suffix.lower() in _YAML_SUFFIXES:
                self._attempt(path, skill, read, path)
        # Where two files claim one name, it goes to the file that is itself called so.
        for path in sorted(prompts, key=lambda each: each.stem.casefold() != prompts[each].function.name.casefold()):
            self._attempt(path, skill, self._add_yaml, prompts[path], path, skill)
        for path in paths:
            if path.suffix.lower() == ".py" and not path.name.startswith("_"):
                self._attempt(path, skill, self._python, path, skill)

    def _add_yaml(self, loaded: Loaded, path: Path, skill: Skill) -> None:
        function, name = loaded.function, legal_name(path.stem)
        if function.qualified_name.casefold() in self._taken and name.casefold() != function.name.casefold():
            warn(f"{path}: Another function is called {function.name}, so this one is {name}, after its file.")
            function.name = name
        self._add_prompt(loaded, skill)

    def _add_prompt(self, loaded: Loaded, skill: Skill) -> None:
        self._add(loaded.function, skill)
        skill.description = skill.description or loaded.skill_description

    def _add(self, function: Function, skill: Skill) -> None:
        if (key := function.qualified_name.casefold()) in self._taken:
            raise ValueError(f"{skill.name} already has a function called {function.name}, and names ignore case.")
        self._taken.add(key)
        skill.functions.append(function)

    def _python(self, path: Path, skill: Skill) -> None:
        if not self._run_python:
            raise ValueError("Python files run only when asked, with --run-python or run_python=True.")
        for found in Discovery(self._host).skills(_run(path), skill.name):
            skill.skipped.update({f"{path.name}: {name}": why for name, why in found.skipped.items()})
            for function in found:
                self._add(function.changed(skill=skill.name), skill)


def _is_function(folder: Path) -> bool:
    files = entries(folder)
    if PROMPT_FILE in files or CONFIG_FILE not in files:
        return PROMPT_FILE in files
    # With only a config it is a function that lost its prompt, unless it holds skills or functions of its own.
    return not any(each.is_dir() or each.suffix.lower() in (*_YAML_SUFFIXES, ".py") for each in files.values())


def _run(path: Path) -> types.ModuleType:
    """Run a file afresh, under a name that shadows no real module."""
    module = types.ModuleType(f"sk_skill_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"Line {lines[-1]}: " if lines else ""
        raise ValueError(f"{place}{type(error).__name__}: {error}") from None
    return module
