"""What every service manager does with a job."""

import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from leadline.conversation import LeadlineError

DESCRIPTION = "Leadline keeps requests inside a local model's context"
RETRY_SECONDS = 10
"""The wait after `serve` has failed, as it does at login while no model server is up yet."""


class ServiceError(LeadlineError):
    pass


@dataclass(frozen=True)
class Job:
    python: str
    arguments: Sequence[str]
    """What follows `leadline`. They include `--host=` and `--port=`."""
    variables: Mapping[str, str]

    def __post_init__(self) -> None:
        for text in (self.python, *self.arguments, *self.variables, *self.variables.values()):
            if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", text):
                raise ServiceError(f"A service's settings must be one line of text: {text!r}")

    @property
    def python_arguments(self) -> list[str]:
        # -P stops files in the working folder from being imported in place of Leadline's own.
        return ["-P", "-m", "leadline", *self.arguments]


class Manager(ABC):
    encoding: ClassVar[str] = "utf-8"
    sets_variables: ClassVar[bool] = True

    @property
    @abstractmethod
    def path(self) -> Path:
        """The file that defines the service."""

    @property
    @abstractmethod
    def log(self) -> str:
        """A sentence that says where the service's output goes."""

    @abstractmethod
    def definition(self, job: Job) -> str: ...

    @abstractmethod
    def _start(self) -> None:
        """Register the file for every login, and start it now in place of any older one."""

    @abstractmethod
    def _stop(self) -> None:
        """Stop the service and unregister it."""

    def install(self, job: Job) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)  # It may hold keys.
            self.path.write_text(self.definition(job), self.encoding)
            self._start()
        except OSError as error:
            raise ServiceError(f"Can't write {error.filename}: {error.strerror}.") from error
        except ServiceError as error:
            raise ServiceError(f"{self.path} was written, but not started. {error}") from error

    def remove(self) -> None:
        """The file goes even if the manager fails, or a broken service could never be removed."""
        try:
            self._stop()
        except ServiceError as error:
            raise ServiceError(f"{self.path} was removed, but not stopped. {error}") from error
        finally:
            self.path.unlink()

    def listener(self) -> tuple[str, int]:
        """The host and the port of the installed service."""
        text = self.path.read_text(self.encoding, "replace")
        host, port = re.search(r"--host=([\w.:-]+)", text), re.search(r"--port=(\d+)", text)
        if not host or not port:
            raise ServiceError(f"{self.path} has no --host= or no --port=. Install it again.")
        return host[1], int(port[1])


def call(*command: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise ServiceError(f"Can't run {command[0]}: {error.strerror}.") from error
    if done.returncode:
        raise ServiceError(f"`{' '.join(command)}` says: {(done.stderr or done.stdout).strip()}")


def call_if_running(*command: str) -> None:
    """A command that stops the service. It fails if that isn't running, which does no harm."""
    with suppress(ServiceError):
        call(*command)
