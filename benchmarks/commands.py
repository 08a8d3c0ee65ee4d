"""The time that commands take, from a new process. The probe's model is simulated, so its CPU
time is Leadline's own work, and its wall time mostly the simulation's."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.rig import LEADLINE, run_proxy
from benchmarks.timing import cpu_seconds, listener
from tests.support.simulated import reader, simulate

COLUMNS = ("Command", "Seconds", "CPU seconds")


def leadline(*arguments: object, store: Path) -> tuple[bytes, float, float]:
    """Its output, its seconds and its CPU seconds."""
    command = [sys.executable, "-m", "leadline", *map(str, arguments)]
    environment = os.environ | {"LEADLINE_STORE": str(store)}
    start, before = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(command, env=environment, capture_output=True)
    if done.returncode not in (0, 10, 11):  # The others are a probe's verdicts.
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode()}")
    return done.stdout, time.perf_counter() - start, sum(os.times()[2:4]) - before


def run(seed: int) -> Iterator[list[object]]:
    with TemporaryDirectory() as folder:

        def row(label: str, *arguments: object, times: int = 3) -> list[object]:
            runs = [leadline(*arguments, store=Path(folder, "store")) for _ in range(times)]
            return [label, *(round(median(run[n] for run in runs), 2) for n in (1, 2))]

        yield row("`--help`", "--help")
        for window in (8192, 131_072):
            with simulate(reader(window // 3), window=window) as server:
                probe = ("probe", "--upstream", server.url, "--seed", seed)
                label, *figures = row(f"`probe`, a window of {window:,}", *probe, times=1)
            yield [f"{label}, {len(server.asks)} calls", *figures]
            yield row("`report` of that run", "report")
            yield row("The same, as HTML", "report", "-o", Path(folder, "report.html"))
        with simulate(reader(0)) as server:
            start = time.perf_counter()
            with run_proxy(LEADLINE, server.url, server.window) as url:
                figures = [time.perf_counter() - start, cpu_seconds(listener(url))]
        yield ["`serve`, until it listens", *(round(figure, 2) for figure in figures)]
