"""Chat prompts. Messages are found in the template's own text, so no inserted value can open or close one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from sk_magics.base.errors import TemplateError, suggest
from sk_magics.templates.syntax import Text, error_at

Hole = TypeVar("Hole")
"""Whatever stands for an inserted value until the template is rendered."""

ROLES = ("system", "developer", "user", "assistant")

_HOLE = "\0"
_ATTRIBUTE = r"""\s++[\w-]++\s*+=\s*+(?:"[^"<>]*+"|'[^'<>]*+')"""
_MARKUP = re.compile(rf"<message(?P<attributes>(?:{_ATTRIBUTE})*+)\s*+>|</message\s*+>", re.IGNORECASE)
_ROLE = re.compile(r"""\srole\s*=\s*(["'])(.*?)\1""", re.IGNORECASE | re.DOTALL)


@dataclass
class Section(Generic[Hole]):
    """One message to be. With no role it is text outside any message."""

    role: list[str | Hole] | None = None
    parts: list[str | Hole] = field(default_factory=list)


class Inserted(NamedTuple):
    """Where a value stands in a rendered prompt."""

    message: int
    start: int
    end: int
    name: str


class Prompt(NamedTuple):
    messages: list[dict[str, Any]]
    inserted: list[Inserted]


def split_messages(source: str, pieces: Iterable[Text | Hole]) -> list[Section[Hole]]:
    """Group a template's pieces by its `<message role="...">` tags. `source` is for error messages."""
    pieces = list(pieces)
    if _HOLE in source:
        raise error_at(source, source.index(_HOLE), "a template cannot hold a NUL character. Is the file UTF-8?")
    skeleton = "".join(piece.text if isinstance(piece, Text) else _HOLE for piece in pieces)
    holes: Iterator[Hole] = (piece for piece in pieces if not isinstance(piece, Text))

    def filled(text: str) -> list[str | Hole]:
        first, *rest = text.split(_HOLE)
        return [first, *(part for after in rest for part in (next(holes), after))]

    def fail(at: int, problem: str) -> TemplateError:
        return error_at(source, _offset(pieces, at), problem)

    sections: list[Section[Hole]] = []
    opening: re.Match[str] | None = None
    role: list[str | Hole] | None = None
    at = plain_tags = 0
    for tag in _MARKUP.finditer(skeleton):
        if tag["attributes"] is None:  # a closing tag
            if plain_tags:
                plain_tags -= 1
            elif opening:
                sections.append(Section(role, filled(skeleton[at : tag.start()].strip())))
                opening, at = None, tag.end()
        elif not (named := _ROLE.search(tag["attributes"])):
            plain_tags += opening is not None
        elif opening:
            raise fail(opening.start(), "this message is not closed with </message> before the next one opens.")
        elif tag[0].count(_HOLE) != named[2].count(_HOLE):
            raise fail(tag.start(), "only the role of a message can be filled in.")
        elif _HOLE not in named[2] and named[2].strip().lower() not in ROLES:
            raise fail(tag.start(), _unknown_role(named[2]))
        else:
            sections.append(Section(None, filled(skeleton[at : tag.start()].strip())))
            opening, role, at = tag, filled(named[2]), tag.end()
    if opening:
        raise fail(opening.start(), "this message is never closed with </message>.")
    if not sections:
        return [Section(["user"], filled(skeleton))]
    return [*sections, Section(None, filled(skeleton[at:].strip()))]


def _offset(pieces: list[Any], at: int) -> int:
    """From a place in the skeleton to the same place in the source."""
    for piece in pieces:
        length = len(piece.text) if isinstance(piece, Text) else 1
        if at < length:
            return int(piece.offset + at)
        at -= length
    return 0


def _unknown_role(role: str) -> str:
    return f"{role[:40]!r} is not a role. Use {', '.join(ROLES)}.{suggest(role, ROLES)}"


def assemble(sections: Iterable[Section[Hole]], values: Mapping[Hole, tuple[str, str]]) -> Prompt:
    """Fill each hole with its (name, text), untouched."""
    prompt = Prompt([], [])
    for section in sections:
        texts, inserted, length = [], [], 0
        for part in section.parts:
            if isinstance(part, str):
                text = part
            else:
                name, text = values[part]
                inserted.append(Inserted(len(prompt.messages), length, length + len(text), name))
            texts.append(text)
            length += len(text)
        content = "".join(texts)
        if section.role is None and not content.strip():
            continue
        role = "".join(part if isinstance(part, str) else values[part][1] for part in section.role or ["user"])
        if role.strip().lower() not in ROLES:
            raise TemplateError(_unknown_role(role))
        prompt.messages.append({"role": role.strip().lower(), "content": content})
        prompt.inserted.extend(inserted)
    return prompt
