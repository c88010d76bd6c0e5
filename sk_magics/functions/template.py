"""A prompt template bound to a kernel: which values it takes, and how it becomes messages."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from sk_magics.base.errors import ArgumentError, UnknownNameError
from sk_magics.base.text import to_text
from sk_magics.functions.function import Caller, Function
from sk_magics.functions.parameter import Parameter
from sk_magics.functions.registry import Registry
from sk_magics.templates.messages import Prompt, assemble, split_messages
from sk_magics.templates.syntax import Block, FunctionCall, Quoted, Text, Variable, error_at, parse

_TEXT = {"type": "string"}


def text_parameter(name: str, **facts: Any) -> Parameter:
    """A prompt's variable. It takes any value, and a model is asked for text."""
    return Parameter("input" if name.casefold() == "input" else name, **{"json_schema": _TEXT, **facts})


class Template(Protocol):
    """A prompt in some template language. `skill` is where a call with no skill's name looks first."""

    source: str
    format: str

    def parameters(self, registry: Registry, skill: str) -> list[Parameter]: ...

    def callees(self, registry: Registry, skill: str) -> list[Function]: ...

    async def render(self, values: Mapping[str, Any], registry: Registry, skill: str, call: Caller) -> Prompt: ...


class KernelTemplate:
    """A prompt in Semantic Kernel's own language."""

    format = "semantic-kernel"

    def __init__(self, source: str) -> None:
        self.source = source
        pieces = list(parse(source))
        self._blocks = [piece for piece in pieces if not isinstance(piece, Text)]
        self.calls = [block for block in self._blocks if isinstance(block, FunctionCall)]
        self._sections = split_messages(source, pieces)

    def callees(self, registry: Registry, skill: str) -> list[Function]:
        return [callee for call in self.calls if (callee := registry.find(call.name, skill))]

    def parameters(self, registry: Registry, skill: str) -> list[Parameter]:
        """`input` first, then the variables by first use, then what the called functions still need."""
        inserted = {block.name.casefold() for block in self._blocks if isinstance(block, Variable)}
        found: dict[str, Parameter] = {}
        needed: list[Parameter] = []
        for block in self._blocks:
            callee = registry.find(block.name, skill) if isinstance(block, FunctionCall) else None
            filled = set()
            for target, value in _arguments(block, callee):
                filled.add(target)
                if isinstance(value, Variable) and (key := value.name.casefold()) not in found:
                    schema = target.schema if target and key not in inserted else _TEXT
                    found[key] = text_parameter(value.name, json_schema=schema)
            needed += [each for each in (callee.parameters if callee else ()) if each.required and each not in filled]
        for parameter in needed:
            found.setdefault(parameter.name.casefold(), dataclasses.replace(parameter))
        return sorted(found.values(), key=lambda parameter: parameter.name.casefold() != "input")

    async def render(self, values: Mapping[str, Any], registry: Registry, skill: str, call: Caller) -> Prompt:
        values = {name.casefold(): value for name, value in values.items()}

        def value_of(value: Variable | Quoted) -> Any:
            return value.text if isinstance(value, Quoted) else values[value.name.casefold()]

        calls = {}  # all are checked before any runs
        for block in self.calls:
            try:
                callee = registry.get(block.name, skill)
                positional = [value_of(block.positional)] if block.positional else []
                named = {name: value_of(value) for name, value in block.named}
                arguments = callee.parameters.named(callee.qualified_name, positional, named)
            except UnknownNameError as error:
                hint = f" For a variable, write {{{{${block.name}}}}}." if "." not in block.name else ""
                raise error_at(self.source, block.offset, f"{error}{hint}") from None
            except ArgumentError as error:
                raise error_at(self.source, block.offset, str(error)) from None
            shared = {each.name: values[key] for each in callee.parameters if (key := each.name.casefold()) in values}
            calls[block] = callee, {**shared, **arguments}
        texts: dict[Block, tuple[str, str]] = {}
        for each in self._blocks:
            value = await call(*calls[each]) if isinstance(each, FunctionCall) else value_of(each)
            texts[each] = "quoted" if isinstance(each, Quoted) else each.name, to_text(value)
        return assemble(self._sections, texts)


def _arguments(block: Block, callee: Function | None) -> Iterator[tuple[Parameter | None, Variable | Quoted]]:
    """The values that a block uses, each with the callee's parameter that it fills, where that is known."""
    if not isinstance(block, FunctionCall):
        yield None, block
        return
    if block.positional:
        yield callee.parameters[0] if callee and callee.parameters else None, block.positional
    for name, value in block.named:
        yield callee.parameters.find(name) if callee else None, value
