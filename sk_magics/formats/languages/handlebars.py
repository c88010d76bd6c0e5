"""Handlebars prompts, with Semantic Kernel's helpers.

The library has no public way to tell a template's own text from its values, so its renderer is subclassed.
"""

import dataclasses
import functools
import json
import operator
import re
from collections.abc import Callable
from typing import Any

from pydantic_handlebars import HandlebarsParseError
from pydantic_handlebars import _ast_nodes as ast
from pydantic_handlebars._compiler import Compiler, Scope
from pydantic_handlebars._helpers import get_standard_helpers
from pydantic_handlebars._parser import parse
from pydantic_handlebars._utils import is_falsy

from sk_magics.base.errors import TemplateError, suggest
from sk_magics.base.text import preview, to_text
from sk_magics.formats.languages.budget import MAX_SIZE
from sk_magics.formats.languages.rendering import (
    SHARED_HELPERS,
    LibraryTemplate,
    Rendered,
    Run,
    Use,
    current_run,
    find_function,
)
from sk_magics.functions.names import loose

_Call = ast.MustacheStatement | ast.BlockStatement | ast.SubExpression

_CONDITIONS = ("if", "unless")
_BLOCKS = {name: get_standard_helpers()[name] for name in (*_CONDITIONS, "each", "with")}
_NO_ARGUMENTS = ("doubleopen", "doubleclose", "messagetoprompt")
# Handlebars drops the line of a block tag or comment that stands alone on it, and the library does not.
_ALONE_ON_LINE = re.compile(r"^[ \t]*+(\{\{(?:~?(?:[#/^!]|\s*else\b))[^{}]*+\}\})[ \t]*+(?:\n|\Z)", re.MULTILINE)


def _number(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def _on_numbers(operation: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: functools.reduce(operation, map(_number, values))


def _range(*bounds: Any) -> list[int]:
    return list(current_run().budget.built(range(*map(int, bounds))))


def _concat(*values: Any) -> str:
    budget = current_run().budget
    return "".join(to_text(each) for each in budget.built(values))


def _items(value: Any) -> Any:
    """What an #each goes through. For a null item, the library would make `this` the enclosing context."""
    if isinstance(value, list):
        return ["" if each is None else each for each in value]
    if isinstance(value, dict):
        return {key: "" if each is None else each for key, each in value.items()}
    if value not in (None, ""):
        raise TemplateError(f"#each needs a list or a dict, not {preview(value)}.")
    return None


def _member(holder: Any, name: Any) -> Any:
    """What JavaScript would find, or a LookupError."""
    if isinstance(holder, dict) and str(name) in holder:
        return holder[str(name)]
    if isinstance(holder, list | str):
        if name == "length":
            return len(holder)
        if str(name).isdecimal() and int(name) < len(holder):
            return holder[int(name)]
    hint = suggest(str(name), holder) if isinstance(holder, dict) else ""
    raise LookupError(f"there is no {name!r} in {preview(holder)}.{hint}")


_HELPERS: dict[str, Callable[..., Any]] = {
    **SHARED_HELPERS,
    "lookup": _member,
    "range": _range,
    "concat": _concat,
    "json": functools.partial(json.dumps, ensure_ascii=False),
    "or": lambda *values: not all(map(is_falsy, values)),
    "and": lambda *values: not any(map(is_falsy, values)),
    "not": is_falsy,
    "equals": operator.eq,
    "add": _on_numbers(operator.add),
    "subtract": _on_numbers(operator.sub),
    "lessthan": _on_numbers(operator.lt),
    "greaterthan": _on_numbers(operator.gt),
    "lessthanorequal": _on_numbers(operator.le),
    "greaterthanorequal": _on_numbers(operator.ge),
}


def _name(node: _Call) -> str:
    return getattr(node.path, "original", "value")


def _is_call(node: _Call) -> bool:
    return (
        bool(node.params or node.hash_pairs)
        or isinstance(node, ast.SubExpression)
        or loose(_name(node)) in _NO_ARGUMENTS
    )


class _Renderer(Compiler):
    """Writes NUL, an index into `values` and NUL for each value, and fails on what is missing."""

    def __init__(self, run: Run) -> None:
        super().__init__(_BLOCKS, max_output_size=MAX_SIZE)
        self.values: list[Rendered] = []
        self._run = run

    def _placeholder(self, value: Any, name: str) -> str:
        self.values.append(self._run.shown(value, name))
        return f"\0{len(self.values) - 1}\0"

    def _render_program(self, program: ast.Program, scope: Scope) -> str:
        self._run.budget.step()
        text: str = self._run.budget.built(super()._render_program(program, scope))
        return text

    def _render_mustache(self, stmt: ast.MustacheStatement, scope: Scope) -> str:
        name = _name(stmt)
        is_call = _is_call(stmt) or ("-" in name and find_function(self._run.registry, name, self._run.skill))
        return self._placeholder(self._call(stmt, scope) if is_call else self._eval_expression(stmt.path, scope), name)

    def _eval_subexpression(self, expr: ast.SubExpression, scope: Scope) -> Any:
        return self._call(expr, scope)

    def _call(self, node: _Call, scope: Scope) -> Any:
        name, root = _name(node), scope.data["root"]
        evaluate = self._asked_about if name in ("or", "and", "not") else self._eval_expression
        positional = [evaluate(each, scope) for each in node.params]
        named = {key: self._eval_expression(each, scope) for key, each in node.hash_pairs.items()}
        if name == "get":
            return _member(root, *positional)
        if name == "set":
            key, value = positional or (named["name"], named["value"])
            root[key] = value
            return None
        if loose(name) == "messagetoprompt":
            positional = positional or [scope.context]
        return self._run.call(name, positional, named)

    def _asked_about(self, expression: ast.Expression, scope: Scope) -> Any:
        try:
            return self._eval_expression(expression, scope)
        except LookupError:
            if self._run.failure:
                raise
            return None

    def _render_block(self, stmt: ast.BlockStatement, scope: Scope) -> str:
        name = _name(stmt)
        if name == "message" and "role" in stmt.hash_pairs:
            role = self._placeholder(self._eval_expression(stmt.hash_pairs["role"], scope), "role")
            return f'<message role="{role}">{self._render_program(stmt.body, scope)}</message>'
        if name not in _BLOCKS and not _is_call(stmt):
            return super()._render_block(stmt, scope)
        # The argument is worked out here, where it is known what may be missing, and handed on as a literal.
        if name not in _BLOCKS:  # such as {{#equals a b}}
            name, value = "if", self._call(stmt, scope)
        elif len(stmt.params) != 1:
            raise TemplateError(f"#{name} takes one argument.")
        else:
            value = (self._asked_about if name in _CONDITIONS else self._eval_expression)(stmt.params[0], scope)
        literal = ast.StringLiteral(_items(value) if name == "each" else value, "")
        settled = dataclasses.replace(stmt, params=[literal], hash_pairs={})
        return self._call_block_helper(name, settled, scope)

    def _resolve_path(self, path: ast.PathExpression, scope: Scope) -> Any:
        parts, is_local = path.parts, False
        if path.data:
            value = scope.get_parent_data(path.depth)
        elif parts and not path.depth and not path.is_this:
            is_local, value = scope.lookup_block_param(parts[0])
            value = value if is_local else scope.context
        else:
            for _ in range(path.depth):  # `../` leaves an each or a with, and never counts an if
                context = scope.context
                while scope.parent and scope.context is context:
                    scope = scope.parent
            value = scope.context
        try:
            return functools.reduce(_member, parts[is_local:], value)
        except LookupError as error:
            raise LookupError(f"{{{{{path.original}}}}} has no value: {error}") from None


class HandlebarsTemplate(LibraryTemplate):
    format = "handlebars"
    helpers = _HELPERS

    def parse(self) -> None:
        try:
            parse(self.source)  # as it was written, for the line of an error
            self._program = parse(_ALONE_ON_LINE.sub(r"\1", self.source))
        except HandlebarsParseError as error:
            place = f"Line {error.line}, column {error.column}: " if error.line else ""
            raise TemplateError(f"{place}{str(error).partition(' at line ')[0]}.") from None
        self._assigned: set[str] = set()
        self._survey(self._program, 0, frozenset())

    def _survey(self, node: Any, depth: int, local: frozenset[str], *, is_tested: bool = False) -> None:
        """Note the variables and calls. `depth` counts the blocks around that look names up in something else."""
        if isinstance(node, ast.Program):
            for statement in node.body:
                self._survey(statement, depth, local)
        elif isinstance(node, ast.PathExpression):
            is_root = node.parts[:1] == ["root"] if node.data else node.depth >= depth
            for name in node.parts[node.data :][:1] if is_root else ():
                self._note(name, is_tested=is_tested and len(node.parts) == 1, local=local)
        elif isinstance(node, _Call):
            self._survey_call(node, depth, local)

    def _note(self, name: str, *, is_tested: bool, local: frozenset[str]) -> None:
        if name not in local and name not in self._assigned:
            self.variables[name] = None
            self.tested |= {name} if is_tested else set()

    def _survey_call(self, node: _Call, depth: int, local: frozenset[str]) -> None:
        name, arguments = _name(node), [*node.params, *node.hash_pairs.values()]
        is_tested = name in (*_CONDITIONS, "or", "and", "not")
        for each in arguments if _is_call(node) or name in _BLOCKS else [node.path]:
            self._survey(each, depth, local, is_tested=is_tested)
        key = getattr(node.hash_pairs.get("name") or next(iter(node.params), None), "value", None)
        if name == "set":
            self._assigned.add(str(key))
        elif name == "get" and isinstance(key, str):
            self._note(key, is_tested=False, local=local)
        elif name not in _BLOCKS and (_is_call(node) or "-" in name):
            self.uses.append(Use(name, len(node.params), list(node.hash_pairs)))
        if isinstance(node, ast.BlockStatement):
            enters = name in ("each", "with") or not (_is_call(node) or name in _BLOCKS)
            self._survey(node.body, depth + enters, local | set(node.block_params))
            self._survey(node.inverse, depth, local)

    def output(self, data: dict[str, Any], run: Run) -> Rendered:
        renderer = _Renderer(run)
        parts = renderer.render(self._program, data).split("\0")
        return run.joined(renderer.values[int(part)] if at % 2 else run.own(part) for at, part in enumerate(parts))
