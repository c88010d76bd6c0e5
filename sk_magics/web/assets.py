"""The scripts and styles in this folder."""

import functools
from importlib import resources


@functools.cache
def source(*names: str) -> str:
    """The named files as one text. Scripts are joined into one module, so they need no imports and no bundler."""
    return "\n".join(resources.files(__package__).joinpath(name).read_text(encoding="utf-8") for name in names)
