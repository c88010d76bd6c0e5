"""A kernel's model settings, resolved afresh for each request so that a key set later is picked up."""

import functools
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias

from sk_magics.base.errors import AccessError, ArgumentError, install_hint, suggest
from sk_magics.models import local
from sk_magics.models.endpoint import VARIABLE_NAMES, Endpoint, Key, checked_url, find_endpoint
from sk_magics.models.settings import SETTING_NAMES, checked
from sk_magics.models.variables import Found, Variables

Role: TypeAlias = Literal["chat", "embedding"]

_OWN_NAMES = {"chat": "SK_MODEL", "embedding": "SK_EMBEDDING_MODEL"}
_OPENAI_NAMES = {"chat": ("OPENAI_CHAT_MODEL_ID", "OPENAI_MODEL"), "embedding": ("OPENAI_EMBEDDING_MODEL_ID",)}
_AZURE_NAMES = {
    "chat": ("AZURE_OPENAI_CHAT_DEPLOYMENT_NAME", "AZURE_OPENAI_DEPLOYMENT_NAME", "AZURE_OPENAI_DEPLOYMENT"),
    "embedding": ("AZURE_OPENAI_EMBEDDING_DEPLOYMENT_NAME",),
}
_OPENAI_DEFAULTS = {"chat": "gpt-6-luna", "embedding": "text-embedding-3-small"}
_POSITIVE = ("timeout", "token_limit", "dollar_limit", "requests_per_minute", "tokens_per_minute")
_CHOICES = {"api": ("auto", "chat", "responses"), "tool_calling": ("auto", "native", "prompt")}

WAYS_TO_A_MODEL = f"""There are three ways to get one:
  1. Set OPENAI_API_KEY (or AZURE_OPENAI_ENDPOINT and its key), in the environment or in .secret.env.
  2. Name a compatible server: %skconfig --base-url http://localhost:11434/v1 --model llama3
  3. Use the embedded model, with no key: {install_hint("local")}"""


@dataclass(frozen=True, eq=False)
class Config:
    """What the user gave as arguments. `prices` is dollars per million input and output tokens."""

    model: str | None = None
    base_url: str | None = None
    api_key: Key | None = field(default=None, repr=False)
    api_key_env: str | None = field(default=None, repr=False)
    embedding_model: str | None = None
    api: str = "auto"
    tool_calling: str = "auto"
    timeout: float = 600
    max_retries: int = 4
    token_limit: int | None = None
    dollar_limit: float | None = None
    prices: tuple[float, float] | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    defaults: dict[str, Any] = field(default_factory=dict)

    def updated(self, **changes: Any) -> "Config":
        """A copy with some options or default sampling settings changed. None puts one back as it was at first."""
        options = {each.name: each.default for each in fields(self) if each.name != "defaults"}
        for name in changes.keys() - options.keys() - SETTING_NAMES:
            raise ArgumentError(f"There is no setting {name!r}.{suggest(name, [*options, *SETTING_NAMES])}")
        sampling = checked({name: changes.pop(name) for name in list(changes) if name not in options})
        for name, value in changes.items():
            changes[name] = options[name] if value is None else _checked_option(name, value)
        if changes.get("base_url", self.base_url) != self.base_url:
            changes = {"api_key": None, "api_key_env": None, **changes}  # they were given for the old server
        defaults = {name: value for name, value in {**self.defaults, **sampling}.items() if value is not None}
        return replace(self, **changes, defaults=defaults)

    def named(self, role: Role) -> str | None:
        """The model that was given for a role as an argument, which outranks any other."""
        return self.model if role == "chat" else self.embedding_model

    def resolve(self) -> "Resolved":
        names = (*_ALL_NAMES, self.api_key_env) if self.api_key_env else _ALL_NAMES
        return _resolve(self, Variables.now(names))


def _checked_option(name: str, value: Any) -> Any:
    if name in _POSITIVE and not (isinstance(value, int | float) and value > 0):
        raise ArgumentError(f"{name} must be a number above 0, not {value!r}.")
    if name == "max_retries" and not (isinstance(value, int) and value >= 0):
        raise ArgumentError(f"max_retries must be a whole number from 0, not {value!r}.")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise ArgumentError(f"{name} must be one of {', '.join(_CHOICES[name])}, not {value!r}.")
    if name == "prices" and not (isinstance(value, list | tuple) and len(value) == 2):
        raise ArgumentError("prices must be a pair: dollars per million input tokens, and per million output tokens.")
    if name == "base_url":
        return checked_url(value, "argument")
    return value.strip() if isinstance(value, str) else value


_ALL_NAMES = (
    *VARIABLE_NAMES,
    *_OWN_NAMES.values(),
    *(name for service in (_OPENAI_NAMES, _AZURE_NAMES) for names in service.values() for name in names),
)


class Resolved:
    """A config together with the variables of one moment."""

    def __init__(self, config: Config, variables: Variables) -> None:
        self._config, self._variables = config, variables
        self.model = functools.cache(self._model)

    @functools.cached_property
    def endpoint(self) -> Endpoint | None:
        """The configured server. With none, the embedded model stands in."""
        return find_endpoint(self._variables, self._config.base_url, self._config.api_key, self._config.api_key_env)

    def full_name(self, model: str) -> str:
        """A GGUF file is for the embedded runtime, unless it is the name of a model on the user's own server."""
        is_file = model.lower().endswith(".gguf") and not local.is_local(model)
        return f"local:{model}" if is_file and not (self.endpoint and self.endpoint.kind == "compatible") else model

    def _model(self, role: Role, recorded: str | None = None) -> Found:
        """The model for a role. One that a recording names outranks whatever the reader's machine suggests."""
        argument = self._config.named(role)
        if named := Found(argument, "argument") if argument else self._variables.first(_OWN_NAMES[role]):
            return replace(named, value=self.full_name(named.value))
        if recorded:
            return Found(recorded, "the recording")
        if self.endpoint is None:
            return Found("local", "default, since no endpoint is configured")
        if role == "embedding" and self._chats_locally():
            return Found("local", "default beside the embedded chat model")
        if held := self._variables.first(*(_AZURE_NAMES if self.endpoint.kind == "azure" else _OPENAI_NAMES)[role]):
            return held
        if self.endpoint.kind == "azure" and role == "chat":
            raise AccessError(f"Azure needs a deployment's name: pass model=, or set {_AZURE_NAMES[role][0]}.")
        return Found(_OPENAI_DEFAULTS[role], "default")

    def _chats_locally(self) -> bool:
        named = self._config.model or getattr(self._variables.first(_OWN_NAMES["chat"]), "value", "")
        return local.is_local(self.full_name(named))


_resolve = functools.lru_cache(maxsize=32)(Resolved)
