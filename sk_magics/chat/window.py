"""The part of a transcript that is sent. It is reduced as it grows, so a turn costs the same however long the chat."""

from collections.abc import Iterable, Sequence
from typing import Any

from sk_magics.base import bridge
from sk_magics.chat.history import groups, header_length
from sk_magics.chat.reducers import Reducer, TokenBudgetReducer, ToolTurnReducer, as_line
from sk_magics.models.reply import Message
from sk_magics.models.spending import message_tokens

_SHORTEST_RESULT = 500
_MAX_NOTED = 20


class Window:
    """Whatever the reducer says, the question being answered and results that the model has not seen are sent."""

    def __init__(self, reducer: Reducer | None, max_result_characters: int) -> None:
        self.reducer = reducer
        self.messages: list[Message] = []
        self._max_result = max_result_characters
        self._budget: TokenBudgetReducer | None = None
        self._divider: list[Message] = []
        self._transcript: list[Message] = []
        self._newly_dropped: list[Message] = []

    def follow(self, transcript: list[Message]) -> None:
        """Catch up with the transcript, from the start if it has been changed in any way but by adding to it."""
        if transcript[: len(self._transcript)] != self._transcript:
            self.messages, self._divider, self._transcript = [], [], []
        for message in transcript[len(self._transcript) :]:
            self.add(message)

    def add(self, message: Message) -> None:
        self._transcript.append(message)
        self.messages.append(self._shortened(message))

    def _shortened(self, message: Message) -> Message:
        content = message.get("content")
        if message["role"] != "tool" or not isinstance(content, str) or len(content) <= self._max_result:
            return message
        head, tail = self._max_result * 3 // 4, self._max_result // 4
        note = f"\n[… shortened: {len(content) - head - tail:,} characters are left out here …]\n"
        return {**message, "content": content[:head] + note + content[len(content) - tail :]}

    async def reduce(self) -> None:
        for reducer in (self.reducer, self._budget):
            if reducer is not None:
                await self._apply(reducer)

    async def _apply(self, reducer: Reducer) -> None:
        # With nothing after it, the header would swallow the next question. So the reducer is shown what ended it.
        header = header_length(self._transcript)
        is_swallowed = header_length(self.messages) > header
        whole = [*self.messages[:header], *(self._divider if is_swallowed else ()), *self.messages[header:]]
        is_ours = type(reducer) is ToolTurnReducer or reducer is self._budget  # these need no trip to the caller
        kept = reducer.reduce(whole) if is_ours else await bridge.ask_user_code(reducer.reduce, whole[:])
        if kept is None:
            return
        if not self._divider and (body := groups(whole, header)):
            self._divider = [whole[at] for at in body[0]]
        kept = _with_needed(whole, kept)
        still_there = {id(each) for each in kept}
        self._newly_dropped += [each for each in self.messages if id(each) not in still_there]
        self.messages = kept

    async def shrink(self) -> bool:
        """After a full context: keep to half the size from now on. False if there is nothing left to cut."""
        size = sum(map(message_tokens, self.messages))
        self._budget = TokenBudgetReducer(size // 2)
        await self._apply(self._budget)
        while sum(map(message_tokens, self.messages)) > size * 0.9 and self._max_result > _SHORTEST_RESULT:
            self._max_result //= 2
            originals = {each.get("tool_call_id"): each for each in self._transcript}
            self.messages = [
                self._shortened(originals.get(each["tool_call_id"], each)) if each["role"] == "tool" else each
                for each in self.messages
            ]
        return sum(map(message_tokens, self.messages)) < size

    def take_note(self) -> dict[str, Any]:
        """For the trace: how many messages are not sent, and which have gone since the last request."""
        gone, self._newly_dropped = self._newly_dropped, []
        dropped = len(self._transcript) - len(self.messages)
        return (
            {"dropped": dropped, "newly_dropped": [as_line(each, 100) for each in gone[-_MAX_NOTED:]]}
            if dropped
            else {}
        )


def _latest(messages: Sequence[Message], role: str) -> int | None:
    return next((at for at in range(len(messages) - 1, -1, -1) if messages[at]["role"] == role), None)


def _with_needed(whole: list[Message], kept: Iterable[Message]) -> list[Message]:
    """What the reducer kept, with the question and any unseen results put back, and no call parted from a result."""
    kept = list(kept)
    missing = []
    if (question := _latest(whole, "user")) is not None and not any(each is whole[question] for each in kept):
        is_copied = any(each == whole[question] and all(each is not other for other in whole) for each in kept)
        missing += [] if is_copied else [question]
    if (last := _latest(whole, "assistant")) is not None and (calls := whole[last].get("tool_calls")):
        ids = {call["id"] for call in calls}
        turn = [last, *(at for at in range(last, len(whole)) if whole[at]["role"] == "tool")]
        own = [each for each in kept if each.get("tool_call_id") in ids or each.get("tool_calls") == calls]
        if len(own) < len(turn):
            kept, missing = [each for each in kept if each not in own], missing + turn
    if missing:
        places = {id(each): at for at, each in enumerate(whole)}
        placed, place = [], -1
        for each in kept:  # a message that the reducer wrote stays behind the one before it
            place = places.get(id(each), whole.index(each) if id(each) not in places and each in whole else place)
            placed.append((place, each))
        kept = [each for _, each in sorted(placed + [(at, whole[at]) for at in missing], key=lambda pair: pair[0])]
    return _whole_turns(kept)


def _whole_turns(messages: list[Message]) -> list[Message]:
    found = groups(messages)
    return [
        messages[at]
        for group in found
        if group is found[-1] or len(group) > len(messages[group[0]].get("tool_calls") or ())
        for at in group
    ]
