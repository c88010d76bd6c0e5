"""Tab completion in the magics, and for the keyword arguments of our functions."""

import functools
import re
from collections.abc import Iterable

from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult, context_matcher
from IPython.core.interactiveshell import InteractiveShell

import sk_magics as sk
from sk_magics.notebook.magics import ALL_MAGICS

_MAGICS = {magic.name: magic for magic in ALL_MAGICS}
_NAMING_OPTIONS = ("--tools", "--skills", "--skill")
_MAGIC_LINE = re.compile(r"\s*%%?(\w+)\s")
_OPEN_BLOCK = re.compile(r"\{\{\s*(\$?)([\w.]*)$")
_OPEN_CALL = re.compile(r"(?<![\w.])(\w+)(?:\.(?:acall|stream|render))?\((?:(?:[^()]|\([^()]*\))*,)?\s*(\w*)$")
_LOOK_BACK = 2000


def install(shell: InteractiveShell) -> None:
    shell.Completer.custom_matchers.append(_matcher(shell))


def uninstall(shell: InteractiveShell) -> None:
    shell.Completer.custom_matchers.remove(_matcher(shell))


@functools.lru_cache(1)
def _matcher(shell: InteractiveShell) -> object:
    @context_matcher(identifier="sk_magics", priority=10)  # type: ignore[untyped-decorator]
    def complete(context: CompletionContext) -> SimpleMatcherResult:
        before = [*context.full_text.split("\n")[: context.cursor_line], context.text_until_cursor]
        cell_magic = re.match(r"\s*%%(\w+)", context.full_text)
        if (magic := _MAGIC_LINE.match(before[-1])) and magic[1] in _MAGICS:
            return _on_line(magic[1], before[-1])
        if cell_magic and cell_magic[1] in _MAGICS and (block := _OPEN_BLOCK.search(before[-1])):
            return _in_block(shell, cell_magic[1], context.full_text, *block.groups())
        return _in_call(shell, "\n".join(before)[-_LOOK_BACK:])

    return complete


def _on_line(magic: str, line: str) -> SimpleMatcherResult:
    *earlier, word = re.split(r"[\s,]", line)
    option = next((each for each in reversed(earlier) if each.startswith("--")), None)
    if word.startswith("-"):
        return _offer(word, _MAGICS[magic].parser.options, "param")
    if option in _NAMING_OPTIONS or magic == "skills" or (magic == "skexport" and len(earlier) == 1):
        takes_functions = option != "--skill" and magic != "skexport"
        return _offer(word, [*sk.get_kernel().skills, *(_function_names() if takes_functions else ())], "function")
    return _offer(word, (), "")


def _in_block(shell: InteractiveShell, magic: str, cell: str, dollar: str, word: str) -> SimpleMatcherResult:
    if magic != "skfunction":  # a goal or a message reads the notebook's variables, and calls nothing
        mine = [name for name in shell.user_ns if name not in shell.user_ns_hidden and not name.startswith("_")]
        return _offer(word, mine if dollar else (), "instance")
    if dollar:
        return _offer(word, ["input", *(name for name in re.findall(r"\$(\w+)", cell) if name != word)], "param")
    return _offer(word, _function_names(), "function")


def _in_call(shell: InteractiveShell, code: str) -> SimpleMatcherResult:
    call = _OPEN_CALL.search(code)
    thing = call and shell.user_ns.get(call[1])
    # The module is checked first, so that Tab in other code never has to import ours.
    if call and type(thing).__module__.startswith("sk_magics.") and isinstance(thing, sk.Function):
        return {**_offer(call[2], (f"{each.name}=" for each in thing.parameters), "param"), "suppress": False}
    return _offer("", (), "")


def _function_names() -> list[str]:
    return [name for each in sk.get_kernel().functions for name in (each.qualified_name, each.name)]


def _offer(typed: str, names: Iterable[str], kind: str) -> SimpleMatcherResult:
    found = [SimpleCompletion(name, type=kind) for name in sorted(set(names)) if name.lower().startswith(typed.lower())]
    return {"completions": found, "matched_fragment": typed, "suppress": bool(found)}
