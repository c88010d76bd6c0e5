"""Files from the Hugging Face hub, through its own cache."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from tqdm import tqdm  # type: ignore[import-untyped]

from sk_magics.base.errors import SkError
from sk_magics.models.local.report import report

_WORTH_A_BAR_BYTES = 10_000_000


def cached(repo: str, filename: str) -> Path | None:
    """A file that was downloaded before."""
    try:
        path = huggingface_hub.try_to_load_from_cache(repo, filename)
    except errors.HFValidationError as error:
        raise SkError(
            f"{repo!r} does not name an embedded model. "
            'Write "local:OWNER/REPO", "local:OWNER/REPO/FILE.gguf" or "local:PATH.gguf".'
        ) from error
    return Path(path) if isinstance(path, str) else None


def find(repo: str, filename: str) -> Path | None:
    """A file of a repository, or None if it has no such file. One that is cached needs no network."""
    if path := cached(repo, filename):
        return path
    try:
        return Path(huggingface_hub.hf_hub_download(repo, filename, tqdm_class=_bar(f"Downloading {repo}")))
    except errors.RepositoryNotFoundError as error:
        raise SkError(
            f"The Hugging Face hub has no model {repo!r} that you may read. "
            "Check the name. For a private or gated model, set HF_TOKEN."
        ) from error
    except Exception as error:
        # A mirror's 404 lacks the hub's own headers, and then arrives as the cause of another error.
        answers = [each.response for each in (error, error.__cause__) if isinstance(each, errors.HfHubHTTPError)]
        if any(each.status_code == HTTPStatus.NOT_FOUND for each in answers):
            return None
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise SkError(
            f"Could not download {filename} of {repo} from the Hugging Face hub: {cause}\n"
            'Check the name and the network, or use a file on disk: model="local:PATH.gguf".'
        ) from error


def fetch(repo: str, filename: str) -> Path:
    """A file that the repository must have."""
    if path := find(repo, filename):
        return path
    raise SkError(f"{repo} on the Hugging Face hub has no file {filename}. Check the model's name.")


def _bar(label: str) -> Any:
    class Bar(tqdm):  # type: ignore[misc]
        """Passes a download's progress to the parent, and draws nothing."""

        taken = False  # some transfers open a second bar for the same bytes

        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})
            self._shown = not Bar.taken and (self.total or 0) >= _WORTH_A_BAR_BYTES
            if self._shown:
                Bar.taken = True
                report(stage=f"{label} ({self.total / 1e6:,.0f} MB)", total=self.total)

        def update(self, n: float = 1) -> None:
            if self._shown:
                report(advance=n)

    return Bar
