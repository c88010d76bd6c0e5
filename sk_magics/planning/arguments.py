"""A step's argument: a literal, a reference to an input or another step's value, or text joined from both."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sk_magics.base.text import preview, to_text
from sk_magics.planning.errors import PlanError

MAX_NESTING = 32


@dataclass(frozen=True)
class Ref:
    """The value of an input or of a step."""

    name: str

    def __repr__(self) -> str:
        return f"${self.name}"


@dataclass(frozen=True)
class Join:
    """Texts and references, run together as one text."""

    parts: tuple[Any, ...]

    def __repr__(self) -> str:
        return " + ".join(map(shown, self.parts))


def shown(argument: Any) -> str:
    """An argument on one short line."""
    return repr(argument) if any(references(argument)) else preview(argument)


def from_json(value: Any, depth: int = 0) -> Any:
    """`{"ref": name}` and `{"join": [...]}` are read at any depth. `{"literal": value}` shields its value from that."""
    _check_nesting(None, depth)
    if type(value) is list:
        return [from_json(item, depth + 1) for item in value]
    if type(value) is not dict:
        return value
    if value.keys() == {"ref"}:
        if not isinstance(value["ref"], str):
            raise PlanError(f'A "ref" must be the name of an input or a step, not {preview(value["ref"])}.')
        return Ref(value["ref"])
    if value.keys() == {"join"} and isinstance(value["join"], list):
        return Join(tuple(from_json(value["join"], depth + 1)))
    if value.keys() == {"literal"}:
        _check_nesting(value["literal"], depth + 1)
        return _Shielded(value["literal"]) if type(value["literal"]) is dict else value["literal"]
    return {key: from_json(item, depth + 1) for key, item in value.items()}


def _check_nesting(value: Any, depth: int) -> None:
    if depth > MAX_NESTING:
        raise PlanError(f"An argument is nested more than {MAX_NESTING} deep.")
    for item in value.values() if type(value) is dict else value if type(value) is list else ():
        _check_nesting(item, depth + 1)


class _Shielded(dict[str, Any]):
    """A literal dict that may look like a reference."""


def to_json(argument: Any, literal: Callable[[Any], Any]) -> Any:
    if isinstance(argument, Ref):
        return {"ref": argument.name}
    if isinstance(argument, Join):
        return {"join": to_json(list(argument.parts), literal)}
    if type(argument) is list:
        return [to_json(item, literal) for item in argument]
    if type(argument) is dict:
        return {to_text(key): to_json(item, literal) for key, item in argument.items()}
    return {"literal": literal(argument)} if isinstance(argument, _Shielded) else literal(argument)


def references(argument: Any) -> Iterator[str]:
    if isinstance(argument, Ref):
        yield argument.name
    elif isinstance(argument, Join) or type(argument) in (list, dict):
        items = (
            argument.parts if isinstance(argument, Join) else argument.values() if type(argument) is dict else argument
        )
        for item in items:
            yield from references(item)


def rebuilt(argument: Any, ref: Callable[[str], Any], join: Callable[[tuple[Any, ...]], Any]) -> Any:
    """A copy of the argument with something else in place of each reference and each Join."""
    if isinstance(argument, Ref):
        return ref(argument.name)
    if isinstance(argument, Join):
        return join(tuple(rebuilt(part, ref, join) for part in argument.parts))
    if type(argument) is list:
        return [rebuilt(item, ref, join) for item in argument]
    if type(argument) is dict:
        return {key: rebuilt(item, ref, join) for key, item in argument.items()}
    return copy.deepcopy(argument) if isinstance(argument, _Shielded) else argument


def replaced(argument: Any, values: Mapping[str, Any]) -> Any:
    """The argument's value."""
    return rebuilt(argument, values.__getitem__, lambda parts: "".join(map(to_text, parts)))


def renamed(argument: Any, names: Mapping[str, str]) -> Any:
    return rebuilt(argument, lambda name: Ref(names.get(name, name)), Join)
