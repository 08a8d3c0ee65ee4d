"""Times a report of 10 runs with 5,000 replies each: `python -m benchmarks.report`."""

import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path
from time import perf_counter

from msgspec import json
from msgspec.structs import replace

from leadline.probe.filler import passages
from leadline.probe.stored import save_attempts
from leadline.store import Store
from leadline.store.runs import Runs
from tests.report.runs import add_run, quiz
from tests.support.browser import open_page

RUNS, CASES, DEPTHS = 10, 1000, (0, 8000, 32000, 64000, 128000)


def fill(store):
    """Every reply and every passage of filler is a different piece of prose."""
    prose = passages("prose", 0)
    for n in range(RUNS):
        scores = {depth: 0.95 - n * depth / 2e6 for depth in DEPTHS}
        run = add_run(store, f"model-{n}", scores, suite=quiz(CASES), noise=0.1, window=131072)
        plan = replace(run.plan, filler=list(islice(prose, len(run.plan.filler))))
        Runs(store).revise(run.id, json.encode(plan), [], [], None)
        steps = ([replace(a.steps[0], text=next(prose).text)] for a in run.attempts)
        save_attempts(store, run.id, (replace(a, steps=next(steps)) for a in run.attempts))


def timed(name, action):
    start = perf_counter()
    action()
    print(f"{name}: {perf_counter() - start:.2f} s")


def browse(path):
    with open_page(path.as_uri()) as page:

        def step(name, action, selector):
            def until_painted():
                action()
                page.wait_for_selector(selector)
                page.evaluate("new Promise(f => requestAnimationFrame(() => setTimeout(f)))")

            timed(name, until_painted)

        def click(selector):
            return lambda: page.dispatch_event(selector, "click")

        step("load, to the first grid", page.reload, ".mark")
        step("another run", click(".tabs button:last-child"), "#run-10 .mark")
        step("search", lambda: page.fill("#run-10 input", "code 99"), "#run-10 :text('11 of')")
        step("open a case", click("#run-10 td:last-child .mark"), "#case[open]")
        step("unfold its filler", click("#case summary"), "#case details pre")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LEADLINE_STORE"] = str(Path(folder, "runs.db"))
        with Store() as store:
            fill(store)
        for extension in ("html", "png", "md", "csv", "xml"):
            path = Path(folder, f"report.{extension}")
            command = [sys.executable, "-m", "leadline", "report", *map(str, range(1, RUNS + 1))]
            before, start = os.times(), perf_counter()
            subprocess.run([*command, "-o", path], check=True, capture_output=True)
            seconds, cpu = perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
            print(
                f"{extension}: {seconds:.1f} s ({cpu:.1f} s of CPU), {path.stat().st_size:,} bytes"
            )
        browse(Path(folder, "report.html"))


if __name__ == "__main__":
    main()
