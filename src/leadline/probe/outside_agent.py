"""`leadline grade`: the user's own agent does each task, and the world's end state decides."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from msgspec import json
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from leadline.conversation import BadRequest
from leadline.probe.cases import Case, Suite
from leadline.probe.checking import passes_idle
from leadline.probe.grading import graded
from leadline.probe.progress import Pace, Watcher
from leadline.probe.real import keeper
from leadline.probe.real.state import Place, fresh_place
from leadline.probe.records import (
    BASELINE,
    Attempt,
    Ending,
    ProbeSettings,
    Rung,
    RunPlan,
    Step,
    Subject,
)
from leadline.probe.stored import Run, finish_run, load_run, save_attempt
from leadline.store import Store
from leadline.store.runs import Runs

USUAL_ATTEMPTS = 3
KEPT_OUTPUT_BYTES = 20_000
"""How much of the end of an agent's output is stored."""


@dataclass(frozen=True)
class Agent:
    name: str
    command: Sequence[str]
    timeout: float

    def attempt(self, suite: Suite, case: Case) -> Step:
        assert case.world
        prompt = "\n\n".join(filter(None, (suite.system_of(case), case.prompt)))
        with fresh_place(case.world) as place:
            return place.inspected(self._run(place, prompt))

    def _run(self, place: Place, prompt: str) -> Step:
        given, output, config = (place.folder.parent / n for n in ("input", "output", "mcp.json"))
        values = {"prompt": prompt.replace("\0", "")}
        if server := place.filled(place.world.server):
            entry = {"command": server[0], "args": server[1:]}
            config.write_bytes(json.encode({"mcpServers": {"world": entry}}))
            values["mcp_config"] = str(config)
        takes_argument = any("{prompt}" in part for part in self.command)
        given.write_bytes(b"" if takes_argument else prompt.encode())
        variables = {f"TASK_{name.upper()}": v for name, v in (place.paths | values).items()}
        command = [
            sys.executable,
            "-P",
            keeper.__file__,
            str(given),
            *place.filled(self.command, values),
        ]
        started = time.perf_counter()
        ending: Ending = "out-of-time"
        with output.open("w+b") as written:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=written,
                    stderr=written,
                    cwd=place.folder,
                    env=os.environ | variables | {"PWD": str(place.folder)},
                    start_new_session=True,
                )
            except OSError as error:
                raise BadRequest(f"The agent can't be started: {error.strerror}.") from None
            try:
                with suppress(subprocess.TimeoutExpired):
                    ending = "crashed" if process.wait(self.timeout) else "exited"
            finally:
                process.communicate()  # This closes the keeper's input, and waits for it.
            written.seek(max(written.seek(0, os.SEEK_END) - KEPT_OUTPUT_BYTES, 0))
            text = written.read().decode(errors="replace")
        return Step(text=text, seconds=time.perf_counter() - started, ending=ending)


def agent_of(command: Sequence[str], name: str | None, timeout: float) -> Agent:
    """The program is found now, as the agent will start in another folder."""
    if not (program := shutil.which(command[0])):
        raise BadRequest(
            f"There is no program {command[0]!r}. No shell is used, so give the program and each "
            "of its arguments apart, after `--`."
        )
    here = str(Path.cwd())
    arguments = [part.replace("{here}", here) for part in command[1:]]
    return Agent(name or Path(program).stem, [str(Path(program).absolute()), *arguments], timeout)


def grade_agent(
    store: Store, suite: Suite, agent: Agent, samples: int, watcher: Watcher, resume: bool = True
) -> Run:
    """The run has a baseline and no depths. The command isn't stored, as it may hold a key."""
    _check(suite, agent)
    plan = RunPlan(
        subject=Subject(model=agent.name, digest="", server="agent", upstream="", window=0),
        settings=ProbeSettings(samples=samples, timeout=agent.timeout),
        suite=suite,
        rungs=[Rung(BASELINE, [0] * len(suite.cases))],
    )
    runs, key = Runs(store), xxh3_128_hexdigest(json.encode((plan, agent.command)))
    number = resume and runs.resumable(key)
    number = number or runs.create(agent.name, suite.name, key, json.encode(plan))
    done = {(attempt.case, attempt.sample) for attempt in load_run(store, number).attempts}
    total, pace = len(suite.cases) * samples, Pace()
    watcher.notice(
        f"Run {number}: {total - len(done):,} attempts by {agent.name} at the tasks of "
        f"{suite.name}, of at most {agent.timeout:g} s each."
    )
    for place, (case, sample) in enumerate(product(suite.cases, range(samples))):
        if (case.id, sample) not in done:
            watcher.advance(number, agent.name, place, total, pace.seconds_for(total - place, 0))
            attempt = Attempt(case=case.id, depth=BASELINE, sample=sample, status="running")
            attempt = replace(attempt, steps=[agent.attempt(suite, case)])
            save_attempt(store, number, graded(attempt, suite, case, "native"))
            pace.note(attempt, 0)
    runs.retire([number])
    return finish_run(store, number)


def _check(suite: Suite, agent: Agent) -> None:
    for case in suite.cases:
        if not (case.world and case.world.real):
            fault = "an agent needs a `world` with `files` or a `database`"
        elif not case.world.server and any("{mcp_config}" in part for part in agent.command):
            fault = "{mcp_config} needs a `server` in its world"
        elif passes_idle(suite, case):
            fault = "doing nothing passes it"
        else:
            continue
        raise BadRequest(f"{suite.name}: case {case.id!r}: {fault}.")
