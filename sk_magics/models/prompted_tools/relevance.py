"""A second opinion on a call that seems to have nothing to do with the request.

A small model calls the nearest function even when none fits. It notices the mismatch once it has put into words
what is asked and what the function gives.
"""

import json
import re
from typing import Any

from sk_magics.base.text import clip
from sk_magics.models.prompted_tools.history import Step, assistant, text_of, user
from sk_magics.models.prompted_tools.tools import Tool, exactly
from sk_magics.models.reply import Message

_PHRASE = {"type": "string", "maxLength": 80}
VERDICT = exactly(asked=_PHRASE, gives=_PHRASE, match={"type": "boolean"})

_INSTRUCTION = "Say what the request asks for, what the tool gives, and whether they match."
_SHOWTIMES, _SQUARE = "List the times at which a film is shown.", "Compute the area of a square."
_EXAMPLES = [
    ("Where is German spoken?", "Translate a text.", "countries that speak German", "a translation", False),
    ("When can I see Dune tonight?", _SHOWTIMES, "times of a film", "times of a film", True),
    ("Find the volume of a cone of radius 2 and height 7.", _SQUARE, "volume of a cone", "area of a square", False),
    ("Has Ann paid yet?", "Look up a customer's account.", "a fact in an account", "an account", True),
    ("Who stars in Dune?", _SHOWTIMES, "cast of a film", "times of a film", False),
    ("My patio is 4 m on each side. How big is it?", _SQUARE, "area of a patio", "area of a square", True),
]
_FILLER = re.compile(
    r"the|and|for|from|with|that|this|are|was|you|your|can|will|how|what|when|where|which|who|many|much|its|has|have"
    r"|about|between|into|given|based|using|get|find|calculate|compute|determine|retrieve|number"
)
_STEM_LETTERS = 5
_FEWEST_WORDS_TO_STAND_ALONE = 3
_MOST_CHARACTERS = 600


def question(tool: Tool, events: list[Message | Step]) -> list[Message] | None:
    """Messages that ask whether the tool serves the latest request, or None if there is no reason to doubt it."""
    messages = [event for event in events if not isinstance(event, Step)]
    requests = [text_of(message) for message in messages if message["role"] == "user"]
    if not requests or not tool.description or any(isinstance(e, Step) and e.name == tool.name for e in events):
        return None
    if len(requests) > 1 and len(_stems(requests[-1])) < _FEWEST_WORDS_TO_STAND_ALONE:  # such as "Yes, do it"
        return None
    background = [text_of(message) for message in messages if message["role"] in ("system", "developer")]
    said = _stems(" ".join([*background, requests[-1]]))
    if said & _stems(tool.name) or len(said & _stems(tool.description)) > 1:
        return None
    examples = [
        message
        for request, description, *verdict in _EXAMPLES
        for message in (
            _pair(request, description),
            assistant(json.dumps(dict(zip(VERDICT["required"], verdict, strict=True)))),
        )
    ]
    return [{"role": "system", "content": _INSTRUCTION}, *examples, _pair(requests[-1], tool.description)]


def is_mismatch(verdict: dict[str, Any]) -> bool:
    """Whether the model says no, and its own two phrases bear that out. A lost call is worse than a needless one."""
    return verdict["match"] is False and not _stems(str(verdict["asked"])) & _stems(str(verdict["gives"]))


def _pair(request: str, description: str) -> Message:
    return user(f"Request: {clip(request, _MOST_CHARACTERS)}\nTool: {clip(description, _MOST_CHARACTERS)}")


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in words if not _FILLER.fullmatch(word)}
