"""A server's process, from its port to its last log line."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from leadline.engine import warden
from leadline.engine.base import EngineError
from leadline.engine.cache import cache_folder

HOST = "127.0.0.1"
START_SECONDS = 3600
"""llama-server may download its model before it answers."""
LOG_DAYS = 7

_TROUBLE = re.compile(r"error|fail|panic|invalid|unknown|unsupported|^\S+ E ", re.IGNORECASE)


class Server:
    """A loopback port, a log and a scratch folder, in which one program can be run."""

    def __init__(self, name: str, scratch: Path, model: Path | None) -> None:
        with socket.create_server((HOST, 0)) as listener:
            self.port: int = listener.getsockname()[1]
        self.name, self.scratch, self.model = name, scratch, model
        self.url = f"http://{HOST}:{self.port}"
        self.log_path = _new_log(f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{self.port}.log")

    @contextmanager
    def run(
        self, command: Sequence[str], environment: Mapping[str, str], health: str
    ) -> Iterator[int]:
        """Run the program under a warden, and give its pid once the `health` route answers."""
        with self.log_path.open("ab") as log:
            keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", warden.__file__, str(self.scratch), *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=environment,
                # Ctrl-C is for Leadline, which stops the server when it has finished with it.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        assert keeper.stdin and keeper.stdout
        server = None
        try:
            with suppress(ValueError, psutil.NoSuchProcess):
                server = psutil.Process(int(keeper.stdout.readline()))
            self._wait_until_ready(keeper, health)
            assert server
            yield server.pid
        finally:
            # A byte as well as the close, since a fork of this process may hold the pipe open.
            keeper.communicate(b"\n")
            if server and server.is_running():
                warden.end_tree(server.pid, force=True)  # The warden itself was killed.

    def _wait_until_ready(self, keeper: subprocess.Popen[bytes], health: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while keeper.poll() is None:
            with suppress(EngineError):
                call(self.url, health, timeout=2)
                return
            if time.monotonic() > deadline:
                raise self._failure(f"didn't answer within {START_SECONDS // 60} minutes")
            time.sleep(0.03)
        raise self._failure("stopped while starting")

    def _failure(self, what: str) -> EngineError:
        lines = self.log_path.read_text("utf-8", errors="replace").strip().splitlines()
        # The first complaint is the cause. Those that follow are mostly its consequences.
        trouble = [line for line in lines if _TROUBLE.search(line) and "level=INFO" not in line]
        cause = "".join(f"\n  {line[:400]}" for line in trouble[:4] or lines[-4:])
        given = f" with {self.model}" if self.model else ""  # A log may lose its last lines.
        return EngineError(f"{self.name} {what}{given}:{cause}\nIts log is {self.log_path}")


@contextmanager
def reserve_server(name: str, model: Path | None = None) -> Iterator[Server]:
    scratch = Path(tempfile.mkdtemp(dir=cache_folder("running")))
    try:
        yield Server(name, scratch, model)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def call(url: str, route: str, body: object = None, timeout: float | None = None) -> bytes:
    """GET, or POST `body` as JSON. Unlike urllib, this never goes through the user's proxy."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=timeout)
    try:
        with closing(connection):
            if body is None:
                connection.request("GET", route)
            else:
                connection.request("POST", route, json.dumps(body))
            response = connection.getresponse()
            content = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise EngineError(f"{url}{route} didn't answer: {error}") from error
    if response.status != 200:
        raise EngineError(content.decode(errors="replace"))
    return content


def _new_log(name: str) -> Path:
    folder = cache_folder("logs")
    for old in folder.glob("*.log"):
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - LOG_DAYS * 86400:
                old.unlink()
    return folder / name
