"""Text that a person or a model wrote, made safe for a page."""

import functools
import html
import json
from typing import TYPE_CHECKING, Any

from sk_magics.base.text import clip

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_SHOWN = 20_000


def encodable(text: str) -> str:
    """The text without lone surrogates, which an undecodable file name brings and UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def escape(text: str) -> str:
    return html.escape(encodable(text))


def compact_json(value: Any) -> str:
    return encodable(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def markdown(text: str) -> str:
    """HTML with no raw markup and no image. Links lead to the web only, and open in a new tab."""
    rendered: str = _renderer().render(encodable(clip(text, MAX_SHOWN)))
    return rendered.replace("<a href=", '<a target="_blank" rel="noopener noreferrer" href=').strip()


@functools.cache
def _renderer() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class WebLinksOnly(MarkdownIt):
        def validateLink(self, url: str) -> bool:  # noqa: N802
            return url.lower().startswith(("https://", "http://"))

    options = {"html": False, "breaks": True}
    return WebLinksOnly("commonmark", options).enable(["table", "strikethrough"]).disable("image")
