"""A comparison as a figure."""

import functools
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sk_magics.base.errors import require

if TYPE_CHECKING:
    from sk_magics.batch.compare import Summary

_PANELS = {
    "score": "Score, with 95% interval",
    "tokens": "Tokens",
    "cost": "Cost ($)",
    "latency": "Latency (s a request)",
}


def figure(summary: Sequence["Summary"]) -> Any:
    """A panel for each figure that is known. It is made without pyplot, so a notebook shows it exactly once."""
    panels = [
        name
        for name in _PANELS
        if any(getattr(each, name) for each in summary) or (name == "score" and summary[0].score is not None)
    ]
    panels = [name for name in panels if name != "tokens" or "cost" not in panels] or ["tokens"]
    size = 1.5 + 2.6 * len(panels), 1 + 0.4 * len(summary)
    drawing = require("matplotlib.figure", extra="frames").Figure(figsize=size, layout="constrained")
    places = range(len(summary))
    for axes, name in zip(drawing.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels, strict=True):
        values = [getattr(each, name) for each in summary]
        axes.barh(
            places, [value or 0 for value in values], height=0.55, color="#4c78a8" if name == "score" else "#b9c4d0"
        )
        for place, each in enumerate(summary):
            if values[place] is None:
                axes.text(0, place, " unknown", va="center")
            elif name == "score":
                axes.plot([each.low, each.high], [place, place], color="#1c2733", marker="|")
        axes.set_title(_PANELS[name], loc="left", fontsize=10)
        axes.set_yticks(places, [each.name for each in summary], parse_math=False)
        axes.set_ylim(len(summary) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    drawing._repr_png_ = functools.partial(_png, drawing)  # without pyplot, IPython has not learnt to draw figures
    return drawing


def _png(drawing: Any) -> bytes:
    drawing.savefig(image := io.BytesIO(), format="png", dpi=110)
    return image.getvalue()
