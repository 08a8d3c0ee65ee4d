"""Runs a command on the user's terminal, as a shell would."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from yarl import URL

from leadline.conversation import BadRequest

# The terminal sends these to the command too. An agent takes Ctrl-C to mean "stop this reply",
# so Leadline must stay up.
_LEFT_TO_THE_COMMAND = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = ("SIGTERM", "SIGHUP")
_HANDLED = [each for each in signal.Signals if each.name in (*_LEFT_TO_THE_COMMAND, *_PASSED_ON)]
# A shell reports a command that a signal ended as this number plus the signal's.
_SIGNALLED = 128


async def run_command(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """The command's exit status. `variables` are added to this process's own."""
    process: subprocess.Popen[bytes] | None = None

    def on_signal(number: int, _: object) -> None:
        if process and signal.Signals(number).name in _PASSED_ON:
            process.send_signal(number)

    with ExitStack() as stack:
        for number in _HANDLED:
            # A signal that is ignored, as under nohup, stays so for the command.
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, on_signal))
        try:
            process = subprocess.Popen(command, env={**os.environ, **variables})
        except OSError as error:
            raise BadRequest(f"Can't run {command[0]}: {error.strerror}.") from error
        status = await asyncio.to_thread(process.wait)
    return status if status >= 0 else _SIGNALLED - status


def without_web_proxy(url: str) -> dict[str, str]:
    """Variables that keep requests for this address away from the user's HTTP_PROXY."""
    theirs = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    hosts = "*" if theirs == "*" else ",".join(filter(None, (theirs, URL(url).host)))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
