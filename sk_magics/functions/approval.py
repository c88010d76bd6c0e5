"""Asking before a function runs."""

import builtins
import contextlib
import contextvars
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from sk_magics.base.bridge import ask_user_code
from sk_magics.base.errors import ApprovalError, ArgumentError
from sk_magics.base.text import to_text
from sk_magics.tracing.span import current_span


@dataclass(frozen=True)
class Call:
    """A call that a model, plan or template wants to make. `name` is "skill.function"."""

    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        # As ASCII JSON, so that no control character can make the call look like another.
        shown = (f"{name}={json.dumps(to_text(value))}" for name, value in self.arguments.items())
        return f"{self.name}({', '.join(shown)})"


Approver: TypeAlias = Callable[[Call], Any] | Literal["pause"]
"""Answers True to approve, a dict to approve with those arguments changed, or False or a reason to deny.

"pause" asks nobody: a chat or plan stops before the call, and waits for its `approve` or `deny` method.
"""


class UnattendedError(ApprovalError):
    """There is nobody to ask right now. `is_on_purpose` means that the approver is "pause"."""

    def __init__(self, message: str, is_on_purpose: bool = False) -> None:
        super().__init__(message)
        self.is_on_purpose = is_on_purpose

    def note_pause(self) -> None:
        """A script that did not ask for pauses must not take one for a finished run."""
        if not self.is_on_purpose and (span := current_span()):
            span.warn(str(self))


_approver: contextvars.ContextVar[Approver | None] = contextvars.ContextVar("sk_magics.approver", default=None)


def checked_approver(approver: Approver | None) -> Approver | None:
    if not (approver is None or approver == "pause" or callable(approver)):
        raise ArgumentError(f'approve must be a function of the call, or "pause", not {approver!r}.')
    return approver


@contextlib.contextmanager
def approvals_by(approver: Approver | None) -> Iterator[None]:
    """Send the questions of everything inside the block to `approver`, if there is one."""
    token = _approver.set(approver or _approver.get())
    try:
        yield
    finally:
        _approver.reset(token)


def denial(call: Call, reason: str | None) -> ApprovalError:
    return ApprovalError(f"The user denied the call to {call.name}" + (f": {reason}" if reason else "."))


def unattended(call: Call, *, is_on_purpose: bool = False) -> UnattendedError:
    return UnattendedError(
        f"{call.name} needs approval and there is nobody to ask, so it did not run. "
        "Pass approve= to the chat or plan, or set kernel.approve.",
        is_on_purpose,
    )


def ask_at_keyboard(call: Call) -> bool | str | dict[str, Any]:
    """The default approver."""
    if builtins.input.__module__ == "builtins" and not (sys.stdin and sys.stdin.isatty()):
        raise unattended(call)  # a pipe may never answer
    try:
        answer = input(f"Run {call}?\nAnswer y, n, a reason to deny it, or changed arguments as JSON: ").strip()
    except (EOFError, OSError, NotImplementedError):  # the last is a notebook that runs without a front end
        raise unattended(call) from None
    with contextlib.suppress(ValueError):
        if isinstance(changes := json.loads(answer), dict):
            return changes
    return {"y": True, "yes": True, "n": False, "no": False}.get(answer.lower(), answer)


async def approved_arguments(call: Call, fallback: Approver | None) -> dict[str, Any]:
    """The arguments that the call may run with. Raises ApprovalError if it may not run."""
    approver = _approver.get() or fallback or ask_at_keyboard
    if isinstance(approver, str):
        raise unattended(call, is_on_purpose=True)
    answer = await ask_user_code(approver, call)
    if answer is True:
        return call.arguments
    if isinstance(answer, Mapping):
        return {**call.arguments, **answer}
    raise denial(call, answer if isinstance(answer, str) else None)
