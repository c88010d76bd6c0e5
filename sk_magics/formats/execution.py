"""A prompt file's model settings, in each of the shapes that Semantic Kernel has given them."""

import re
from dataclasses import dataclass, field
from typing import Any

from sk_magics.base.errors import suggest
from sk_magics.base.text import preview
from sk_magics.formats.documents import Fields
from sk_magics.functions.semantic import ToolUse
from sk_magics.models.settings import SETTING_NAMES, checked

_SERVER_SETTINGS = (
    "top_k", "min_p", "repeat_penalty", "repetition_penalty", "user", "service_tier", "store", "verbosity",
)  # fmt: skip
_RETIRED_MODEL = re.compile(r"davinci|curie|babbage|cushman|-ada-|^gpt-?3|^gpt-?4($|-)", re.IGNORECASE)


@dataclass
class Execution:
    """How a prompt is sent. `notes` tell the user what the file asks for in vain."""

    settings: dict[str, Any] = field(default_factory=dict)
    system: str | None = None
    tools: ToolUse | None = None
    notes: list[str] = field(default_factory=list)


def read_execution(config: Fields) -> Execution:
    config.take("default_backends", "default_services")  # services of the author's own kernel
    entry = Fields(_default_entry(config), "The model's settings")
    execution = Execution(system=entry.take("chat_system_prompt", kind=str))
    entry.take("service_id")
    # In Semantic Kernel this chooses among the services that the user set up. It never reaches for another model.
    model = entry.take("model_id", "ai_model_id", kind=str)
    if model and not _RETIRED_MODEL.search(model):
        execution.notes.append(f'It was written for {model}, and runs on your model. To insist, set "model".')
    if behavior := entry.take("function_choice_behavior"):
        execution.tools = _tool_use(behavior, execution.notes)
    if (answers := entry.take("number_of_responses", "results_per_prompt", "n", default=1)) != 1:
        execution.notes.append(f"It asks for {answers} answers at once, and a call gives one.")

    given = {name: value for name in sorted(SETTING_NAMES) if (value := entry.take(name)) is not None}
    if isinstance(given.get("response_format"), str):
        given["response_format"] = {"type": given["response_format"]}
    execution.settings = {name: value for name, value in checked(given).items() if value not in (None, {})}
    if own := {name: value for name in _SERVER_SETTINGS if (value := entry.take(name)) is not None}:
        execution.settings["extra_body"] = {**own, **execution.settings.get("extra_body", {})}
    for name, value in entry.rest().items():
        hint = suggest(name, SETTING_NAMES) or ' To send it as it is, put it under "extra_body".'
        execution.notes.append(f"The setting {name}={preview(value)} is unknown, and is left out.{hint}")
    return execution


def _default_entry(config: Fields) -> Any:
    """The entry for no service in particular, or else the first."""
    if not (entries := config.take("execution_settings", "models", kind=dict | list)):
        return config.take("completion", default={})
    if isinstance(entries, list):
        services = [Fields(each, "A model's settings").take("service_id", "model_id") for each in entries]
        named = list(zip(services, entries, strict=True))
    elif all(isinstance(each, dict | None) for each in entries.values()):
        named = list(entries.items())
    else:
        raise ValueError('execution_settings holds one object for each service. Put the settings under "default".')
    return next((entry for name, entry in named if str(name or "default").lower() == "default"), named[0][1]) or {}


def _tool_use(behavior: Any, notes: list[str]) -> ToolUse:
    fields = Fields({"type": behavior} if isinstance(behavior, str) else behavior, "function_choice_behavior")
    choice = fields.take("type", kind=str, default="auto").lower()
    if choice not in ("auto", "required", "none"):
        raise ValueError(f"The type of function_choice_behavior is auto, required or none, not {choice!r}.")
    names = fields.texts("functions")
    filters = Fields(fields.take("filters", default={}), "filters")
    if names is None and (wired := filters.texts("included_functions")) is not None:
        names = [each.replace("-", ".", 1) for each in wired]
    if names is None:
        names = filters.texts("included_plugins")
    if unmet := [name for name, value in filters.rest().items() if value]:  # to go on would offer too much
        raise ValueError(f'The filter {unmet[0]} is not supported. List what may be called under "functions".')
    max_rounds = fields.take("maximum_auto_invoke_attempts", kind=int)
    if not fields.take("auto_invoke", kind=bool, default=True) or (max_rounds is not None and max_rounds < 1):
        raise ValueError("It asks for the model's calls to be handed back and not run, which a prompt cannot do.")
    notes += [f"{name} in function_choice_behavior is unknown, and is left out." for name in fields.rest()]
    return ToolUse(None if names is None else tuple(names), choice, max_rounds)
