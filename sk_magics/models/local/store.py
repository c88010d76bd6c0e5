"""Finds the GGUF file for a model: on disk, on the hub, or converted once and kept."""

import re
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from sk_magics.base.errors import SkError
from sk_magics.base.paths import cache_dir
from sk_magics.models.local.names import is_gguf
from sk_magics.models.local.report import report

_CONVERSION_VERSION = 1
_HUB_FILE = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+)/(?P<file>.+)")
_SHARD = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<count>\d{5})\.gguf")


def gguf_file(source: str) -> Path:
    """The file that llama.cpp should load."""
    if not is_gguf(source):
        return _converted(source)
    path = Path(source).expanduser()
    if path.is_file():
        return path
    # A slip in a local path is not sent to the hub as if it were a repository's name.
    if (on_hub := _HUB_FILE.fullmatch(source)) and not path.parent.is_dir():
        return _downloaded(on_hub["repo"], on_hub["file"])
    raise SkError(f'There is no file {path.absolute()}. Name one on the hub as "local:OWNER/REPO/FILE.gguf".')


def _downloaded(repo: str, filename: str) -> Path:
    from sk_magics.models.local import hub

    names = [filename]
    if shard := _SHARD.fullmatch(filename):  # llama.cpp takes the first part, and finds the rest beside it
        names = [f"{shard['stem']}-{n + 1:05}-of-{shard['count']}.gguf" for n in range(int(shard["count"]))]
    paths = [hub.fetch(repo, name) for name in names]
    return paths[0]


def _converted(repo: str) -> Path:
    target = cache_dir() / "models" / f"{quote(repo.replace('/', '--'), safe='')}.v{_CONVERSION_VERSION}.gguf"
    if target.exists():
        return target
    from sk_magics.models.local.checkpoint import Checkpoint
    from sk_magics.models.local.convert import convert

    checkpoint = Checkpoint(repo)
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        report(stage=f"Waiting for another process that is preparing {repo}", total=1)
        lock.acquire()
    unfinished = target.with_suffix(".part")
    try:
        if not target.exists():
            convert(checkpoint, unfinished)
            unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
        lock.release()
    return target
