"""Windows: a task of the Task Scheduler."""

import getpass
import os
import subprocess
from pathlib import Path, PureWindowsPath
from xml.sax.saxutils import escape

import platformdirs

from leadline.service.base import DESCRIPTION, Job, Manager, call, call_if_running

_NAME = "Leadline"

# The scheduler doesn't restart a program that fails. So the task is started again each minute,
# which IgnoreNew skips while it is running. Without the time limit of 0, it would end in 3 days.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{description}</Description></RegistrationInfo>
  <Triggers>
    <LogonTrigger>
      <Repetition><Interval>PT1M</Interval></Repetition>
      <UserId>{user}</UserId>
    </LogonTrigger>
  </Triggers>
  <Principals>
    <Principal id="User">
      <UserId>{user}</UserId>
      <LogonType>InteractiveToken</LogonType>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="User">
    <Exec>
      <Command>{program}</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


class TaskScheduler(Manager):
    encoding = "utf-16"
    sets_variables = False  # A task gets those of the user's account, and no others.

    @property
    def path(self) -> Path:
        return platformdirs.user_config_path("leadline", appauthor=False) / "task.xml"

    @property
    def log(self) -> str:
        return "It keeps no log. To see why it fails, run `leadline serve` with the same options."

    def definition(self, job: Job) -> str:
        user = "\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser())))
        fields = {
            "description": DESCRIPTION,
            "user": user,
            "program": str(PureWindowsPath(job.python).with_name("pythonw.exe")),  # No console.
            "arguments": subprocess.list2cmdline(job.python_arguments),
        }
        return _TASK.format_map({name: escape(text) for name, text in fields.items()})

    def _start(self) -> None:
        call_if_running("schtasks", "/End", "/TN", _NAME)
        call("schtasks", "/Create", "/F", "/TN", _NAME, "/XML", str(self.path))
        call("schtasks", "/Run", "/TN", _NAME)

    def _stop(self) -> None:
        call_if_running("schtasks", "/End", "/TN", _NAME)
        call("schtasks", "/Delete", "/F", "/TN", _NAME)
