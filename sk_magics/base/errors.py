"""Our errors and warnings, and the helpers that word them."""

import difflib
import importlib
import warnings
from collections.abc import Iterable
from types import ModuleType, TracebackType

_CALLERS_OF_USER_CODE = ("sk_magics.base.bridge", "sk_magics.functions.native")


class SkError(Exception):
    """The base of every error that sk_magics raises."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this instead of our frames, and still stops Run All.
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class ArgumentError(SkError, TypeError):
    """A call had a missing, unknown or ill-typed argument, so the function did not run."""


class UnknownNameError(SkError, KeyError):
    """No function, skill or step has the name that was asked for."""

    __str__ = Exception.__str__  # KeyError would show the message's repr


class TemplateError(SkError):
    """A prompt template cannot be parsed or rendered."""


class ApprovalError(SkError):
    """A function that needs approval did not get it."""


class ModelError(SkError):
    """A request to a model failed."""


class AccessError(ModelError):
    """No request can succeed: there is no model, the key is refused, or the balance is empty."""


class ContextFullError(ModelError):
    """The request is longer than the model's context."""


class ReplyError(ModelError):
    """The model answered, but the answer cannot be used. `raw` holds what it wrote."""

    def __init__(self, message: str, raw: str = "") -> None:
        super().__init__(message)
        self.raw = raw


class LimitError(SkError):
    """A spending limit was reached, or cannot be measured."""


class RecordingError(SkError):
    """A recording cannot be read, or lacks a reply that must be replayed."""


class SkWarning(UserWarning):
    """Something worked, but not quite as it was asked for."""


def ends_everything(error: BaseException | None) -> bool:
    """Whether an error, or its cause, would meet every other row or call too, so that going on is pointless."""
    if error is None:
        return False
    return isinstance(error, AccessError | LimitError | RecordingError) or ends_everything(error.__cause__)


def explained(error: BaseException) -> str:
    """Our own messages speak for themselves. Any other needs its type."""
    return str(error) if isinstance(error, SkError) else f"{type(error).__name__}: {error}"


def users_frames(error: BaseException) -> TracebackType | None:
    """The traceback from where the user's own function was entered, or all of it if the error did not start there."""
    frames = theirs = error.__traceback__
    while frames:
        if (module := frames.tb_frame.f_globals.get("__name__", "")).startswith("sk_magics."):
            theirs = frames.tb_next if module in _CALLERS_OF_USER_CODE else error.__traceback__
        frames = frames.tb_next
    return theirs


def warn(message: str) -> None:
    """Warn with no file name or line number, which would differ in every saved notebook."""
    warnings.warn_explicit(message, SkWarning, filename="sk_magics", lineno=0)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append that offers the nearest known name, or "" when none is near."""
    spellings = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(name.casefold()[:200], spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def install_hint(extra: str) -> str:
    """How to install one of our extras."""
    return f'pip install "sk_magics[{extra}]" (in a clone: pip install ".[{extra}]")'


def require(module: str, *, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SkError(f"This needs the {extra!r} extra, for {module}. Run: {install_hint(extra)}") from error
