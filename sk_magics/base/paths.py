"""Where we keep things on the user's disk, and how files are replaced safely."""

import os
from pathlib import Path
from typing import TypeAlias

import platformdirs

PathLike: TypeAlias = str | os.PathLike[str]


def cache_dir() -> Path:
    """The user's cache folder for converted models and map journals."""
    return Path(os.environ.get("SK_CACHE_DIR") or platformdirs.user_cache_dir("sk_magics"))
