"""What this machine shows of a server that runs on it: its process and its log."""

import ipaddress
import os
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import Struct
from yarl import URL

_PROGRAMS = ("ollama", "llama-server")
_SETTINGS = ("OLLAMA_", "LLAMA_ARG_")
_LOG_BYTES = 4 << 20


class Process(Struct, frozen=True):
    arguments: list[str]
    settings: dict[str, str]
    """The server's own variables. The rest of its environment is none of Leadline's business."""
    log: Path | None = None

    def flag(self, *names: str) -> str | None:
        """The value of a llama-server flag, given on its command line or in its variable.

        The last name is the variable's.
        """
        words = [*self.arguments, ""]
        given = [words[at + 1] for at, word in enumerate(words) if word in names]
        return given[-1] if given else self.settings.get(names[-1])

    def switch(self, *names: str) -> bool:
        return any(name in self.arguments for name in names) or (
            self.settings.get(names[-1]) in ("1", "true", "on", "enabled")
        )


def is_local(url: str) -> bool:
    host = URL(url).host or ""
    own = {nic.address for nics in psutil.net_if_addrs().values() for nic in nics}
    if host in {"localhost", socket.gethostname().lower(), *own}:
        return True
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return False


def find_process(url: str) -> Process | None:
    """The server that listens on a local address. None if it is another user's, or remote."""
    port = URL(url).port
    for process in psutil.process_iter(["name"]) if is_local(url) else ():
        if not (process.info["name"] or "").lower().startswith(_PROGRAMS):
            continue
        with suppress(psutil.Error):
            sockets = process.net_connections("tcp")
            if any(s.status == psutil.CONN_LISTEN and s.laddr.port == port for s in sockets):
                return Process(process.cmdline(), own_settings(process.environ()), _log(process))
    return None


def own_settings(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in environment.items() if name.upper().startswith(_SETTINGS)}


def _log(process: psutil.Process) -> Path | None:
    files = process.open_files()
    return next((Path(f.path) for f in files if f.fd == 2 or f.path.endswith(".log")), None)


def read_log(path: Path) -> str:
    """The end of a log."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LOG_BYTES, 0))
        return file.read(_LOG_BYTES).decode(errors="replace")


def ollama_service_log() -> str:
    """The log of Ollama's app, or of its systemd service. Empty if there is none to read."""
    windows = Path(os.environ.get("LOCALAPPDATA") or Path.home(), "Ollama", "server.log")
    for path in (Path.home() / ".ollama" / "logs" / "server.log", windows):
        with suppress(OSError):
            return read_log(path)
    return output_of("journalctl", "--unit=ollama", "--boot", "--lines=20000", "--output=cat")


def output_of(*command: str) -> str:
    """What a program prints. Empty if it is missing or fails."""
    try:
        return subprocess.check_output(
            command, stderr=subprocess.DEVNULL, timeout=20, text=True, errors="replace"
        )
    except (OSError, subprocess.SubprocessError):
        return ""
