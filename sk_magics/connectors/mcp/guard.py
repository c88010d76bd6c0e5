"""Runs a command, and ends it with all its children once the kernel has gone: `python guard.py KERNEL_PID COMMAND...`.

A kernel that is killed or restarted tidies nothing, and a busy server does not notice that its input has closed.
This script leads the server's process group. It imports nothing of ours, so that it starts at once.
"""

import os
import signal
import subprocess
import sys
import time

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1


def main(kernel: int, command: list[str]) -> None:
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be run: {error.strerror}.")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it is sent to the whole group, and this process must be the last
    os.close(sys.stdin.fileno())
    while server.poll() is None and os.getppid() == kernel:
        time.sleep(_POLL_SECONDS)
    try:
        os.killpg(0, signal.SIGTERM)
        print(f"The process ended with status {server.wait(_GRACE_SECONDS)}.", file=sys.stderr, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
