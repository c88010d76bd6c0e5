"""Recalled texts as a table."""

from sk_magics.base.text import clip, count
from sk_magics.memory.records import Hit, Hits
from sk_magics.notebook.views.parts import block, card, code, joined, more, muted, table, tag, value_text

_MAX_HITS = 50


def hits_html(hits: Hits) -> str:
    rows = [("Relevance", "Key", "Text"), *map(_cells, hits[:_MAX_HITS])]
    return card(
        "Recalled", "", count(len(hits), "hit"), table(rows) if hits else "", more(len(hits) - _MAX_HITS, "hit")
    )


def _cells(hit: Hit) -> tuple[str, str, str]:
    metadata = " · ".join(f"{name}: {value_text(value, 80)}" for name, value in hit.metadata.items())
    text = joined([block(clip(hit.text, 1000)), tag("div", "font-size:12px", muted(clip(metadata, 400)))])
    return f"{hit.relevance:.2f}", code(clip(hit.key, 80)), text
