"""A conversation that can be sent to, paused, shown, reset, saved and loaded."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from sk_magics.base import bridge
from sk_magics.base.documents import read_document, write_document
from sk_magics.base.errors import ApprovalError, ArgumentError, ContextFullError, ModelError, SkError
from sk_magics.base.paths import PathLike
from sk_magics.base.text import to_text
from sk_magics.chat.history import made_valid
from sk_magics.chat.loop import MAX_RESULT_CHARACTERS, Loop
from sk_magics.chat.options import Options
from sk_magics.chat.reducers import as_line
from sk_magics.chat.turn import Job, Toolbox, Turn
from sk_magics.chat.window import Window
from sk_magics.functions.approval import Call, approvals_by, denial, unattended
from sk_magics.functions.function import Function
from sk_magics.functions.host import Host
from sk_magics.functions.run import Run
from sk_magics.models.reply import Message, OnText, Reply, Request
from sk_magics.tracing.span import Span, current_span

_FORMAT, _VERSION = "sk_magics chat", 1


class Chat:
    """`messages` is the whole transcript. A reducer shapes only what is sent."""

    def __init__(self, host: Host, messages: Sequence[Message] = ()) -> None:
        self._host = host
        self.messages = made_valid(messages)
        self.options = Options()
        self._window = Window(None, MAX_RESULT_CHARACTERS)
        self._questions: dict[str, Message] = {}
        self._paused: Turn | None = None
        self._left_open_at: Message | None = None
        self._is_busy = False

    def configure(self, system: str | None = None, **changes: Any) -> None:
        """Change any option of `kernel.chat`, for the messages to come."""
        options = self.options.updated(changes)
        self._toolbox(options)  # so that a wrong name is an error here, and not at the next send
        before, self.options = self.options, options
        if (options.reducer, options.max_result_characters) != (before.reducer, before.max_result_characters):
            self._forget_window()
        if system:
            has_one = bool(self.messages) and self.messages[0]["role"] == "system"
            self.messages[:has_one] = [{"role": "system", "content": system}]

    def send(self, text: Any, *, on_text: OnText | None = None, key: str | None = None) -> Run:
        """Send a message, and run the model's calls until it answers. `on_text` gets the replies as they stream.

        A message with the `key` of an earlier one replaces that exchange, as re-running a chat cell does.
        """
        return bridge.block(self._send(text, on_text, key))

    async def asend(self, text: Any, *, on_text: OnText | None = None, key: str | None = None) -> Run:
        """`send`, without blocking the event loop."""
        return await bridge.wait(self._send(text, on_text, key))

    def resume(self) -> Run:
        """Go on with no new message, after `max_turns`, a `stop_on`, an error or an interrupt."""
        return bridge.block(self._go_on(self._paused) if self._paused else self._resume())

    @property
    def pending(self) -> Call | None:
        """The call that waits for approval."""
        return self._paused.waiting.call if self._paused and self._paused.waiting else None

    def approve(self, /, **changes: Any) -> Run:
        """Run the pending call, with any changed arguments, and go on."""
        turn, job = self._waiting()
        assert job.function
        name, parameters = job.function.qualified_name, job.function.parameters
        arguments = {**parameters.named(name, (), job.arguments), **parameters.named(name, (), changes)}
        parameters.checked(name, arguments)
        job.approve(arguments)
        return bridge.block(self._go_on(turn))

    def deny(self, reason: str | None = None) -> Run:
        """Tell the model that the pending call may not run, and go on."""
        turn, job = self._waiting()
        job.fail(denial(job.call, reason))
        return bridge.block(self._go_on(turn))

    def reset(self) -> None:
        """Forget everything but the leading system and developer messages."""
        first = next((at for at, each in enumerate(self.messages) if each["role"] not in ("system", "developer")), None)
        del self.messages[len(self.messages) if first is None else first :]
        self._questions, self._paused = {}, None
        self._forget_window()

    def save(self, path: PathLike) -> None:
        """Write the transcript as JSON, for `kernel.load_chat`."""
        document = {"format": _FORMAT, "version": _VERSION, "messages": self.messages}
        write_document(path, orjson.dumps(document, option=orjson.OPT_INDENT_2))

    def __repr__(self) -> str:
        return "\n".join(as_line(message, 500) for message in self.messages) or "An empty chat."

    def _forget_window(self) -> None:
        self._window = Window(self.options.reducer, self.options.max_result_characters)

    def _toolbox(self, options: Options) -> Toolbox:
        return Toolbox(self._host.registry.select(options.tools or ()))

    def _waiting(self) -> tuple[Turn, Job]:
        if not (self._paused and self._paused.waiting):
            raise ApprovalError("No call is waiting for approval.")
        return self._paused, self._paused.waiting

    def _place(self, message: Message | None) -> int | None:
        return next((at for at, each in enumerate(self.messages) if each is message), None)

    @contextlib.contextmanager
    def _rewound(self, start: int, untouched: int) -> Iterator[list[Message]]:
        """Take the exchange out from `start`, and yield the later ones. If the block adds too little, undo that."""
        if self._is_busy:
            raise SkError("This chat is still answering. Wait for it, or use another chat.")
        end = next((at for at in range(start + 1, len(self.messages)) if self.messages[at]["role"] == "user"), None)
        replaced, later = self.messages[start:end], [] if end is None else self.messages[end:]
        del self.messages[start:]
        self._is_busy = True
        try:
            yield later
        finally:
            self._is_busy = False
            if len(self.messages) <= start + untouched:
                self.messages[start:] = replaced
            self.messages += later

    async def _send(self, text: Any, on_text: OnText | None, key: str | None) -> Run:
        question = {"role": "user", "content": to_text(text)}
        if not question["content"].strip():
            raise ArgumentError("The message is empty.")
        earlier = self._place(self._questions.get(key)) if key else None
        # A question that got no reply at all is taken back: it may be the very thing that the server refuses.
        with self._rewound(len(self.messages) if earlier is None else earlier, untouched=1) as later:
            self.messages.append(question)
            try:
                return await self._run({"message": question["content"]}, on_text, None, later)
            finally:
                if key and self.messages[-1] is not question:
                    self._questions[key] = question

    async def _resume(self) -> Run:
        at = self._place(self._left_open_at) or len(self.messages) - 1  # a re-run cell's exchange is not the last
        if not self.messages or (last := self.messages[at])["role"] not in ("user", "tool"):
            raise SkError("There is nothing to resume, since no question is open. Use send.")
        with self._rewound(at, untouched=1) as later:
            self.messages.append(last)
            return await self._run({}, None, None, later)

    async def _go_on(self, turn: Turn) -> Run:
        if (at := self._place(turn.message)) is None:
            raise ApprovalError("The call that was waiting for approval is no longer in the chat.")
        with self._rewound(at + 1, untouched=0) as later:
            return await self._run({}, None, turn, later)

    async def _run(
        self, inputs: dict[str, Any], on_text: OnText | None, turn: Turn | None, later: list[Message]
    ) -> Run:
        gateway, options, self._paused = self._host.gateway, self.options, None
        settings = {**options.settings, "parallel_tool_calls": False} if options.one_call_per_turn else options.settings
        with Span(gateway.traces, "chat", "chat", inputs) as span, approvals_by(options.approve):
            loop = Loop(
                gateway, span, self.messages, self._window, self._toolbox(options), settings,
                max_turns=options.max_turns, stop_on=options.stop_on, on_text=on_text, turn=turn,
            )  # fmt: skip
            try:
                span.details["stop_reason"] = reason = await loop.run(later)
            except ContextFullError:
                self._forget_window()  # shrinking did not help, so later messages must not suffer from it
                raise
            finally:
                self._left_open_at = self.messages[-1] if self.messages[-1]["role"] == "tool" else None
            job = loop.turn and (loop.turn.waiting or loop.turn.stopped_by)
            message = loop.turn.message if loop.turn else self.messages[-1]
            value = message["content"] if reason == "answer" else job.value if job else None
            span.set_output(value)
        self._paused = loop.turn if reason == "paused" else None
        return Run(
            value, gateway.traces.of(span), reason, message, job.call if job else None, job.value if job else None
        )


def saved_messages(path: PathLike) -> list[Message]:
    document = read_document(path, _FORMAT, _VERSION)
    if not isinstance(messages := document.get("messages"), list):
        raise SkError(f"{path} holds no list of messages.")
    return messages


async def converse(host: Host, request: Request, tools: Sequence[Function], on_text: OnText | None) -> Reply:
    """The loop for a prompt function that offers tools. It must end in an answer, since it cannot pause.

    The calls and their results are added to the request's messages, so that a repair of the answer repeats none.
    """
    span, settings = current_span(), dict(request)
    assert span
    transcript, max_turns = settings.pop("messages"), settings.pop("max_turns", Loop.max_turns)
    window = Window(None, MAX_RESULT_CHARACTERS)
    loop = Loop(host.gateway, span, transcript, window, Toolbox(tools), settings, max_turns, on_text=on_text)
    if await loop.run() == "answer" and loop.reply:
        transcript.pop()
        return loop.reply
    if loop.turn and loop.turn.waiting:
        raise unattended(loop.turn.waiting.call)
    raise ModelError(f"{span.name} made {loop.max_turns} requests, and the model still gave no answer.")
