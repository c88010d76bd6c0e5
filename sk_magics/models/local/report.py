"""What the child tells its parent: one JSON object a line."""

import json
import os
import sys
from functools import cache
from typing import Any, TextIO


@cache
def reserve_stdout() -> TextIO:
    """Keep standard output for reports. Whatever a library prints goes to the log instead."""
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return reports


def report(**facts: Any) -> None:
    """Send a `stage` with its `total`, an `advance` in that stage, an `error`, or where we are `listening`."""
    reserve_stdout().write(json.dumps(facts) + "\n")
