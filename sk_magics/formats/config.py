"""From a `config.json` or a prompt's YAML to a function."""

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from sk_magics.base.errors import TemplateError, suggest, warn
from sk_magics.formats.documents import Fields, parse_json, parse_yaml, read_text, reading
from sk_magics.formats.execution import read_execution
from sk_magics.formats.languages import template_class
from sk_magics.formats.result_types import type_from_schema
from sk_magics.functions.host import Host
from sk_magics.functions.names import legal_name, loose
from sk_magics.functions.parameter import REQUIRED, Parameter
from sk_magics.functions.semantic import SemanticFunction
from sk_magics.functions.template import Template, text_parameter

PROMPT_FILE, CONFIG_FILE = "skprompt.txt", "config.json"
EXTENSION_KEY, EXTENSION_VERSION = "sk_magics", 1
"""Where a config holds what Semantic Kernel has no key for."""

_PROMPT_KEYS = ("template", "template_format", "input_variables", "execution_settings")
_KNOWN_KEYS = (*_PROMPT_KEYS, "description", "output_variable", "completion")
_TEMPLATE_BLOCK = re.compile(r"^template: *\|.*\n(?P<first>\n*+)(?P<indent> *)", re.MULTILINE | re.IGNORECASE)


class Loaded(NamedTuple):
    function: SemanticFunction
    skill_description: str


def load_folder(host: Host, skill: str, prompt: Path, config: Path | None) -> Loaded:
    """The function of a `skprompt.txt`, which its folder names."""
    with reading(config or prompt):
        fields = Fields(parse_json(read_text(config)) if config else {}, "A config")
        own = _extension(fields)
        language = template_class(fields.take("template_format", kind=str))
        verbatim = own.take("verbatim", kind=bool, default=False)
        with reading(prompt):
            template = _template(language, read_text(prompt, verbatim=verbatim))
        fields.take("name")
        return _function(host, skill, prompt.absolute().parent.name, template, fields, own, config or prompt)


def load_yaml(host: Host, skill: str, path: Path) -> Loaded | None:
    """The function in a YAML file, or None if the file is about something else, such as an API."""
    with reading(path):
        text = read_text(path)
        document = parse_yaml(text)
        keys = {loose(str(key)) for key in document} if isinstance(document, dict) else set()
        if keys.isdisjoint(map(loose, _PROMPT_KEYS)):
            return None
        fields = Fields(document, "A prompt")
        if (source := fields.take("template", kind=str)) is None:
            raise ValueError("It has no template.")
        language = template_class(fields.take("template_format", kind=str))
        try:
            template = _template(language, source)
        except TemplateError as error:
            raise ValueError(_placed_in_file(str(error), text)) from None
        return _function(
            host, skill, fields.take("name", kind=str) or path.stem, template, fields, _extension(fields), path
        )


def _placed_in_file(problem: str, yaml: str) -> str:
    """Count a template's lines from the top of its file, where they are the file's own lines."""
    block, place = _TEMPLATE_BLOCK.search(yaml), re.match(r"Line (\d+)(?:, column (\d+))?", problem)
    if not block or not place:
        return f"In its template: {problem}"
    line = int(place[1]) + yaml.count("\n", 0, block.start("first"))
    column = f", column {int(place[2]) + len(block['indent'])}" if place[2] else ""
    return f"Line {line}{column}{problem[place.end() :]}"


def _template(language: Callable[[str], Template], source: str) -> Template:
    if not source.strip():
        raise ValueError("The prompt is empty.")
    return language(source)


def _extension(config: Fields) -> Fields:
    own = Fields(config.take(EXTENSION_KEY, default={}), EXTENSION_KEY)
    if own.take("version", kind=int, default=EXTENSION_VERSION) > EXTENSION_VERSION:
        raise ValueError("A newer sk_magics wrote this file. Upgrade to read it.")
    return own


def _function(host: Host, skill: str, name: str, template: Template, config: Fields, own: Fields, path: Path) -> Loaded:
    if (kind := config.take("type", kind=str, default="completion")).lower() not in ("completion", "chat", ""):
        raise ValueError(f"Its type is {kind!r}, and only a completion can be run.")
    execution = read_execution(config)
    if execution.tools and (names := own.texts("tools")) is not None:
        execution.tools = dataclasses.replace(execution.tools, names=tuple(names))
    output = Fields(config.take("output_variable", default={}), "output_variable")
    returns: Any = str
    if (classes := own.texts("result_classes")) is not None:
        returns = type_from_schema(_schema(output) or {}, classes)
        execution.settings.pop("response_format", None)  # it is there for Semantic Kernel, and the type implies it
    declared = _parameters(config, own.texts("json_defaults") or [])
    function = SemanticFunction(
        host,
        template,
        name=legal_name(name),
        skill=skill,
        description=config.take("description", kind=str, default=""),
        returns=returns,
        settings=dict.fromkeys(own.texts("unsent") or ()) | execution.settings,
        declared=declared,
        system=execution.system,
        tools=execution.tools,
    )
    function.result_description = output.take("description", kind=str, default="")
    function.confirm = own.take("confirm", kind=bool, default=False)
    function.parallel = own.take("parallel", kind=bool, default=False)
    if hidden := own.texts("suppressed"):
        defaults = {each.name.casefold(): each.default for each in declared if not each.required}
        if lacking := [each for each in hidden if each.casefold() not in defaults]:
            raise ValueError(f"{lacking[0]} is suppressed, so it needs a default.")
        function.fixed = {each: defaults[each.casefold()] for each in hidden}

    config.take("schema", "allow_dangerously_set_content")  # values are never encoded, and never open a message
    unknown = [f"The key {key} is unknown, and is left out.{suggest(key, _KNOWN_KEYS)}" for key in config.rest()]
    for note in (*execution.notes, *unknown):
        warn(f"{path}: {note}")
    return Loaded(function, own.take("skill_description", kind=str, default=""))


def _parameters(config: Fields, json_defaults: list[str]) -> list[Parameter]:
    oldest = Fields(config.take("input", default={}), "input").take("parameters", kind=list, default=[])
    parameters: dict[str, Parameter] = {}
    for entry in config.take("input_variables", "input_parameters", kind=list) or oldest:
        parameter = _parameter(Fields(entry, "A parameter"), json_defaults)
        if parameters.setdefault(parameter.name.casefold(), parameter) is not parameter:
            raise ValueError(f"The parameter {parameter.name} is declared twice.")
    return list(parameters.values())


def _parameter(entry: Fields, json_defaults: list[str]) -> Parameter:
    if not (name := entry.take("name", kind=str, default="").strip()):
        raise ValueError("A parameter has no name.")
    default = entry.take("default", "default_value")
    is_required = entry.take("is_required", "required", kind=bool)
    if name in json_defaults and isinstance(default, str):
        default = parse_json(default)
    # Most files give every parameter an empty default. A prompt that ran without its input would be a silent fault.
    is_blank = default is None or (default == "" and (is_required or name.casefold() == "input"))
    facts = {"description": entry.take("description", kind=str, default="")}
    if schema := _schema(entry):
        facts["json_schema"] = schema
    return text_parameter(name, default=REQUIRED if is_blank and is_required is not False else default, **facts)


def _schema(entry: Fields) -> dict[str, Any] | None:
    schema = entry.take("json_schema")
    try:
        schema = parse_json(schema) if schema and isinstance(schema, str) else schema
    except ValueError as error:
        raise ValueError(f"A json_schema cannot be read. In it: {error}") from None
    if schema and not isinstance(schema, dict):
        raise ValueError("A json_schema must be a JSON object.")
    return schema or None
