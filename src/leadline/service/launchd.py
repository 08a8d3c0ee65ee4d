"""macOS: a launchd agent."""

import plistlib
from pathlib import Path

from leadline.service.base import RETRY_SECONDS, Job, Manager, call, call_if_running

_LABEL = "local.leadline"


class Launchd(Manager):
    @property
    def path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{_LABEL}.plist"

    @property
    def log(self) -> str:
        return f"Its log is {_log_path()}"

    def definition(self, job: Job) -> str:
        agent = {
            "Label": _LABEL,
            "ProgramArguments": [job.python, *job.python_arguments],
            "EnvironmentVariables": dict(job.variables),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RETRY_SECONDS,
            "ProcessType": "Interactive",  # Otherwise macOS limits its CPU and disk.
            "StandardOutPath": str(_log_path()),
            "StandardErrorPath": str(_log_path()),
        }
        return plistlib.dumps(agent).decode()

    def _start(self) -> None:
        self._stop()
        call("launchctl", "load", "-w", str(self.path))

    def _stop(self) -> None:
        call_if_running("launchctl", "unload", str(self.path))


def _log_path() -> Path:
    return Path.home() / "Library" / "Logs" / "leadline.log"
