"""A `%%skfunction` cell as a function, for the magic and for notebooks that are read without being run."""

import ast
import builtins
import datetime
import typing
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from sk_magics.base.errors import ArgumentError, suggest
from sk_magics.base.magic_line import SKFUNCTION, names_in, settings_in
from sk_magics.functions.host import Host
from sk_magics.functions.semantic import SemanticFunction, from_prompt


def function_from_cell(host: Host, line: str, body: str, namespace: Mapping[str, Any]) -> SemanticFunction:
    """An unregistered function. `namespace` holds the classes that `--returns` may name."""
    options = SKFUNCTION.read(line)
    if not options.name.isidentifier():
        raise ArgumentError(f"{options.name!r} cannot be a function's name, since it is not a Python name.")
    return from_prompt(
        host,
        body.replace("\r\n", "\n").removesuffix("\n"),
        name=options.name,
        skill=options.skill,
        description=options.description,
        returns=_type(options.returns, namespace) if options.returns else str,
        parameters=dict(options.param or ()),
        defaults=dict(options.default or ()),
        tools=names_in(options.tools),
        settings=settings_in(options),
    )


def _type(text: str, namespace: Mapping[str, Any]) -> Any:
    """The type that a hint names. Only names, dots, brackets and `|` are read, so no code runs."""
    names = ChainMap(dict(namespace), vars(builtins), vars(typing), {"date": datetime.date, "typing": typing})

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(name) if name not in names:
                raise ArgumentError(f"--returns names {name!r}, which is not defined.{suggest(name, names)}")
            case ast.Name(name):
                return names[name]
            case ast.Attribute(owner, name) if not name.startswith("_"):
                return getattr(value(owner), name)
            case ast.Subscript(generic, inside):
                return value(generic)[value(inside)]
            case ast.Tuple(items):
                return tuple(map(value, items))
            case ast.BinOp(left, ast.BitOr(), right):
                return typing.Union[value(left), value(right)]  # noqa: UP007
        return ast.literal_eval(node)

    try:
        return value(ast.parse(text, mode="eval").body)
    except ArgumentError:
        raise
    except (SyntaxError, ValueError, TypeError, AttributeError, LookupError, RecursionError):
        raise ArgumentError(
            f'--returns takes a type, such as int, list[str] or Literal["a", "b"], not {text}.'
        ) from None
