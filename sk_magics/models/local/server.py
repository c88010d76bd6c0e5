"""A running embedded model, as the request path sees it."""

from dataclasses import dataclass, field
from typing import Any

from sk_magics.models.reply import Request

# A small model can ramble until its context is full, which takes a CPU a quarter of an hour.
_DEFAULT_MAX_TOKENS = 1024
_ZERO_WIDTH_SPACE = "\u200b"


@dataclass(frozen=True)
class LocalServer:
    """Where an embedded model listens, and what it can take."""

    base_url: str
    api_key: str = field(repr=False)
    takes_tools: bool = False
    slots: int = 1
    markers: tuple[str, ...] = ()
    """The control tokens with which the chat template opens and closes messages."""

    def adapt(self, body: Request) -> Request:
        """A copy of a chat request with a token limit, in which no text can open or close a message."""
        texts: Request = {key: self._as_text(body[key]) for key in ("messages", "tools") if key in body}
        return {**body, **texts, "max_tokens": body.get("max_tokens") or _DEFAULT_MAX_TOKENS}

    def _as_text(self, value: Any) -> Any:
        # llama.cpp looks for control tokens after it has joined the messages, and has no way to quote one.
        if isinstance(value, str):
            for marker in self.markers:
                value = value.replace(marker, marker[0] + _ZERO_WIDTH_SPACE + marker[1:])
        elif isinstance(value, list | tuple):
            return [self._as_text(item) for item in value]
        elif isinstance(value, dict):
            return {self._as_text(key): self._as_text(item) for key, item in value.items()}
        return value
