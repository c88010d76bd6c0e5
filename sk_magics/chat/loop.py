"""The tool loop: ask, run the calls, and ask again."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from sk_magics.base.errors import ContextFullError
from sk_magics.chat.turn import StopOn, Toolbox, Turn
from sk_magics.chat.window import Window
from sk_magics.functions.order import fanning_out
from sk_magics.functions.run import StopReason
from sk_magics.models.gateway import Gateway
from sk_magics.models.reply import Message, OnText, Reply, Request
from sk_magics.tracing.span import Span

MAX_RESULT_CHARACTERS = 20_000
MAX_TURNS = 50


@dataclasses.dataclass
class Loop:
    """One run over a transcript, which it extends and always leaves valid. `reply` and `turn` are the latest."""

    gateway: Gateway
    span: Span
    transcript: list[Message]
    window: Window
    toolbox: Toolbox
    settings: dict[str, Any]
    max_turns: int = MAX_TURNS
    stop_on: StopOn | None = None
    on_text: OnText | None = None
    reply: Reply | None = None
    turn: Turn | None = None

    async def run(self, later: Sequence[Message] = ()) -> StopReason:
        """Go on until there is a reason to stop, starting with the calls of `turn` if one is given.

        `later` holds the messages that will follow the transcript, whose call ids are taken too.
        """
        self.span.details["offered"] = len(self.toolbox.tools)
        self.window.follow(self.transcript)
        used_ids = {call["id"] for message in (*self.transcript, *later) for call in message.get("tool_calls") or ()}
        with fanning_out():
            if self.turn and (reason := await self._run_calls(self.turn)):
                return reason
            for _ in range(self.max_turns):
                self.reply = reply = await self._ask()
                self.turn = Turn(reply.message, self.toolbox, used_ids) if reply.calls else None
                self.transcript.append(reply.message)
                self.window.add(reply.message)
                if self.turn is None:
                    return "answer"
                if len(reply.calls) > 1 and self.settings.get("parallel_tool_calls") is False:
                    self.span.warn("The model made several calls in one turn, though it was asked for one. All ran.")
                if reason := await self._run_calls(self.turn):
                    return reason
        return "max_turns"

    async def _ask(self) -> Reply:
        await self.window.reduce()
        if self.on_text and self.reply and self.reply.text:
            self.on_text("\n\n")
        while True:
            request: Request = {
                **self.settings,
                "messages": self.window.messages[:],
                "tools": self.toolbox.tools or None,
            }
            if self.reply or not self.toolbox.tools:
                request.pop("tool_choice", None)  # "required" holds for the first turn only, or no answer could come
            if not self.toolbox.tools:
                request.pop("parallel_tool_calls", None)
            try:
                details = self.window.take_note()
                return await self.gateway.complete(request, self.on_text, details=details, recovers_from_overflow=True)
            except ContextFullError:
                if not await self.window.shrink():
                    raise
                self.span.warn("The model's context was full, so less of the chat is sent. chat.messages has it all.")

    async def _run_calls(self, turn: Turn) -> StopReason | None:
        try:
            await turn.run(self.stop_on)
        finally:
            self.transcript += (results := list(turn.results()))
        for result in results:
            self.window.add(result)
            await self.window.reduce()
        return "paused" if turn.waiting else "tool_stop" if turn.stopped_by else None
