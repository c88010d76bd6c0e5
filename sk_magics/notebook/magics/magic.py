"""What every magic shares: its parser, its help, and its way into the notebook's variables."""

import builtins
import inspect
import keyword
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from sk_magics.base.errors import ArgumentError, suggest
from sk_magics.base.magic_line import LineParser

Kind = Literal["line", "cell"]
Action = Callable[[InteractiveShell, str, str | None], Any]
"""Takes the shell, the line, and the cell's body less its final newline, or None when used as a line magic."""


@dataclass(frozen=True)
class Magic:
    parser: LineParser
    kinds: tuple[Kind, ...]
    action: Action

    @property
    def name(self) -> str:
        return self.action.__name__

    def register(self, shell: InteractiveShell) -> None:
        def run(line: str, cell: str | None = None) -> Any:
            return self.action(shell, line, None if cell is None else cell.removesuffix("\n"))

        run.__doc__ = f"{inspect.getdoc(self.action)}\n\n{self.parser.format_help()}"
        for kind in self.kinds:
            # Without no_var_expand, IPython would rewrite $name and {name} on the line.
            shell.register_magic_function(no_var_expand(run), kind, self.name)

    def unregister(self, shell: InteractiveShell) -> None:
        for kind in self.kinds:
            shell.magics_manager.magics[kind].pop(self.name, None)


def magic(parser: LineParser, *kinds: Kind) -> Callable[[Action], Magic]:
    return lambda action: Magic(parser, kinds, action)


def variable_name(name: str) -> str:
    """A name that a magic is about to bind."""
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ArgumentError(f"{name!r} cannot be the name of a variable.")
    return name


def evaluate(shell: InteractiveShell, expression: str | None) -> Any:
    """The value of a Python expression that the user wrote on a magic's line."""
    if expression is not None and expression.isidentifier() and expression not in shell.user_ns | vars(builtins):
        raise ArgumentError(
            f"{expression!r} is not defined. Define or import it first.{suggest(expression, shell.user_ns)}"
        )
    return None if expression is None else shell.ev(expression)


def variables_in(shell: InteractiveShell, text: str) -> dict[str, Any]:
    """The notebook's value for each {{$name}} in a text, under the name as the text spells it."""
    from sk_magics.templates.syntax import VARIABLE

    values = {}
    for name in VARIABLE.findall(text):
        mine = [each for each in shell.user_ns if each not in shell.user_ns_hidden]
        found = [name] if name in shell.user_ns else [each for each in mine if each.casefold() == name.casefold()]
        if len(found) != 1:
            raise ArgumentError(
                f"The cell uses {{{{${name}}}}}, and the notebook has no such variable.{suggest(name, mine)}"
            )
        values[name] = shell.user_ns[found[0]]
    return values
