"""How much does `probe --quick` save, and does it find the same safe depth?

    python -m benchmarks.quick_probe [RUNS]

The real runner and statistics ask a simulated model, in a window of 131,072. It passes 90% of
120 cases until its cliff, and 65% past it. As at temperature 0, a case at a depth has one outcome
in both kinds of run. Tokens are counted as a server that caches the last prompt would.
"""

import asyncio
import sys
from random import Random
from unittest.mock import patch

from msgspec.structs import replace

from leadline.judge import Expect
from leadline.probe import runner
from leadline.probe.cases import Case, Suite
from leadline.probe.cost import work_of
from leadline.probe.depths import choose_depths
from leadline.probe.progress import Watcher
from leadline.probe.records import CaseSize, ProbeSettings, Rung, RunPlan, Subject
from leadline.probe.sheets import CASES_ON_A_SHEET, make_sheets
from leadline.probe.stored import Run
from leadline.probe.summary import summarise

WINDOW, CASES = 131_072, 120
CLIFFS = (3_000, 6_000, 12_000, 24_000, 48_000, 96_000)
"""One between each two of the default depths."""


def plan_of(planted, quick):
    """With `planted` facts, as in `recall`, the filler is read again for each sheet of them."""
    cases = [Case(str(n), "?", Expect(), facts=[str(n)] * planted) for n in range(CASES)]
    depths, _ = choose_depths(ProbeSettings(), WINDOW, 400, WINDOW - 1000, "")
    return RunPlan(
        subject=Subject(model="m", digest="", server="", upstream="", window=WINDOW),
        settings=ProbeSettings(samples=1, quick=quick),
        suite=Suite("s", cases),
        rungs=[Rung(depth, [0] * CASES) for depth in (0, *depths)],
        sheets=make_sheets(cases, Random(0)),
        sizes=[CaseSize(n // CASES_ON_A_SHEET * planted, 380, 20) for n in range(CASES)],
    )


def simulated(plan, cliff, seed):
    """The run's summary, and the tokens that it evaluated."""
    random, attempts = Random(f"{cliff} {seed}"), []
    tosses = {rung.depth: [random.random() for _ in range(CASES)] for rung in plan.rungs}

    class Model:
        async def finish(self, attempt, case, passages):
            passed = tosses[attempt.depth][int(case.id)] < (0.9 if attempt.depth < cliff else 0.65)
            attempts.append(replace(attempt, status="passed" if passed else "failed"))
            return attempts[-1]

    with patch.object(runner, "Asker", lambda *_: Model()):
        walk = runner.Runner(None, None, Run(1, 0, plan, [], None), Watcher(), 1)
    asyncio.run(walk.measure(fresh_load=False))
    work = work_of(plan, ((attempt.depth, int(attempt.case)) for attempt in attempts))
    return summarise(1, plan, attempts, finished=True), work.tokens


def row(name, runs):
    """Each run is a cliff, then the full run's result and the quick one's."""
    tokens = sum(quick[1] for _, _, quick in runs) / sum(full[1] for _, full, _ in runs)
    same = sum(full[0].safe_tokens == quick[0].safe_tokens for _, full, quick in runs)
    too_deep = sum((quick[0].safe_tokens or 0) >= cliff for cliff, _, quick in runs)
    too_early = sum(
        any(d.verdict == "degraded" and d.tokens < cliff for d in quick[0].depths)
        for cliff, _, quick in runs
    )
    shares = (tokens, same / len(runs), too_deep / len(runs), too_early / len(runs))
    print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |")


def main(seeds=100):
    for planted in (True, False):
        plans = [plan_of(planted, quick) for quick in (False, True)]
        print(f"\n{'Planted facts' if planted else 'No planted facts'}, {seeds} runs a cliff\n")
        print("| Cliff | Tokens | Same safe depth | Too deep | Degraded too early |")
        print("|---|---|---|---|---|")
        runs = {
            cliff: [(cliff, *(simulated(p, cliff, seed) for p in plans)) for seed in range(seeds)]
            for cliff in (*CLIFFS, WINDOW)
        }
        for cliff in CLIFFS:
            row(f"{cliff:,}", runs[cliff])
        row("All six", [run for cliff in CLIFFS for run in runs[cliff]])
        row("None", runs[WINDOW])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
