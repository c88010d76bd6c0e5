"""Fitting a request to one model at one endpoint, from what is known of it and what its refusals teach."""

import re
from dataclasses import dataclass

from sk_magics.models import responses_api
from sk_magics.models.endpoint import Endpoint
from sk_magics.models.failures import RejectedError
from sk_magics.models.reply import Request

_NEUTRAL = {"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}
_OPTIONAL = (*_NEUTRAL, "stop", "seed", "logit_bias", "reasoning_effort", "parallel_tool_calls", "stream_options")
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_MAX_STOPS = 4

# OpenAI's own model names only. An Azure deployment's name says nothing about the model behind it.
_REASONS_BY_DEFAULT = re.compile(r"gpt-(5\.[6-9]|[6-9])")
_ALWAYS_REASONS = re.compile(r"gpt-[6-9][\d.]*-astra|gpt-6\.[1-9]-sol|gpt-[\d.]+-pro")


@dataclass
class Fitted:
    """A body to send, what was left out of it, and the stop sequences that are ours to apply."""

    body: Request
    uses_responses: bool
    own_stops: list[str]
    warnings: list[str]
    extra: Request


class Dialect:
    """What one model at one endpoint takes."""

    def __init__(self, endpoint: Endpoint, model: str, api: str) -> None:
        self._model, self._api = model, api
        is_named_by_openai = endpoint.kind in ("openai", "compatible")
        self._always_reasons = is_named_by_openai and bool(_ALWAYS_REASONS.match(model))
        self._reasons_by_default = is_named_by_openai and bool(_REASONS_BY_DEFAULT.match(model))
        # Ollama accepts the newer name and ignores it, while OpenAI's new models reject the older one.
        self._limit_name = _LIMIT_NAMES[endpoint.kind in ("openai", "azure")]
        self._refused: set[str] = {"stop"} if self._reasons_by_default else set()
        self._is_openai = endpoint.kind == "openai"
        self._tools_need_responses = self._always_reasons
        self._needs_responses = self._is_openai and model.endswith("-pro")
        self._has_swapped_limit_name = False

    def fit(self, request: Request, *, stream: bool) -> Fitted:
        body = dict(request)
        extra = body.pop("extra_body", {})
        if stream:
            body["stream_options"] = {"include_usage": True}
        if "max_tokens" in body:
            body[self._limit_name] = body.pop("max_tokens")
        if body.get("top_p") == 0:  # old skill files hold it for "not set", and new models reject it
            del body["top_p"]
        if self._reasons_by_default and not self._always_reasons and "reasoning_effort" not in self._refused:
            body.setdefault("reasoning_effort", "none")
        reasons = self._always_reasons or body.get("reasoning_effort", "none") != "none"
        wants_responses = "tools" in body and (self._tools_need_responses or (reasons and self._is_openai))
        uses_responses = self._api == "responses" or (
            self._api == "auto" and (wants_responses or self._needs_responses)
        )
        left_out = set(self._refused)
        if uses_responses:
            left_out |= responses_api.UNSUPPORTED
        if reasons and self._reasons_by_default:
            left_out |= _NEUTRAL.keys()
        if len(body.get("stop", ())) > _MAX_STOPS:
            left_out.add("stop")
        warnings = []
        for name in sorted(left_out & body.keys()):
            value = body.pop(name)
            if name not in ("stop", "stream_options") and value != _NEUTRAL.get(name):
                warnings.append(f"{self._model} does not take {name}={value!r} here, so it was left out.")
        own_stops = [] if "stop" in body else request.get("stop", [])
        return Fitted({**body, **extra}, uses_responses, own_stops, warnings, extra)

    def learn(self, rejection: RejectedError, fitted: Fitted) -> bool:
        """Take a lesson from a refusal of `fitted`. True if the request is worth fitting and sending again."""
        sent, complaint = fitted.body, rejection.complaint.lower()
        if self._api == "auto" and not fitted.uses_responses and "responses" in complaint:
            self._tools_need_responses = True
            self._needs_responses |= "tools" not in sent
            return True
        blamed = rejection.parameter.replace("reasoning.effort", "reasoning_effort")
        words = re.findall(r"\w+", complaint)
        name = next((each for each in (blamed, *words) if each in sent and each in (*_OPTIONAL, *_LIMIT_NAMES)), None)
        if name in _LIMIT_NAMES:
            if not re.search(r"unsupported|not supported|unrecognized|unknown|not permitted", complaint):
                return False  # it is the limit's value that is wrong
            if not self._has_swapped_limit_name:
                self._has_swapped_limit_name = True
                self._limit_name = _LIMIT_NAMES[name == "max_tokens"]
            return self._limit_name != name and name not in fitted.extra
        if name is None or name in fitted.extra:  # what the user put in extra_body is not ours to drop
            return False
        self._refused.add(name)
        return True
