"""Linux: a systemd user unit."""

from pathlib import Path

import platformdirs

from leadline.service.base import DESCRIPTION, RETRY_SECONDS, Job, Manager, call

_UNIT = "leadline.service"


class Systemd(Manager):
    @property
    def path(self) -> Path:
        return platformdirs.user_config_path() / "systemd" / "user" / _UNIT

    @property
    def log(self) -> str:
        return "`journalctl --user -u leadline` shows its log."

    def definition(self, job: Job) -> str:
        # The colon stops systemd from taking a $ in the arguments for a variable.
        command = " ".join(map(_quoted, (f":{job.python}", *job.python_arguments)))
        variables = (_quoted(f"{name}={value}") for name, value in job.variables.items())
        lines = [
            "[Unit]",
            f"Description={DESCRIPTION}",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={command}",
            *(f"Environment={variable}" for variable in variables),
            "Restart=on-failure",
            f"RestartSec={RETRY_SECONDS}",
            # Only Leadline is told to stop, so that its engine can finish the running replies.
            "KillMode=mixed",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def _start(self) -> None:
        call("systemctl", "--user", "daemon-reload")
        call("systemctl", "--user", "enable", _UNIT)
        call("systemctl", "--user", "restart", _UNIT)

    def _stop(self) -> None:
        call("systemctl", "--user", "disable", "--now", _UNIT)


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
