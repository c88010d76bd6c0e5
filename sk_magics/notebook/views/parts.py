"""The pieces that views are made of. Each escapes any `str` that it is given, and passes `Html` through."""

from collections.abc import Iterable, Sequence
from typing import Any

from sk_magics.base.text import Snapshots, clip, count, to_text
from sk_magics.web.markup import escape, markdown

# Mid-tones and translucent greys read on a light page and on a dark one.
GREEN, RED, AMBER, BLUE, PURPLE, GREY = "#2a9458", "#e0504a", "#b97d10", "#3f80ea", "#9468e0", "#808892"
LINE = "1px solid rgba(128,128,128,0.25)"
WASH = "rgba(128,128,128,0.09)"
MONO = "font-family:Menlo,Consolas,monospace;font-size:12px"
WRAPPED = "white-space:pre-wrap;overflow-wrap:anywhere"


class Html(str):
    """Markup that is safe as it stands."""

    __slots__ = ()


def joined(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def tag(name: str, style: str, *parts: str) -> Html:
    attribute = f' style="{style}"' if style else ""
    return Html(f"<{name}{attribute}>{joined(parts)}</{name}>")


def view(*parts: str) -> Html:
    """The outermost element. Its classes stop MathJax from reading "$5 or $6" as a formula."""
    style = "max-width:920px;line-height:1.5;overflow-wrap:anywhere"
    return Html(f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{joined(parts)}</div>')


def card(title: str, subject: str, note: str, *rows: str) -> Html:
    """A box with a heading, and a note at its right."""
    heading = tag("div", f"padding:8px 12px;background-color:{WASH}", aside(note), tag("b", "", title), " ", subject)
    return view(tag("div", f"border:{LINE};border-radius:8px;overflow:hidden;font-size:13px", heading, *rows))


def row(*parts: str) -> Html:
    return tag("div", f"padding:7px 12px;border-top:{LINE}", *parts)


def aside(*parts: str) -> Html:
    return tag("span", f"float:right;margin-left:12px;font-size:12px;color:{GREY}", *parts)


def muted(*parts: str) -> Html:
    return tag("span", f"color:{GREY}", *parts)


def coloured(colour: str, *parts: str) -> Html:
    return tag("span", f"color:{colour}", *parts)


def code(*parts: str) -> Html:
    return tag("span", MONO, *parts)


def block(*parts: str) -> Html:
    """Text with its line breaks kept."""
    return tag("div", WRAPPED, *parts)


def folded(summary: str, *parts: str, is_open: bool = False) -> Html:
    inside = (
        tag("summary", "cursor:pointer", summary),
        tag("div", f"margin-left:4px;padding-left:12px;border-left:{LINE}", *parts),
    )
    return Html(f"<details{' open' if is_open else ''}>{joined(inside)}</details>")


def prose(text: str) -> Html:
    return Html(markdown(text))


def value_text(value: Any, limit: int) -> str:
    """The start of any value, at a cost that does not grow with its size."""
    return clip(value, limit) if isinstance(value, str) else to_text(Snapshots(limit).of(value)) or "None"


def more(number: int, noun: str) -> Html:
    """A row that says how much is left out, if anything is."""
    return row(muted(f"… and {count(number, f'more {noun}')}")) if number > 0 else Html()


def table(rows: Sequence[Sequence[str]], *, has_heading: bool = True) -> Html:
    style = f"text-align:left;vertical-align:top;padding:5px 12px;border-top:{LINE}"
    lines = [
        tag("tr", "background:none", *(tag("th" if has_heading and not at else "td", style, cell) for cell in cells))
        for at, cells in enumerate(rows)
    ]
    whole = tag("table", "width:100%;margin:0;border-collapse:collapse;table-layout:auto;font-size:13px", *lines)
    return tag("div", "overflow-x:auto;overflow-wrap:normal", whole)
