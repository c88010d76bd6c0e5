"""The template languages that a prompt file may name."""

from collections.abc import Callable

from sk_magics.functions.template import KernelTemplate, Template


def template_class(name: str | None) -> Callable[[str], Template]:
    """What reads a template whose `template_format` is this."""
    if (name or KernelTemplate.format).lower() == KernelTemplate.format:
        return KernelTemplate
    raise ValueError(f"There is no template_format {name!r}.")
