"""Skills that come with sk_magics, under the names that Semantic Kernel's prompts call."""

import inspect
from typing import Any

from sk_magics.base.errors import ArgumentError, UnknownNameError, suggest
from sk_magics.core_skills.basics import Math, Text
from sk_magics.core_skills.clock import Time
from sk_magics.core_skills.files import Files
from sk_magics.core_skills.http import Http
from sk_magics.core_skills.summary import summary_skill
from sk_magics.functions.discovery import Discovery
from sk_magics.functions.host import Host
from sk_magics.functions.registry import Skill, loose_skill

__all__ = ["CORE_SKILLS", "Files", "Http", "Math", "Text", "Time", "core_skill"]

CORE_SKILLS = ("text", "math", "time", "summary", "files", "http")
_CLASSES = {"text": Text, "math": Math, "time": Time, "files": Files, "http": Http}


def core_skill(host: Host, name: str, **options: Any) -> Skill:
    """One of `CORE_SKILLS`, unregistered. files takes `folder` and `writable`, and http takes `hosts`."""
    own_name = next((each for each in CORE_SKILLS if loose_skill(each) == loose_skill(name)), None)
    if own_name is None:
        hint = suggest(name, CORE_SKILLS) or f" They are: {', '.join(CORE_SKILLS)}."
        raise UnknownNameError(f"There is no core skill {name!r}.{hint}")
    cls = _CLASSES.get(own_name)
    takes = inspect.signature(cls).parameters if cls else {}
    for option in sorted(options.keys() - takes.keys()):
        raise ArgumentError(f"{own_name} has no option {option!r}. It takes {', '.join(takes) or 'none'}.")
    for each in takes.values():
        if each.default is each.empty and options.get(each.name) is None:
            raise ArgumentError(f"{own_name} must be told what it may reach, with --{each.name} or {each.name}=.")
    return Discovery(host).skills(cls(**options), own_name)[0] if cls else summary_skill(host)
