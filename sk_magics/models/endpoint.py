"""Which server a request goes to, and which key may go with it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias
from urllib.parse import urlsplit

from sk_magics.base.errors import AccessError
from sk_magics.models.variables import Found, Variables

Key: TypeAlias = str | Callable[[], Any]
"""An API key, or a function (sync or async) that gives a fresh token for each request."""

OPENAI_URL = "https://api.openai.com/v1"
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com", ".openai.azure.us")
_OPENAI_URL, _OPENAI_KEY = "OPENAI_BASE_URL", "OPENAI_API_KEY"
_AZURE_URL, _AZURE_KEY, _AZURE_TOKEN = "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"
_API_VERSIONS = ("OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION")
VARIABLE_NAMES = (_OPENAI_URL, _OPENAI_KEY, _AZURE_URL, _AZURE_KEY, _AZURE_TOKEN, *_API_VERSIONS)


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server, with the key that was given for it."""

    kind: Literal["openai", "azure", "compatible", "local"]
    url: str
    source: str
    key: Key | None = field(default=None, repr=False)
    key_source: str = "none"
    api_version: str | None = None  # Azure's older, versioned API

    @property
    def has_token(self) -> bool:
        """Whether the key is a bearer token, such as Entra's, and not an API key."""
        return callable(self.key) or self.key_source.startswith(_AZURE_TOKEN)

    @property
    def name(self) -> str:
        return "The embedded model" if self.kind == "local" else self.url


def checked_url(url: str, source: str) -> str:
    """A base URL with no final slash, or an error that does not repeat it, since it may hold a secret."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise AccessError(f"The base URL ({source}) is not a URL like http://localhost:11434/v1.")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise AccessError(f"The base URL ({source}) must hold no login and no query. Give the key as api_key.")
    return parts.geturl().rstrip("/")


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower()


def find_endpoint(variables: Variables, base_url: str | None, key: Key | None, key_name: str | None) -> Endpoint | None:
    """The configured server, or None if there is none. `key_name` names a variable that holds the key."""
    found = Found(base_url, "argument") if base_url else variables.first(_OPENAI_URL, _AZURE_URL)
    if found is None:
        if not (key or key_name or variables.first(_OPENAI_KEY)):
            return None
        found = Found(OPENAI_URL, "default for an OpenAI key")
    url = checked_url(found.value, found.source)
    host = urlsplit(url).hostname or ""
    kind: Literal["openai", "azure", "compatible"] = "compatible"
    version = None
    if host == "api.openai.com" or host.endswith(".api.openai.com"):
        kind = "openai"
    elif host.endswith(_AZURE_HOSTS) or found.source.startswith(_AZURE_URL) or _is_named(variables, _AZURE_URL, url):
        kind = "azure"
        version = None if url.endswith("/openai/v1") else variables.first(*_API_VERSIONS)
        url = url.removesuffix("/openai/v1").removesuffix("/openai") + ("/openai" if version else "/openai/v1")
    key_source = "argument"
    if not key:
        held = _named_key(variables, key_name) if key_name else _key_for(variables, url, kind, found.in_file)
        key, key_source = (held.value, held.source) if held else (None, "none")
    if isinstance(key, str) and not (key.isascii() and key.isprintable()):
        raise AccessError(f"The key ({key_source}) holds a line break or another character that no key has.")
    return Endpoint(kind, url, found.source, key, key_source, version.value if version else None)


def _is_named(variables: Variables, name: str, url: str) -> bool:
    return any(_origin(each.value) == _origin(url) for each in variables.every(name))


def _named_key(variables: Variables, name: str) -> Found:
    if held := variables.first(name):
        return held
    raise AccessError("The variable that api_key_env names is not set, in the environment or in .secret.env or .env.")


def _key_for(variables: Variables, url: str, kind: str, url_in_file: bool) -> Found | None:
    """The first key that was given for this URL: by the URL that is set beside it, or else by its own service."""
    pairs = [(_AZURE_TOKEN, _AZURE_URL), (_AZURE_KEY, _AZURE_URL)] if kind == "azure" else []
    for in_file in (True,) if url_in_file else (False, True):
        for key_name, url_name in (*pairs, (_OPENAI_KEY, _OPENAI_URL)):
            key = next((each for each in variables.every(key_name) if each.in_file == in_file), None)
            # A file's URL says nothing about the environment's key, but the environment's URL may use a file's key.
            urls = [each for each in variables.every(url_name) if in_file or not each.in_file]
            beside = next((each for each in urls if each.in_file == in_file), urls[0] if urls else None)
            is_own_service = kind == ("openai" if key_name == _OPENAI_KEY else "azure")
            if key and (_origin(beside.value) == _origin(url) if beside else is_own_service):
                return key
    return None
