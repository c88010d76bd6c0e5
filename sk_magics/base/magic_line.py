"""The options on a magic's line. They are read without IPython, since notebooks are also imported as files."""

import argparse
import difflib
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from sk_magics.base.errors import ArgumentError

_PIECE = re.compile(r"""(?P<quoted>"(?:\\"|[^"])*"|'[^']*')|(?P<blank>\s+)|.""")
_SETTINGS: dict[str, dict[str, Any]] = {
    "model": {"help": 'the model; "local" is the embedded one'},
    "temperature": {"type": float},
    "top_p": {"type": float},
    "max_tokens": {"type": int},
    "presence_penalty": {"type": float},
    "frequency_penalty": {"type": float},
    "seed": {"type": int},
    "reasoning_effort": {},
    "stop": {
        "action": "append",
        "type": lambda text: text.replace("\\n", "\n"),
        "help": "may be repeated; \\n is a newline",
    },
}


def words(line: str) -> Iterator[str]:
    """Split as a shell would, except that backslashes stay, and so does all that is in brackets: Literal["a", "b"]."""
    word, depth = None, 0
    for piece in _PIECE.finditer(line):
        text = piece[0]
        if depth == 0 and piece["blank"]:
            yield from () if word is None else (word,)
            word = None
            continue
        if text == "#" and word is None:
            return
        if text in ('"', "'"):
            raise ArgumentError(f"A quote is not closed in: {line}")
        if piece["quoted"] and depth == 0:
            text = text[1:-1].replace('\\"', '"') if text[0] == '"' else text[1:-1]
        elif text in ("(", "[", "{", ")", "]", "}"):
            depth = max(depth + (1 if text in "([{" else -1), 0)
        word = (word or "") + text
    yield from () if word is None else (word,)


class LineParser(argparse.ArgumentParser):
    """Raises our own error, since IPython's UsageError leaves no error output in a notebook."""

    def __init__(self, magic: str) -> None:
        super().__init__(prog=magic, add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        typed = re.search(r"unrecognized arguments:.*?(--[\w-]+)", message)
        nearest = difflib.get_close_matches(typed[1], self.options, n=1) if typed else []
        hint = f" Did you mean {nearest[0]}?" if nearest else f" See {self.prog}? for the options."
        raise ArgumentError(f"{self.prog}: {message}.{hint}")

    @property
    def options(self) -> list[str]:
        return [option for action in self._actions for option in action.option_strings]

    def read(self, line: str) -> argparse.Namespace:
        return self.parse_args(
            [re.sub(r"^--[\w-]+", lambda name: name[0].replace("_", "-"), word) for word in words(line)]
        )

    def add_settings(self) -> None:
        """Add an option for the model and for each sampling setting."""
        for name, facts in _SETTINGS.items():
            self.add_argument(f"--{name.replace('_', '-')}", **facts)


def settings_in(options: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}


def names_in(listed: list[str] | None) -> list[str] | None:
    """The names after an option, whether blanks or commas part them."""
    return None if listed is None else [name for each in listed for name in each.replace(",", " ").split()]


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=TEXT, not {text!r}")
    return name, value


SKFUNCTION = LineParser("%%skfunction")
SKFUNCTION.add_argument("name", help="the function's name, and the variable that it is bound to")
SKFUNCTION.add_argument("--skill", help="the skill that it belongs to")
SKFUNCTION.add_argument("--description", default="", help="what it does, for planners and models")
SKFUNCTION.add_argument("--returns", metavar="TYPE", help='such as int, list[str], Literal["yes", "no"] or a class')
SKFUNCTION.add_argument("--param", metavar="NAME=TEXT", type=_pair, action="append", help="describe a parameter")
SKFUNCTION.add_argument(
    "--default", metavar="NAME=VALUE", type=_pair, action="append", help="give a parameter a default"
)
SKFUNCTION.add_argument("--tools", metavar="NAME", nargs="+", help="skills or functions that the model may call")
SKFUNCTION.add_settings()
