"""`%%skfunction` and `%%sknative`."""

import ast
from collections.abc import Iterator
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

import sk_magics as sk
from sk_magics.base.errors import ArgumentError
from sk_magics.base.magic_line import SKFUNCTION, LineParser, names_in
from sk_magics.notebook.magics.magic import evaluate, magic, variable_name


@magic(SKFUNCTION, "cell")
def skfunction(shell: InteractiveShell, line: str, cell: str | None) -> Any:
    """Define a function from the prompt in the cell. Each {{$name}} in it is a parameter."""
    from sk_magics.formats.function_cell import function_from_cell

    kernel = sk.get_kernel()
    function = function_from_cell(kernel, line, cell or "", shell.user_ns)
    shell.user_ns[variable_name(function.name)] = function
    kernel.registry.add([function])
    return function


_NATIVE = LineParser("%sknative")
_NATIVE.add_argument("things", metavar="EXPR", nargs="*", help="functions, classes, objects or modules to register")
_NATIVE.add_argument("--skill", help="the skill that they belong to")
_NATIVE.add_argument("--only", metavar="NAME", nargs="+")
_NATIVE.add_argument("--exclude", metavar="NAME", nargs="+")
_NATIVE.add_argument("--metadata", metavar="EXPR", help="a metadata provider or dict")
_NATIVE.add_argument("--confirm", action="store_true", help="run them only after approval")
_NATIVE.add_argument("--parallel", action="store_true", help="let their calls overlap, on threads")
_NATIVE.add_argument("--recorded", action="store_true", help="replay their results from the recording")


@magic(_NATIVE, "line", "cell")
def sknative(shell: InteractiveShell, line: str, cell: str | None) -> Any:
    """Run the cell and register the public functions and classes that it defines, or register existing objects."""
    from sk_magics.functions.discovery import Definitions
    from sk_magics.functions.registry import FunctionList

    options, kernel = _NATIVE.read(line), sk.get_kernel()
    if (cell is None) != bool(options.things):
        raise ArgumentError("Use %sknative with objects on its line, or %%sknative with code in its cell.")
    things = (
        [evaluate(shell, each) for each in options.things] if cell is None else [Definitions(cell, _run(shell, cell))]
    )
    shared = {name: getattr(options, name) for name in ("skill", "confirm", "parallel", "recorded")}
    shared.update(
        only=names_in(options.only), exclude=names_in(options.exclude) or (), metadata=evaluate(shell, options.metadata)
    )
    before = set(kernel.functions)
    for thing in things:
        kernel.add(thing, **shared)
    return FunctionList(each for each in kernel.functions if each not in before)


def _run(shell: InteractiveShell, cell: str) -> dict[str, Any]:
    """Run the code in the notebook's namespace, and return the public things that its own statements define."""
    code = shell.transform_cell(cell)
    file_name = shell.compile.cache(code)  # so that tracebacks and `??` find the source
    tree = shell.compile.ast_parse(code, file_name)
    exec(shell.compile(code, file_name, "exec"), shell.user_global_ns, shell.user_ns)
    return {name: shell.user_ns[name] for name in _defined(tree) if name in shell.user_ns and not name.startswith("_")}


def _defined(block: ast.AST) -> Iterator[str]:
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif not isinstance(node, ast.expr):
            yield from _defined(node)
