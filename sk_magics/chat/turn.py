"""The function calls of one reply: reading them as models really write them, and running them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, SkError, UnknownNameError, ends_everything, explained, suggest
from sk_magics.base.text import clip, to_text
from sk_magics.base.wire import decode
from sk_magics.chat.history import result_message, unused_id
from sk_magics.functions.approval import Call, UnattendedError
from sk_magics.functions.function import Function, Invocation
from sk_magics.functions.names import wire_name
from sk_magics.functions.order import Line, Place
from sk_magics.models.reply import Message

StopOn: TypeAlias = Callable[[Call, Any], Any]

MAX_TOOLS = 128


class Toolbox:
    """The functions that a model is offered, and no others."""

    def __init__(self, functions: Sequence[Function]) -> None:
        if len(functions) > MAX_TOOLS:
            raise ArgumentError(
                f"{len(functions)} functions are too many to offer a model, and {MAX_TOOLS} is the most. Name fewer "
                'skills, or single functions as in tools=["math.add"], or use a plan, which makes its own shortlist.'
            )
        self.tools = [function.tool for function in functions]
        self._by_name = {function.wire_name: function for function in functions}

    def find(self, name: str) -> Function:
        """Models add prefixes such as `functions.`, write dots for the dash, and leave the skill out."""
        if function := self._by_name.get(name):
            return function
        written = "." + name.casefold().replace("-", ".").removeprefix("functions.")
        offered = {f".{each.qualified_name.casefold().replace('-', '.')}": each for each in self._by_name.values()}
        if len(found := [each for spelling, each in offered.items() if spelling.endswith(written)]) == 1:
            return found[0]
        raise UnknownNameError(f"There is no function {name[:100]!r}.{suggest(name, self._by_name)}")


@dataclass(eq=False)
class Job:
    """One call. `text` is its result as the model reads it, once there is one."""

    written: dict[str, Any]
    function: Function | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    is_approved: bool = False
    has_started: bool = False
    is_judged: bool = False
    value: Any = None
    text: str | None = None

    @property
    def call(self) -> Call:
        return Call(self.function.qualified_name if self.function else self.written["function"]["name"], self.arguments)

    def fail(self, error: Exception) -> None:
        self.value = self.text = f"Error: {explained(error)}"

    def approve(self, arguments: dict[str, Any]) -> None:
        self.is_approved, self.arguments = True, arguments
        self.written["function"]["arguments"] = to_text(arguments)  # the model must know what really ran


def _job(written: dict[str, Any], toolbox: Toolbox) -> Job:
    job, named = Job(written), written["function"]
    raw = named["arguments"]
    try:
        arguments = decode(raw)
    except ValueError:
        arguments = None
    # Servers check the names and arguments that come back in the history.
    named["arguments"] = raw if isinstance(arguments, dict) else "{}"
    try:
        job.function = toolbox.find(named["name"])
        if not isinstance(arguments, dict):
            raise ArgumentError(f"The arguments are not a JSON object: {clip(raw, 500)}")
        job.arguments = arguments
    except SkError as error:
        job.fail(error)
    named["name"] = job.function.wire_name if job.function else wire_name(named["name"])
    return job


class Turn:
    """An assistant message's calls. `stopped_by` and `waiting` are the jobs that ended it early, if any did."""

    def __init__(self, message: Message, toolbox: Toolbox, used_ids: set[str]) -> None:
        self.message = message
        for written in message["tool_calls"]:
            written["id"] = unused_id(written["id"], used_ids)
        self.jobs = [_job(written, toolbox) for written in message["tool_calls"]]
        self.stopped_by: Job | None = None
        self.waiting: Job | None = None

    async def run(self, stop_on: StopOn | None) -> None:
        """Run the calls that have no result yet: at once where that is safe, and one by one under `stop_on`."""
        self.waiting = None
        if stop_on is None and len(self.jobs) > 1:
            line = Line()
            await bridge.together(
                *(
                    self._run_in_line(job, line.join(bool(job.function and job.function.keeps_order)))
                    for job in self.jobs
                )
            )
            return
        for job in self.jobs:
            await self._run(job, None)
            if self.waiting:
                return
            if stop_on and not job.is_judged:
                job.is_judged = True
                if await bridge.ask_user_code(stop_on, job.call, job.value):
                    self.stopped_by = job
                    return

    async def _run_in_line(self, job: Job, place: Place) -> None:
        await place.reached()
        if not self.waiting:
            await self._run(job, place.leave)
        place.leave()

    async def _run(self, job: Job, on_settled: Callable[[], None] | None) -> None:
        if job.text is not None or job.function is None:
            return
        try:
            if job.function.confirm and not job.is_approved:
                try:
                    job.approve(await job.function.approved(job.arguments))
                except UnattendedError as error:
                    error.note_pause()
                    self.waiting = job
                    return
            job.has_started = True
            job.value = await job.function.invoke(job.arguments, Invocation(is_approved=True, on_settled=on_settled))
            job.text = "null" if job.value is None else to_text(job.value)
        except Exception as error:
            job.fail(error)
            if ends_everything(error):
                raise

    def results(self) -> Iterable[Message]:
        """A result for every call, whether it ran or not, so that the history is always valid."""
        for job in self.jobs:
            if job.has_started:
                otherwise = "Interrupted: it may or may not have taken effect."
            else:
                otherwise = "Not run: it needs the user's approval." if job is self.waiting else "Not run."
            yield result_message(job.written["id"], _encodable(otherwise if job.text is None else job.text))


def _encodable(text: str) -> str:
    """A lone surrogate, as in an undecodable file name, would make every later request fail."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
