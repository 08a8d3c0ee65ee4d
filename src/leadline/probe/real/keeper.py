"""Runs an agent, and then ends every process that it started.

    python keeper.py INPUT_FILE PROGRAM [ARGUMENT...]

It stops the agent when its own standard input closes, which happens however Leadline ends. It
exits with the agent's status.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def main(input_file: str, *command: str) -> int:
    if sys.platform == "linux":
        # Processes that outlive their parent then become this one's children, even daemons.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with Path(input_file).open("rb") as given:
        agent = subprocess.Popen(command, stdin=given, start_new_session=True)
    over = threading.Event()

    def watch_owner() -> None:
        os.read(0, 1)
        over.set()

    def watch_agent() -> None:
        agent.wait()
        over.set()

    for watch in (watch_owner, watch_agent):
        threading.Thread(target=watch, daemon=True).start()
    over.wait()
    status = 1 if agent.returncode is None else agent.returncode
    while _end_descendants():
        pass
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(agent.pid, signal.SIGKILL)
    return status


def _end_descendants() -> bool:
    """Whether there were any. One of them may have started another meanwhile."""
    ended = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
            ended.append(process)
    psutil.wait_procs(ended, timeout=1)
    return bool(ended)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
