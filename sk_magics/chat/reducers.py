"""Reducers choose which messages of a long conversation are sent. They work on plain OpenAI message dicts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sk_magics.base.errors import SkError
from sk_magics.base.text import clip, to_text
from sk_magics.chat.history import groups, header_length
from sk_magics.models.reply import Message
from sk_magics.models.spending import message_tokens


class Reducer(Protocol):
    def reduce(self, messages: Sequence[Message]) -> list[Message] | None:
        """A new list, or None when nothing is dropped. The input is never changed."""


class BadCountError(SkError, ValueError):
    """A count is negative, or is not a whole number."""


def check_count(name: str, value: object, least: int = 0) -> None:
    if not isinstance(value, int) or value < least:
        raise BadCountError(f"{name} must be a whole number from {least}, not {value!r}.")


def _keeping(messages: Sequence[Message], header: int, kept: Iterable[list[int]]) -> list[Message] | None:
    reduced = [*messages[:header], *(messages[at] for at in sorted(at for group in kept for at in group))]
    return None if len(reduced) == len(messages) else reduced


@dataclass(frozen=True)
class ToolTurnReducer:
    """Keeps the header, the last `keep_tools` tool turns, and the last `keep_messages` other messages.

    The header is the leading run of system, developer and user messages. A tool turn is an assistant message with
    calls, and all their results.
    """

    keep_tools: int
    keep_messages: int

    def __post_init__(self) -> None:
        check_count("keep_tools", self.keep_tools)
        check_count("keep_messages", self.keep_messages)

    def reduce(self, messages: Sequence[Message]) -> list[Message] | None:
        header = header_length(messages)
        turns: list[list[int]] = []
        others: list[list[int]] = []
        for group in reversed(groups(messages, header)):
            (turns if messages[group[0]].get("tool_calls") else others).append(group)
        return _keeping(messages, header, turns[: self.keep_tools] + others[: self.keep_messages])


@dataclass(frozen=True)
class TokenBudgetReducer:
    """Keeps the header, and as many of the latest messages and whole tool turns as fit in `max_tokens`.

    `count_tokens` takes one message. The default is an estimate, at four bytes a token.
    """

    max_tokens: int
    count_tokens: Callable[[Message], int] = message_tokens

    def __post_init__(self) -> None:
        check_count("max_tokens", self.max_tokens)

    def reduce(self, messages: Sequence[Message]) -> list[Message] | None:
        header = header_length(messages)
        room = self.max_tokens - sum(map(self.count_tokens, messages[:header]))
        kept = []
        for group in reversed(groups(messages, header)):
            room -= sum(self.count_tokens(messages[at]) for at in group)
            if room < 0:
                break
            kept.append(group)
        return _keeping(messages, header, kept)


@dataclass(frozen=True)
class SummarizingReducer:
    """Once `after` messages follow the header, replaces all but the last `keep` by a summary.

    A tool turn counts as one message. `summarize` takes the dropped part as text, and is usually a prompt function.
    """

    summarize: Callable[[str], str]
    keep: int = 4
    after: int = 12

    def __post_init__(self) -> None:
        check_count("keep", self.keep)
        check_count("after", self.after, self.keep + 2)

    def reduce(self, messages: Sequence[Message]) -> list[Message] | None:
        header = header_length(messages)
        body = groups(messages, header)
        if len(body) < self.after:
            return None
        cut = len(body) - self.keep
        summary = self.summarize("\n".join(as_line(messages[at], 4000) for group in body[:cut] for at in group))
        # From the assistant, since a tool's text must not gain a system message's authority.
        note = {"role": "assistant", "content": f"Summary of the conversation so far: {summary}"}
        return [*messages[:header], note, *(messages[at] for at in sorted(at for group in body[cut:] for at in group))]


def as_line(message: Message, limit: int) -> str:
    """A message as text for a reader."""
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls") or ()]
    return f"{message['role']}: {clip(' '.join([to_text(message.get('content')), *calls]).strip(), limit)}"
