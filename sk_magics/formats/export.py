"""Writing a skill as Semantic Kernel's folders."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sk_magics.base.errors import warn
from sk_magics.base.paths import PathLike, write_whole
from sk_magics.base.text import plain, to_text
from sk_magics.formats.config import CONFIG_FILE, EXTENSION_KEY, EXTENSION_VERSION, PROMPT_FILE
from sk_magics.formats.documents import MAX_FILE_BYTES, FileError, parse_json, reading
from sk_magics.formats.folders import entries
from sk_magics.formats.result_types import class_names
from sk_magics.functions.hints import Hint
from sk_magics.functions.parameter import Parameter
from sk_magics.functions.registry import Skill
from sk_magics.functions.semantic import SemanticFunction, ToolUse
from sk_magics.functions.template import text_parameter


def export_skill(skill: Skill, path: PathLike, *, overwrite: bool = False) -> list[Path]:
    """Write each prompt of a skill to `path/Skill/Function/`, and return those folders.

    All files are written or none. With `overwrite`, a function's two files are replaced, and others stay.
    """
    prompts = [each for each in skill if isinstance(each, SemanticFunction)]
    if not prompts:
        raise FileError(f"{skill.name} has no prompt to export. Python functions stay in your own code.")
    files: dict[Path, bytes] = {}
    with reading(Path(path)):
        home = _spelt_as_on_disk(Path(path).expanduser(), skill.name)
        folders = [_spelt_as_on_disk(home, each.name) for each in prompts]
        for function, folder in zip(prompts, folders, strict=True):
            with reading(f"{function.qualified_name} cannot be exported"):
                files |= {_spelt_as_on_disk(folder, name): content for name, content in _files(function, skill).items()}
        if not overwrite and (present := [each for each in files if each.exists() or each.is_symlink()]):
            raise FileError(f"{present[0]} exists, so nothing was written. Use --overwrite or overwrite=True.")
        _write_all_or_none(files)
    for note in _notes(skill, prompts):
        warn(note)
    return folders


def _spelt_as_on_disk(folder: Path, name: str) -> Path:
    """Names ignore case, so a second spelling would be a second function of the same name."""
    exact = folder / name
    return entries(folder).get(name.casefold(), exact) if folder.is_dir() and not exact.exists() else exact


def _write_all_or_none(files: Mapping[Path, bytes]) -> None:
    with contextlib.ExitStack() as undo:
        for file, content in files.items():
            with reading(file):
                for folder in reversed([each for each in file.parents if not each.exists()]):
                    folder.mkdir()
                    undo.callback(folder.rmdir)
                before = file.read_bytes() if file.exists() else None
                write_whole(file, content)
            if before is None:
                undo.callback(file.unlink)
            else:
                undo.callback(write_whole, file, before)
        undo.pop_all()


def _notes(skill: Skill, prompts: list[SemanticFunction]) -> Iterator[str]:
    if others := [each.name for each in skill if not isinstance(each, SemanticFunction)]:
        yield f"Only prompts are exported, so these stay behind: {', '.join(others)}."
    if not re.fullmatch(r"\w+", skill.name, re.ASCII):
        yield f"Semantic Kernel will refuse the name {skill.name}. It takes only ASCII letters, digits and _."
    for each in prompts:
        if not each.name.isascii():
            yield f"Semantic Kernel will refuse the name {each.name}, which is not ASCII."
        if each.template.format == "liquid":
            yield f"{each.qualified_name} is a Liquid template, which Semantic Kernel reads only in .NET."
        if each.fixed:
            yield (
                f"The {CONFIG_FILE} of {each.qualified_name} now holds the value of its suppressed "
                f"{', '.join(each.fixed)}. It stays suppressed in sk_magics, but is a mere default in Semantic Kernel."
            )


def _files(function: SemanticFunction, skill: Skill) -> dict[str, bytes]:
    config = json.dumps(_config(function, skill), indent=2, ensure_ascii=False, default=plain) + "\n"
    parse_json(config)  # within the limits of reading it back
    files = {PROMPT_FILE: function.template.source.encode(), CONFIG_FILE: config.encode()}
    if any(len(content) > MAX_FILE_BYTES for content in files.values()):
        raise ValueError(f"A file may have {MAX_FILE_BYTES // 1_000_000} MB.")
    return files


def _config(function: SemanticFunction, skill: Skill) -> dict[str, Any]:
    parameters, source = _parameters(function), function.template.source
    output = {"description": function.result_description}
    own: dict[str, Any] = _present(
        skill_description=skill.description,
        json_defaults=[each.name for each in parameters if _needs_json(each)],
        suppressed=list(function.fixed),
        unsent=[name for name, value in function.settings.items() if value is None],
        confirm=function.confirm,
        parallel=function.parallel,
        verbatim="\r" in source or source.startswith("\ufeff"),
    )
    if function.returns is not str:
        output["json_schema"] = json.dumps(Hint(function.returns).schema)
        own["result_classes"] = list(class_names(function.returns))
    if function.tools and function.tools.names and list(function.tools.names) != _tool_names(function, function.tools):
        own["tools"] = list(function.tools.names)
    return {
        "schema": 1,
        "description": function.description,
        "template_format": function.template.format,
        "execution_settings": {"default": _settings(function)},
        "input_variables": [_variable(each) for each in parameters],
        **_present(output_variable=_present(**output)),
        EXTENSION_KEY: {"version": EXTENSION_VERSION, **own},
    }


def _present(**facts: Any) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if value}


def _parameters(function: SemanticFunction) -> list[Parameter]:
    """The template's own variables, and whatever was said of others. Callees' needs are worked out on loading."""
    registry = type(function.host.registry)()
    own = {
        each.name.casefold() for each in (*function.template.parameters(registry, function.skill), *function.declared)
    }
    typed = {each.name.casefold(): each.json_schema for each in function.declared}
    found = []
    for each in function.own_parameters():
        if each.name.casefold() in own or each.name in function.fixed or each.name in function.redescribed:
            each = function.redescribed.get(each.name, each)
            default = function.fixed.get(each.name, each.default)
            schema = typed.get(each.name.casefold(), each.json_schema)
            found.append(Parameter(each.name, each.description, default=default, json_schema=schema))
    return found


def _needs_json(parameter: Parameter) -> bool:
    """.NET takes only text for a default. A date or a table goes as the text that the prompt would show."""
    return type(parameter.default) is not str and isinstance(parameter.default, int | float | list | tuple | dict)


def _variable(parameter: Parameter) -> dict[str, Any]:
    variable = {"name": parameter.name, "description": parameter.description, "is_required": parameter.required}
    if _needs_json(parameter):
        variable["default"] = json.dumps(plain(parameter.default), ensure_ascii=False)
    elif not parameter.required and parameter.default is not None:
        variable["default"] = to_text(parameter.default)
    if parameter.json_schema and parameter.json_schema != text_parameter("").json_schema:
        variable["json_schema"] = json.dumps(parameter.json_schema)
    return variable


def _settings(function: SemanticFunction) -> dict[str, Any]:
    request = function.request([], {})
    settings = {name: value for name, value in request.items() if name != "messages" and value is not None}
    if settings.get("stop"):
        settings["stop_sequences"] = settings["stop"]  # Python reads the first name, and .NET the second
    if function.system:
        settings["chat_system_prompt"] = function.system
    if tools := function.tools:
        behavior = {
            "type": tools.choice,
            "auto_invoke": True,
            "functions": _tool_names(function, tools),
            "maximum_auto_invoke_attempts": tools.max_rounds,
        }
        settings["function_choice_behavior"] = {name: value for name, value in behavior.items() if value is not None}
    return settings


def _tool_names(function: SemanticFunction, tools: ToolUse) -> list[str] | None:
    """Semantic Kernel's list has no form for a whole skill."""
    if tools.names is None:
        return None
    skills = {name.casefold(): skill for name, skill in function.host.registry.skills().items()}
    return [
        each
        for name in tools.names
        for each in [member.qualified_name for member in skills.get(name.casefold(), ())] or [name]
    ]
