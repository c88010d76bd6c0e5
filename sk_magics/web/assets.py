"""The scripts and styles in this folder."""

import functools
import json
from importlib import resources

EXPLORER = ("messages.js", "span.js", "tree.js", "explorer.js", "explorer.css")


@functools.cache
def source(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def script(*names: str) -> str:
    """The basics and the named files as one module, which so needs no imports and no bundler. `STYLE` is the CSS."""
    names = ("dom.js", "base.css", *names)
    style = "".join(source(name) for name in names if name.endswith(".css"))
    return "\n".join([f"const STYLE = {json.dumps(style)};", *(source(name) for name in names if name.endswith(".js"))])
