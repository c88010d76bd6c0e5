"""A kernel's settings as a user may see them: each with its source, and never a key."""

from typing import NamedTuple

from sk_magics.base.errors import AccessError
from sk_magics.base.usage import dollars
from sk_magics.models import local
from sk_magics.models.config import Config, Role
from sk_magics.models.gateway import Gateway

_OPTIONS = ("api", "tool_calling", "timeout", "max_retries", "requests_per_minute", "tokens_per_minute", "prices")


class Setting(NamedTuple):
    name: str
    value: str
    source: str = ""


class Status(list[Setting]):
    def __repr__(self) -> str:
        width = max(len(each.name) for each in self)
        return "\n".join(
            f"{name:<{width}}  {value}" + (f"  ({source})" if source else "") for name, value, source in self
        )


def _model(gateway: Gateway, role: Role, label: str) -> Setting:
    try:
        found = gateway.default_model(role)
    except AccessError as error:
        return Setting(label, "none", str(error))
    return Setting(label, found.value, found.source)


def status(gateway: Gateway) -> Status:
    config = gateway.config
    rows = Status([_model(gateway, "chat", "model"), _model(gateway, "embedding", "embedding model")])
    if all(local.is_local(row.value) for row in rows):
        rows.append(Setting("endpoint", "the embedded model, on this machine"))
    elif endpoint := config.resolve().endpoint:
        rows.append(Setting("endpoint", endpoint.url, endpoint.source))
        rows.append(Setting("key", "set", endpoint.key_source) if endpoint.key else Setting("key", "none"))
    else:
        rows.append(Setting("endpoint", "none"))
    rows += [Setting(name, repr(value), "argument") for name, value in config.defaults.items()]
    rows += [
        Setting(name, str(getattr(config, name)), "argument")
        for name in _OPTIONS
        if getattr(config, name) != getattr(Config, name)
    ]
    if config.token_limit:
        rows.append(Setting("token limit", f"{config.token_limit:,}", "argument"))
    if config.dollar_limit:
        rows.append(Setting("dollar limit", dollars(config.dollar_limit), "argument"))
    if gateway.recording:
        rows.append(Setting("recording", gateway.recording.path.name, f"mode {gateway.recording.mode}"))
    rows.append(Setting("used so far", str(gateway.live.spending.total), "live requests only"))
    return rows
