"""Stop sequences, applied by us for the models that cannot."""

from sk_magics.models.reply import OnText


def cut_at_stop(text: str, stops: list[str]) -> str:
    """The text before the first stop sequence."""
    return text[: min((at for stop in stops if (at := text.find(stop)) >= 0), default=len(text))]


class StopFilter:
    """Passes on streamed text up to the first stop sequence, holding back whatever could be the start of one."""

    def __init__(self, stops: list[str], on_text: OnText) -> None:
        self._stops, self._on_text = stops, on_text
        self._hold = max(map(len, stops)) - 1
        self._held = ""
        self._has_stopped = False

    def add(self, piece: str) -> None:
        if self._has_stopped:
            return
        self._held += piece
        decided = len(self._held) - self._hold  # a stop that starts before here has arrived whole
        if decided > 0:
            before = cut_at_stop(self._held, self._stops)
            self._has_stopped = len(before) < decided
            self._pass_on(before[:decided])
            self._held = self._held[decided:]

    def flush(self) -> None:
        if not self._has_stopped:
            self._pass_on(cut_at_stop(self._held, self._stops))

    def _pass_on(self, text: str) -> None:
        if text:
            self._on_text(text)
