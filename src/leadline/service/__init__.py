"""Runs `leadline serve` at login. Each system's service manager has a module of its own."""

import sys

from leadline.service.base import Job, Manager, ServiceError
from leadline.service.launchd import Launchd
from leadline.service.systemd import Systemd
from leadline.service.windows import TaskScheduler

MANAGERS: dict[str, type[Manager]] = {
    "systemd": Systemd,
    "launchd": Launchd,
    "windows": TaskScheduler,
}
NATIVE = {"darwin": "launchd", "win32": "windows"}.get(sys.platform, "systemd")
"""The manager of the system that this is running on."""

__all__ = ["MANAGERS", "NATIVE", "Job", "Manager", "ServiceError"]
