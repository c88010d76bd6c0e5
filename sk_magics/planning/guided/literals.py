"""Literal arguments, which must come from the goal, a parameter's choices or an input's columns."""

import json
import re
from typing import Any

from sk_magics.base.errors import ArgumentError
from sk_magics.functions.function import Function
from sk_magics.functions.parameter import Parameter
from sk_magics.models.gateway import Gateway
from sk_magics.planning.errors import PlanError
from sk_magics.planning.guided.asking import ask, signature, summary
from sk_magics.planning.guided.evidence import spoken
from sk_magics.planning.guided.goal import WORD, Task

_LONGEST_PHRASE = 8  # words
_SMALL_WORDS = frozenset(
    WORD.findall("a an the this that it its them and or then but to into in of on at for from with by as about me")
)
_SYSTEM = "Give the missing argument, in the task's own words."
_EXAMPLES = {
    "Task: Blur `scan` and fax it to Omar\nfax(image, receiver)  # Fax a picture\nimage = 'scan'\nreceiver = ?": (
        '"Omar"'
    ),
    "Task: Find a picture of red kites, then crop it\nsearch(query)  # Find a picture\nquery = ?": '"red kites"',
}


def grounded(literal: Any, parameter: Parameter, task: Task, numbers: list[float]) -> Any:
    """A proposed literal as the goal spells it, or None if it is unfounded. `numbers` are the goal's unused ones."""
    if isinstance(literal, list):
        return literal if all(each in task.numbers or each in _phrases(task) for each in literal) else None
    if isinstance(literal, str) and re.search(r"\w", literal):
        spellings = [each for each in _options(parameter, task, []) if str(each).casefold() == literal.casefold()]
        is_verbatim = re.search(rf"(?<!\w){re.escape(literal)}(?!\w)", task.instruction) and not _choices(parameter)
        literal = literal if is_verbatim or literal in spellings else next(iter(spellings), None)
    elif type(literal) in (int, float):
        # Words can give a number too, as "a week" gives 7. But digits that are still unused come first.
        literal = literal if literal in task.numbers or not numbers else None
    if literal is None or literal == parameter.default or not _accepts(parameter, literal):
        return None
    return literal


def spare_words(comment: str, function: Function, task: Task) -> set[str]:
    """The words of a call's comment that name neither the function nor a value, and so may be arguments."""
    own = WORD.findall(f"{spoken(function.name)} {summary(function)} {' '.join(task.values)}".casefold())
    return set(WORD.findall(comment.casefold())) - _SMALL_WORDS - set(own)


async def choose(
    parameter: Parameter,
    function: Function,
    comment: str,
    known: dict[str, Any],
    task: Task,
    numbers: list[float],
    gateway: Gateway,
) -> Any:
    """Have the model pick a literal among those that the parameter can take."""
    options = [each for each in _options(parameter, task, numbers) if each not in known.values()]
    options = _likeliest(options, spare_words(comment, function, task), task)
    if not options:
        raise PlanError(f"{function.qualified_name} needs {parameter.name!r}, and the goal gives nothing that fits.")
    if len(options) == 1:
        return options[0]
    lines = [f"Task: {task.instruction}", signature(function), *(f"{name} = {each!r}" for name, each in known.items())]
    question = "\n".join([*lines, f"{parameter.name} = ?"])
    only = {"type": "json_schema", "json_schema": {"name": "argument", "schema": {"enum": options}}}
    answer = await ask(gateway, _SYSTEM, _EXAMPLES.items(), question, response_format=only)
    try:
        return options[options.index(json.loads(answer))]
    except ValueError:
        raise PlanError(f"The model found no {parameter.name!r} for {function.qualified_name}.", raw=answer) from None


def _likeliest(options: list[Any], spare: set[str], task: Task) -> list[Any]:
    """A name in the call's own comment, or else a phrase that begins and ends with spare words of it."""
    phrases = {each: WORD.findall(each.casefold()) for each in options if isinstance(each, str)}
    own = [each for each, words in phrases.items() if words and spare.issuperset((words[0], words[-1]))]
    return [each for each in own if set(task.particulars).issuperset(each.split())] or own or options


def _options(parameter: Parameter, task: Task, numbers: list[float]) -> list[Any]:
    if choices := _choices(parameter):
        return choices
    if parameter.annotation is bool:
        return [True, False]
    shapes = (each.description.partition(" with ")[2].partition(" ")[2] for each in task.values.values())
    columns = [column for shape in shapes if shape for column in shape.split(", ")]
    options = numbers if parameter.annotation in (int, float) else [*columns, *_phrases(task)]
    return [each for each in dict.fromkeys(options) if _accepts(parameter, each)]


def _choices(parameter: Parameter) -> list[Any]:
    forms = parameter.schema.get("anyOf", [parameter.schema])
    return [choice for form in forms for choice in form.get("enum", ())]


def _phrases(task: Task) -> list[str]:
    words = list(WORD.finditer(task.instruction))
    runs = (
        task.instruction[first.start() : last.end()]
        for at, first in enumerate(words)
        for last in words[at : at + _LONGEST_PHRASE]
    )
    return [run for run in runs if "`" not in run and not _SMALL_WORDS.issuperset(run.split())]


def _accepts(parameter: Parameter, literal: Any) -> bool:
    try:
        parameter.coerce(literal)
    except ArgumentError:
        return False
    return True
