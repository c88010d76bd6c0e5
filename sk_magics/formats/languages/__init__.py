"""The template languages that a prompt file may name."""

import importlib
from collections.abc import Callable

from sk_magics.base.errors import TemplateError, require
from sk_magics.functions.template import KernelTemplate, Template

_LIBRARIES = {"handlebars": "pydantic_handlebars", "jinja2": "jinja2", "liquid": "liquid"}


def template_class(name: str | None) -> Callable[[str], Template]:
    """What reads a template whose `template_format` is this."""
    name = (name or KernelTemplate.format).strip().lower()
    if name == KernelTemplate.format:
        return KernelTemplate
    if name not in _LIBRARIES:
        raise TemplateError(
            f"template_format is one of {KernelTemplate.format}, {', '.join(_LIBRARIES)}, not {name!r}."
        )
    require(_LIBRARIES[name], extra="templates")
    found: type[Template] = getattr(importlib.import_module(f"{__name__}.{name}"), f"{name.title()}Template")
    return found
