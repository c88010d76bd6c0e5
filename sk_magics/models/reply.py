"""What is asked of a model and what comes back, whatever the endpoint."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sk_magics.base.usage import Usage

Message: TypeAlias = dict[str, Any]
"""One chat message, as in OpenAI's Chat Completions."""

Request: TypeAlias = dict[str, Any]
"""A Chat Completions body before it is adapted to an endpoint. The token limit is always `max_tokens`."""

OnText: TypeAlias = Callable[[str], None]
"""Takes each piece of a reply as it arrives."""


@dataclass(slots=True)
class Reply:
    """An assistant message, why it ended, and what the user must be told about it."""

    message: Message
    finish: str
    usage: Usage
    warnings: list[str] = field(default_factory=list)
    stored_as: tuple[str, str | None] = ("", None)  # the request's fingerprint, and the map row that asked

    def to_json(self) -> dict[str, Any]:
        stored = {"message": self.message, "finish": self.finish, "usage": self.usage.to_json()}
        return {**stored, "warnings": self.warnings} if self.warnings else stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Reply":
        return cls(stored["message"], stored["finish"], Usage(**stored["usage"]), stored.get("warnings", []))

    @property
    def text(self) -> str:
        return self.message.get("content") or ""

    @property
    def calls(self) -> list[dict[str, Any]]:
        return self.message.get("tool_calls") or []
