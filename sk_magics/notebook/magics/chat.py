"""`%%skchat`."""

import argparse
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

import sk_magics as sk
from sk_magics.base.cells import running_cell
from sk_magics.base.errors import ArgumentError
from sk_magics.base.magic_line import LineParser, names_in, settings_in
from sk_magics.notebook import display
from sk_magics.notebook.magics.magic import evaluate, magic, variable_name, variables_in

_CHAT = LineParser("%%skchat")
_CHAT.add_argument("name", nargs="?", help="the variable that holds the chat; with none, the chat is a one-off")
_CHAT.add_argument("--system", help="the system message")
_CHAT.add_argument("--tools", metavar="NAME", nargs="*", help="skills or functions that the model may call")
_CHAT.add_argument("--max-turns", type=int, help="the most requests for one message")
_CHAT.add_argument(
    "--keep", type=int, nargs=2, metavar=("TOOLS", "MESSAGES"), help="send only so many tool turns and other messages"
)
_CHAT.add_argument("--reducer", metavar="EXPR", help="any other reducer")
_CHAT.add_argument("--stop-on", metavar="EXPR", help="a function of (call, result) that ends the run")
_CHAT.add_argument("--approve", metavar="EXPR", help="a function that approves calls; without one you are asked")
_CHAT.add_argument("--one-call-per-turn", action="store_true", default=None)
_CHAT.add_argument("--reset", action="store_true", help="forget the conversation first")
_CHAT.add_settings()


@magic(_CHAT, "line", "cell")
def skchat(shell: InteractiveShell, line: str, cell: str | None) -> Any:
    """Send the cell to a conversation. Each {{$name}} is one of your variables. Options stay with a named chat.

    As a line magic, show the named chat.
    """
    from sk_magics.templates.syntax import VARIABLE

    options = _CHAT.read(line)
    values = variables_in(shell, cell or "")
    chat = shell.user_ns.get(options.name and variable_name(options.name))
    if not isinstance(chat, sk.Chat):
        if cell is None:
            raise ArgumentError("%skchat takes the name of an existing chat. Start one with %%skchat NAME.")
        chat = sk.get_kernel().chat()
    chat.configure(**_changes(shell, options))
    if options.name:
        shell.user_ns[options.name] = chat
    if options.reset:
        chat.reset()
    if cell is None:
        return chat
    message = VARIABLE.sub(lambda found: sk.to_text(values[found[1]]), cell)
    with display.streaming() as on_text:
        return chat.send(message, on_text=on_text, key=running_cell().id)


def _changes(shell: InteractiveShell, options: argparse.Namespace) -> dict[str, Any]:
    changes = {name: evaluate(shell, getattr(options, name)) for name in ("reducer", "stop_on", "approve")}
    changes |= {name: getattr(options, name) for name in ("system", "max_turns", "one_call_per_turn")}
    changes |= {"tools": names_in(options.tools), **settings_in(options)}
    if options.keep:
        changes["reducer"] = sk.ToolTurnReducer(*options.keep)
    return {name: value for name, value in changes.items() if value is not None}
