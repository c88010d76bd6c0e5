"""Summing up a conversation of any length."""

from collections.abc import Iterator
from typing import Any

from sk_magics.base.errors import ContextFullError
from sk_magics.base.text import to_text
from sk_magics.functions.function import Invocation
from sk_magics.functions.host import Host
from sk_magics.functions.registry import Skill
from sk_magics.functions.semantic import SemanticFunction
from sk_magics.functions.template import KernelTemplate, text_parameter

MAX_PART_CHARACTERS = 12_000  # leaves room for the answer in a context of 4,096 tokens
_MIN_PART_CHARACTERS = 500

_TASKS = {
    "summarize_conversation": (
        "Sum up a conversation.",
        "Sum up this conversation in a few plain sentences. Keep names, numbers and decisions, and add nothing.",
    ),
    "get_conversation_action_items": (
        "List what the people in a conversation agreed to do.",
        "List the tasks that were agreed in this conversation, one to a line, each with its owner and its deadline "
        "if they were given. If there are none, answer: None.",
    ),
    "get_conversation_topics": (
        "List the topics of a conversation.",
        "List the main topics of this conversation, one to a line, in a few words each.",
    ),
}


class _InParts(SemanticFunction):
    """A prompt that reads a long input a part at a time, and joins the answers in order."""

    async def run(self, values: dict[str, Any], invocation: Invocation) -> str:
        whole = to_text(values["input"])
        answers = []
        pending = list(_parts(whole, MAX_PART_CHARACTERS))[::-1]
        while pending:
            part = pending.pop()
            try:
                answers.append(await super().run({"input": part}, Invocation(settings=invocation.settings)))
            except ContextFullError:
                if len(part) < _MIN_PART_CHARACTERS:
                    raise
                pending += list(_parts(part, len(part) * 2 // 3))[::-1]
        return "\n".join(answers)


def _parts(text: str, limit: int) -> Iterator[str]:
    """Pieces of at most `limit` characters, cut at a line's end or else a word's."""
    start = 0
    while start < len(text):
        end = start + limit
        if end < len(text):
            cuts = (text.rfind(gap, start + limit // 2, end) + 1 for gap in "\n ")
            end = next(filter(None, cuts), end)
        if text[start:end].strip():
            yield text[start:end]
        start = end


def summary_skill(host: Host) -> Skill:
    skill = Skill("summary", "Sum up conversations.")
    for name, (description, task) in _TASKS.items():
        function = _InParts(
            host,
            KernelTemplate("Conversation:\n{{$input}}\n\n" + task),
            name=name,
            skill=skill.name,
            description=description,
            declared=[text_parameter("input", description="The conversation.")],
        )
        skill.functions.append(function)
    return skill
