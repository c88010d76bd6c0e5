"""The child process: reads one job, fetches that model, and serves it for as long as its parent lives."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sk_magics.base.errors import SkError
from sk_magics.models.local.names import Kind, is_gguf
from sk_magics.models.local.report import report, reserve_stdout


def main() -> None:
    reserve_stdout()
    job = json.loads(sys.stdin.readline())
    _end_with_parent()
    try:
        # While files are being written, a request to stop unwinds the stack, which removes the unfinished ones.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        listen = _fetch(job["source"], job["kind"])
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        report(stage=f"Starting {job['source']}", total=1)
        _server, facts = listen(job["api_key"])
    except SkError as error:
        report(error=str(error))
    except OSError as error:
        report(error=f"The embedded model {job['source']} could not be set up: {error}")
    else:
        report(advance=1)
        report(listening=facts)
        threading.Event().wait()


def _fetch(source: str, kind: Kind) -> Callable[[str], tuple[object, dict[str, Any]]]:
    """Get the model onto the disk. The result takes a key, and gives a server to hold on to and facts about it."""
    if kind == "embedding" and not is_gguf(source):
        from sk_magics.models.local import embeddings

        return partial(embeddings.listen, embeddings.Encoder(source))
    from sk_magics.models.local import llama, store

    return partial(llama.listen, store.gguf_file(source), kind)


def _end_with_parent() -> None:
    parent = os.getppid()
    input_open = threading.Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
    input_open.start()

    def watch() -> None:
        # Windows never changes a parent's id, and elsewhere a fork of the parent may hold our input open.
        while input_open.is_alive() and os.getppid() == parent:
            input_open.join(0.5)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    main()
