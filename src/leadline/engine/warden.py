"""Runs a server for as long as its own standard input stays open.

    python warden.py SCRATCH_FOLDER PROGRAM [ARGUMENT...]

Leadline holds the other end of that pipe, and the system closes it however Leadline ends, even
by SIGKILL. The warden then ends the server and its children and deletes the scratch folder.
It prints the server's pid, and exits when the server does. It needs only the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_SECONDS = 3


def end_tree(pid: int, *, force: bool) -> None:
    """End a server that `main` started, and the model runners that it started in turn."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL if force else signal.SIGTERM)


def supervise(command: list[str]) -> None:
    over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    try:
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True
        )
    except OSError as error:
        sys.exit(f"error: can't run {command[0]}: {error.strerror}")

    def watch_owner() -> None:
        with suppress(OSError):
            os.write(1, b"%d\n" % server.pid)
            os.read(0, 1)
        over.set()

    def watch_server() -> None:
        server.wait()
        over.set()

    for watch in (watch_owner, watch_server):
        threading.Thread(target=watch, daemon=True).start()
    over.wait()
    if server.returncode is None:
        end_tree(server.pid, force=False)
        with suppress(subprocess.TimeoutExpired):
            server.wait(GRACE_SECONDS)
    elif server.returncode < 0:
        print(f"error: killed by {signal.Signals(-server.returncode).name}", file=sys.stderr)
    end_tree(server.pid, force=True)
    server.wait()


def main(scratch: str, *command: str) -> None:
    try:
        supervise(list(command))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
