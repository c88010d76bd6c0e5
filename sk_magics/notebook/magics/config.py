"""`%skconfig` and `%skrecord`."""

from typing import Any

from IPython.core.interactiveshell import InteractiveShell

import sk_magics as sk
from sk_magics.base.errors import ArgumentError
from sk_magics.base.magic_line import LineParser, names_in
from sk_magics.base.progress import announce
from sk_magics.notebook.magics.magic import magic

_CONFIG = LineParser("%skconfig")
_CONFIG.add_settings()
_CONFIG.add_argument("--base-url", help="an OpenAI-compatible server, such as http://localhost:11434/v1")
_CONFIG.add_argument("--api-key-env", metavar="VARIABLE", help="the variable that holds that server's key")
_CONFIG.add_argument("--embedding-model")
_CONFIG.add_argument("--api", help="auto, chat or responses")
_CONFIG.add_argument("--tool-calling", help="auto, native, or prompt for a model with no tool support")
_CONFIG.add_argument("--timeout", type=float, metavar="SECONDS")
_CONFIG.add_argument("--max-retries", type=int)
_CONFIG.add_argument("--token-limit", type=int, help="stop once this many tokens are used")
_CONFIG.add_argument("--dollar-limit", type=float, help="stop once this much is spent")
_CONFIG.add_argument("--prices", type=float, nargs=2, metavar=("INPUT", "OUTPUT"), help="dollars per million tokens")
_CONFIG.add_argument("--requests-per-minute", type=float)
_CONFIG.add_argument("--tokens-per-minute", type=float)
_CONFIG.add_argument("--unset", metavar="NAME", nargs="+", help="put these settings back to their defaults")


@magic(_CONFIG, "line")
def skconfig(shell: InteractiveShell, line: str, cell: str | None) -> Any:
    """With no option, show the model, where each setting came from, and the totals. Options change the settings."""
    changes = {name: value for name, value in vars(_CONFIG.read(line)).items() if value is not None}
    if not changes:
        return sk.get_kernel().status()
    unset = dict.fromkeys(name.replace("-", "_") for name in names_in(changes.pop("unset", None)) or ())
    sk.get_kernel().configure(**unset | changes)
    return None  # the status differs from one machine to the next, and a tutorial's outputs must not


_RECORD = LineParser("%skrecord")
_RECORD.add_argument("path", nargs="?", help="a .jsonl file")
_RECORD.add_argument("--mode", default="auto", help="auto, replay, record or off; SK_RECORD overrides it")
_RECORD.add_argument("--prune", action="store_true", help="drop the replies that were not used; put this last")


@magic(_RECORD, "line")
def skrecord(shell: InteractiveShell, line: str, cell: str | None) -> Any:
    """Record model replies to a file, and replay them from it."""
    options, kernel = _RECORD.read(line), sk.get_kernel()
    if options.prune:
        if options.path:
            raise ArgumentError("--prune takes no path. It prunes the open recording, once every cell has run.")
        if kernel.recording:
            announce(f"Pruned {kernel.recording.path.name}. Unused replies removed: {kernel.recording.prune():,}.")
    elif "off" in (options.path, options.mode.lower()) and options.path in (None, "off"):
        kernel.record(None)
    elif options.path:
        kernel.record(options.path, options.mode)
    else:
        return kernel.recording or "No recording is open."
    return None
