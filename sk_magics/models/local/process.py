"""Starts the child process that serves a model, and keeps one running for each model in use."""

import asyncio
import atexit
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from typing import IO, Any, cast

from sk_magics.base.errors import AccessError, require
from sk_magics.base.progress import progress
from sk_magics.models.local.names import Kind, source_of
from sk_magics.models.local.server import LocalServer

_EXTRA_MODULES = ("xllamacpp", "gguf", "huggingface_hub", "loky", "ml_dtypes", "numpy", "onnxruntime", "tokenizers")
_TIDY_UP_SECONDS = 1
# By default, llama.cpp's threads spin for long while they wait for each other, and crawl as soon as one loses its core.
_THREAD_SETTINGS = {"GOMP_SPINCOUNT": "500"}


class _Child:
    """A process that fetches one model and serves it. `child.py` is the other end."""

    def __init__(self, source: str, kind: Kind) -> None:
        self._source = source
        self._key = secrets.token_urlsafe(32)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - open until `stop`
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sk_magics.models.local.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**_THREAD_SETTINGS, **os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # A notebook's interrupt goes to the kernel's whole process group.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._orders = cast(IO[bytes], self._process.stdin)
        self._reports = cast(IO[bytes], self._process.stdout)
        job = {"source": source, "kind": kind, "api_key": self._key}
        self._orders.write(json.dumps(job).encode() + b"\n")
        self._orders.flush()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def ready(self) -> LocalServer:
        """Show the child's progress until it listens."""
        with ExitStack() as shown:
            while line := await asyncio.to_thread(self._reports.readline):
                report: dict[str, Any] = json.loads(line)
                match report:
                    case {"stage": label, "total": total}:
                        shown.close()
                        work = shown.enter_context(progress(label, total))
                    case {"advance": amount}:
                        work.advance(amount)
                    case {"error": message}:
                        raise AccessError(message)
                    case {"listening": facts}:
                        return LocalServer(**facts | {"markers": tuple(facts.get("markers", ()))}, api_key=self._key)
        code = await asyncio.to_thread(self._process.wait)
        raise AccessError(
            f"The embedded model {self._source} did not start (exit code {code}). "
            f"Check that the file is whole and fits in memory. Its last words:\n{self._last_words()}"
        )

    def _last_words(self) -> str:
        self._log.seek(0)
        return "\n".join(self._log.read().decode(errors="replace").splitlines()[-8:])

    def stop(self) -> None:
        """End the process, giving it a moment to remove what it was writing."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_TIDY_UP_SECONDS)
        self._process.kill()
        self._process.wait()
        for stream in (self._orders, self._reports, self._log):
            stream.close()


_running: dict[tuple[str, Kind], tuple[_Child, LocalServer]] = {}
_starting: defaultdict[tuple[str, Kind], asyncio.Lock] = defaultdict(asyncio.Lock)


def is_installed() -> bool:
    """Whether the `local` extra is there. Imports none of it."""
    return all(map(find_spec, _EXTRA_MODULES))


async def serve(name: str, kind: Kind) -> LocalServer:
    """The server for a model, which is first downloaded, converted, started or restarted if it needs to be."""
    model = (source_of(name, kind), kind)
    async with _starting[model]:
        if model in _running and not _running[model][0].alive:
            _running.pop(model)[0].stop()
        if model not in _running:
            _running[model] = await _start(*model)
        return _running[model][1]


async def _start(source: str, kind: Kind) -> tuple[_Child, LocalServer]:
    for module in _EXTRA_MODULES:
        if not find_spec(module):
            require(module, extra="local")
    child = _Child(source, kind)
    try:
        return child, await child.ready()
    except BaseException:
        await asyncio.to_thread(child.stop)
        raise


@atexit.register
def stop_all() -> None:
    """End every child. The next request starts its model again."""
    while _running:
        _running.popitem()[1][0].stop()
