"""Where an MCP server is, and which parts of that are secret."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, urlsplit

from sk_magics.base.errors import ArgumentError
from sk_magics.base.paths import PathLike
from sk_magics.base.text import SECRET_NAME
from sk_magics.base.wire import fingerprint

Location: TypeAlias = str | Sequence[PathLike]
"""A URL, a command line, or a command as a list of words."""

_PASSWORD_IN_URL = re.compile(r"://[^/@\s]*:([^/@\s]+)@")
_SHORTEST_SECRET = 6  # hiding "1" or "true" would garble every text


class Address:
    """A `url` with its `headers`, or a `command` with its `env` and `cwd`."""

    def __init__(
        self, location: Location, env: Mapping[str, str] | None, headers: Mapping[str, str] | None, cwd: PathLike | None
    ) -> None:
        self.env, self.headers = _texts(env, "env"), _texts(headers, "headers")
        self.cwd = Path(cwd).expanduser() if cwd else None
        is_url = isinstance(location, str) and location.strip().lower().startswith(("http://", "https://"))
        self.url = str(location).strip() if is_url else ""
        try:
            self.command = [] if is_url else _words(location)
            self._parts = urlsplit(self.url)
        except (ValueError, TypeError):
            self.command, self.url = [], ""
        if not (self.url or self.command):
            raise ArgumentError('Give an MCP server as a URL, or as a command such as ["python", "server.py"].')
        if (self.env or cwd) if is_url else self.headers:
            raise ArgumentError("env= and cwd= are for a command, and headers= is for a URL.")
        if self.cwd and not self.cwd.is_dir():
            raise ArgumentError(f"cwd= names {self.cwd}, which is not a folder.")
        options = [
            (flag, value) for flag, value in zip(self.command, self.command[1:], strict=False) if flag[:1] == "-"
        ]
        options += [(flag, value) for flag, _, value in (word.partition("=") for word in self.command)]
        given = [*self.env.items(), *self.headers.items(), *parse_qsl(self._parts.query)]
        secrets = [value for name, value in (*given, *options) if SECRET_NAME.search(name)]
        secrets += [word for value in self.headers.values() if value in secrets for word in value.split()[1:]]
        secrets += _PASSWORD_IN_URL.findall(" ".join([self.url, *self.command, *self.env.values()]))
        self._secrets = _longest_first(secrets)
        self._private = _longest_first([*secrets, *(value for _, value in given)])

    @property
    def fingerprint(self) -> str:
        """What tells servers apart in a recording. It leaves out what differs on a reader's machine."""
        if self.url:
            return fingerprint([self._parts.hostname, self._parts.path.rstrip("/")])
        program, *words = (PurePath(word).name if PurePath(word).is_absolute() else word for word in self.command)
        is_python = PurePath(program).name.lower().startswith("python")
        return fingerprint(["python" if is_python else program, *self.without_secrets(words)])

    def without_secrets(self, value: Any) -> Any:
        """JSON from the server, with any key, token or password that it repeats hidden."""
        if isinstance(value, dict):
            return {self.without_secrets(key): self.without_secrets(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.without_secrets(item) for item in value]
        return _hidden(value, self._secrets) if isinstance(value, str) else value

    def for_error(self, message: str) -> str:
        """A message with every value of `env`, `headers` and the query hidden."""
        return _hidden(message, self._private)

    def __str__(self) -> str:
        return (
            f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}"
            if self.url
            else PurePath(self.command[0]).name
        )


def _words(command: Location) -> list[str]:
    if not isinstance(command, str):
        return [os.fspath(word) for word in command]
    return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)


def _texts(values: Mapping[str, str] | None, what: str) -> dict[str, str]:
    for name, value in (values or {}).items():
        if not isinstance(value, str):
            raise ArgumentError(f"{what}[{name!r}] must be a str, not {type(value).__name__}.")
        if what == "headers" and not (value.isascii() and value.isprintable()):
            raise ArgumentError(f"The header {name} holds a line break or another character that no header has.")
    return dict(values or {})


def _longest_first(values: list[str]) -> list[str]:
    return sorted({value for value in values if len(value) >= _SHORTEST_SECRET}, key=lambda each: (-len(each), each))


def _hidden(text: str, values: list[str]) -> str:
    for value in values:
        text = text.replace(value, "[hidden]")
    return text
