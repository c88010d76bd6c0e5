"""What a plan or a chat turn comes to."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from sk_magics.base.text import clip, preview
from sk_magics.base.usage import Usage
from sk_magics.functions.approval import Call
from sk_magics.models.reply import Message
from sk_magics.tracing.trace import Trace

StopReason: TypeAlias = Literal["answer", "tool_stop", "max_turns", "paused"]


@dataclass(frozen=True, repr=False)
class Run:
    """The outcome of `plan.run` or `chat.send`.

    `value` is the answer, or the result that stopped the run, and None when there is neither.
    `message` is the model's last message. `stop_call` is the call that stopped the run or waits for approval.
    """

    value: Any
    trace: Trace
    stop_reason: StopReason = "answer"
    message: Message | None = None
    stop_call: Call | None = None
    stop_result: Any = None

    @property
    def usage(self) -> Usage:
        return self.trace.usage

    def __repr__(self) -> str:
        if self.stop_reason == "answer":
            return clip(self.value, 20_000) if isinstance(self.value, str) else preview(self.value, 2000)
        if self.stop_reason == "max_turns":
            return "Stopped at max_turns with no answer yet. resume() goes on."
        call = clip(str(self.stop_call), 2000)
        if self.stop_reason == "paused":
            return f"Paused before {call}. approve() or deny() goes on."
        return f"Stopped by {call} → {preview(self.stop_result, 2000)}"
