"""What a server's complaint means, and what can be done about it."""

import datetime
import email.utils
import re
import time
from collections.abc import Mapping
from typing import Any

from sk_magics.base.errors import AccessError, ContextFullError, ModelError, ReplyError
from sk_magics.base.text import clip
from sk_magics.models.endpoint import Endpoint

_BILLING = re.compile(r"insufficient_quota|billing_not_active|credit_balance_exhausted|spend_limit_exceeded")
_CONTEXT_FULL = re.compile(
    r"context[_ ](length|size|window)|maximum context|prompt is too long|too many tokens|input token count.*exceeds",
    re.IGNORECASE,
)
_KEY_LIKE = re.compile(r"\bsk-[\w*-]{8,}")


class TransientError(ModelError):
    """A failure that another try may not meet. `wait` is how long the server asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class RateLimitError(TransientError):
    """The server wants fewer requests."""


class StallError(TransientError):
    """The server went silent for longer than the timeout."""


class RejectedError(ModelError):
    """The server will not take this request. `parameter` is the one it blames, if any."""

    def __init__(self, message: str, complaint: str = "", parameter: str = "") -> None:
        super().__init__(message)
        self.complaint, self.parameter = complaint, parameter


def without_key(text: str, key: str | None) -> str:
    """Servers echo keys in their errors, whole or in part."""
    if key and len(key) >= 4:
        text = text.replace(key, "[key]")
    return _KEY_LIKE.sub("[key]", text)


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(email.utils.mktime_tz(date) - time.time(), 0) if date and date[0] <= datetime.MAXYEAR else None


def failure(endpoint: Endpoint, key: str | None, status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    """Our error for a server's. `status` is 200 for an error that came inside a reply or a stream."""
    if isinstance(body, list) and body:  # Gemini wraps its error in a list
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    facts = body if isinstance(body, dict) else {"message": body}
    complaint = clip(without_key(str(facts.get("message") or facts.get("detail") or body or ""), key), 600)
    codes = f"{facts.get('type')} {facts.get('code')}"
    if status == 200:
        status = facts["code"] if isinstance(facts.get("code"), int) else 400 if "invalid_request" in codes else 500
    said = f"{endpoint.name} answered {status}: {complaint}"
    if status == 402 or _BILLING.search(codes):
        return AccessError(f"{said}\nThis is a billing problem, so it was not retried. Check the balance and limits.")
    if status == 401:
        if endpoint.key:
            return AccessError(f"{said}\nThe key came from: {endpoint.key_source}. Check or replace it there.")
        return AccessError(
            f"{said}\nNo key was sent, because none was given for this endpoint ({endpoint.source}). "
            "Pass api_key= or api_key_env=, or set the key in the same place as the URL."
        )
    if status == 404:
        return AccessError(f"{said}\nCheck the base URL (most end in /v1), and name the model with model= or --model.")
    if status == 429 or "rate_limit" in codes:
        if "request too large" in complaint.lower():  # above the per-minute allowance, so no wait would help
            return ModelError(said)
        return RateLimitError(said, _asked_wait(headers))
    if _CONTEXT_FULL.search(f"{codes} {complaint}"):
        return ContextFullError(f"{said}\nSend less text, or use a model with a longer context.")
    if "content_filter" in codes:
        return ReplyError(said)
    if status in (408, 409) or status >= 500:
        return (
            ModelError(said) if headers.get("x-should-retry") == "false" else TransientError(said, _asked_wait(headers))
        )
    if status == 403:
        return AccessError(f"{said}\nThe key came from: {endpoint.key_source}. It may lack access to this model.")
    return RejectedError(said, complaint, str(facts.get("param") or ""))
