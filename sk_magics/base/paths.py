"""Where we keep things on the user's disk, and how files are replaced safely."""

import os
import shutil
from pathlib import Path
from typing import TypeAlias

import platformdirs

PathLike: TypeAlias = str | os.PathLike[str]


def cache_dir() -> Path:
    """The user's cache folder for converted models and map journals."""
    return Path(os.environ.get("SK_CACHE_DIR") or platformdirs.user_cache_dir("sk_magics"))


def write_whole(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace a file in one step, so that a crash leaves the old content or the new."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
