"""Parsing a template into text, variables and function calls, in one pass."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from sk_magics.base.errors import TemplateError

MAX_TEMPLATE_CHARACTERS = 5_000_000
VARIABLE = re.compile(r"\{\{\s*+\$(\w++)\s*+\}\}")  # all of the language that goals and chat messages have

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_IN_BLOCK = re.compile(rf"""(?P<open>\{{\{{++)|(?P<close>\}}\}})|{_QUOTED}|(?P<unclosed>['"])""", re.DOTALL)
_VALUE = rf"(?:\$(?P<variable>\w++)|(?P<quoted>{_QUOTED}))"
_TOKEN = re.compile(rf"(?:(?:(?P<name>\w++)\s*+=\s*+)?{_VALUE}|(?P<function>\w++(?:\.\w++)?+))(?:\s++|\Z)", re.DOTALL)
_ESCAPE = re.compile(r"""\\(['"\\])""")
_LITERAL_BRACES = """To write the braces themselves, quote them: {{ "{{" }}."""


@dataclass(frozen=True, eq=False)
class Variable:
    name: str


@dataclass(frozen=True, eq=False)
class Quoted:
    text: str


@dataclass(frozen=True, eq=False)
class FunctionCall:
    name: str
    positional: Variable | Quoted | None
    named: tuple[tuple[str, Variable | Quoted], ...]
    offset: int


Block: TypeAlias = Variable | Quoted | FunctionCall


class Text(NamedTuple):
    text: str
    offset: int


def error_at(source: str, offset: int, problem: str) -> TemplateError:
    """An error that shows its line and points at its column."""
    line_start = source.rfind("\n", 0, offset) + 1
    shown_from = max(line_start, offset - 60)
    line = source[shown_from : offset + 60].partition("\n")[0].rstrip().replace("\t", " ")
    number, column = source.count("\n", 0, offset) + 1, offset - line_start + 1
    return TemplateError(f"Line {number}, column {column}: {problem}\n  {line}\n  {' ' * (offset - shown_from)}^")


def parse(source: str) -> Iterator[Text | Block]:
    """The template's pieces in order. Braces that close no block are text."""
    if len(source) > MAX_TEMPLATE_CHARACTERS:
        raise TemplateError(f"A template may have {MAX_TEMPLATE_CHARACTERS:,} characters. Pass long texts as values.")
    text_from = 0
    for start, end in _block_bounds(source):
        if source[start + 2 : end - 2].strip():
            if start > text_from:
                yield Text(source[text_from:start], text_from)
            yield _block(source, start + 2, end - 2)
            text_from = end
    if text_from < len(source):
        yield Text(source[text_from:], text_from)


def _block_bounds(source: str) -> Iterator[tuple[int, int]]:
    """A block opens at the last `{{` before the first `}}` that is not in quotes."""
    end = 0
    while (start := source.find("{{", end)) >= 0:
        for mark in _IN_BLOCK.finditer(source, start):
            if mark["unclosed"]:
                return
            if mark["open"]:
                start = mark.end() - 2
            elif mark["close"]:
                yield start, (end := mark.end())
                break
        else:
            return


def _tokens(source: str, start: int, end: int) -> Iterator[re.Match[str]]:
    at = end - len(source[start:end].lstrip())
    while at < end:
        token = _TOKEN.match(source, at, end)
        if token is None:
            found = source[at : min(end, at + 40)].split()[0]
            expected = "a variable's name has only letters, digits and _" if found.startswith("$") else (
                "expected $variable, a 'quoted value', skill.function or name=value, with blanks between them"
            )  # fmt: skip
            raise error_at(source, at, f"cannot read {found!r}: {expected}. {_LITERAL_BRACES}")
        yield token
        at = token.end()


def _value(token: re.Match[str]) -> Variable | Quoted:
    return Variable(token["variable"]) if token["variable"] else Quoted(_ESCAPE.sub(r"\1", token["quoted"][1:-1]))


def _block(source: str, start: int, end: int) -> Block:
    first, *arguments = _tokens(source, start, end)
    if first["name"]:
        raise error_at(source, first.start(), "a named argument must follow a function's name.")
    if not first["function"]:
        if arguments:
            raise error_at(source, arguments[0].start(), "a block holds one variable or value, or else a call.")
        return _value(first)
    positional = None
    named: dict[str, tuple[str, Variable | Quoted]] = {}
    for token in arguments:
        if word := token["function"]:
            raise error_at(source, token.start(), f"write ${word} for a variable, or '{word}' for text.")
        if name := token["name"]:
            if name.casefold() in named:
                raise error_at(source, token.start(), f"the argument {name} is given twice.")
            named[name.casefold()] = name, _value(token)
        elif token is arguments[0]:
            positional = _value(token)
        else:
            raise error_at(source, token.start(), "only the first argument may go without a name. Write name=value.")
    return FunctionCall(first["function"], positional, tuple(named.values()), first.start())
