import asyncio
import csv
from collections import Counter, defaultdict
from random import Random

import pytest
from msgspec.structs import replace

from leadline.judge import Expect
from leadline.probe import runner
from leadline.probe.cases import Case, Suite
from leadline.probe.progress import Watcher
from leadline.probe.records import ProbeSettings, Rung, RunPlan, Subject
from leadline.probe.statistics import FEWEST_CASES, Pairs, mcnemar, pass_k, wilson
from leadline.probe.stored import Run
from leadline.probe.summary import summarise

DEPTHS = (1000, 2000, 4000, 8000)
SEEDS = 200
PLAN = RunPlan(
    subject=Subject(model="m", digest="", server="", upstream="", window=8192),
    settings=ProbeSettings(samples=1),
    suite=Suite("s", [Case(str(n), "?", Expect(contains="a")) for n in range(120)]),
    rungs=[Rung(depth, [0] * 120) for depth in (0, *DEPTHS)],
)


@pytest.fixture
def simulated(monkeypatch):
    """The real runner and summary, on a model that passes each case by its own coin toss. That is
    the noisiest kind: a real one mostly fails the same cases at every depth."""

    def run(seed, chance):
        random, attempts = Random(seed), []

        async def finish(self, attempt, case, passages):
            passed = random.random() < chance(attempt.depth)
            attempts.append(replace(attempt, status="passed" if passed else "failed"))
            return attempts[-1]

        monkeypatch.setattr(runner.Asker, "__init__", lambda *_: None)
        monkeypatch.setattr(runner.Asker, "finish", finish)
        walk = runner.Runner(None, None, Run(1, 0, PLAN, [], None), Watcher(), 1)
        asyncio.run(walk.measure(fresh_load=False))
        return summarise(1, PLAN, attempts, finished=True)

    return lambda chance: [run(seed, chance) for seed in range(SEEDS)]


def test_a_flat_model_holds_and_is_seldom_called_degraded(simulated):
    runs = simulated(lambda depth: 0.9)
    degraded = sum(run.verdict == "degraded" for run in runs) / SEEDS
    held = [sum(run.depths[i].verdict == "held" for run in runs) / SEEDS for i in range(4)]
    asked = sum(depth.cases for run in runs for depth in run.depths) / SEEDS / 4
    print(f"degraded {degraded}, held {held}, cases asked at a depth {asked}")
    assert degraded <= 0.05
    assert min(held) >= 0.8
    assert asked < 100


def test_a_cliff_of_25_points_is_located(simulated):
    runs = simulated(lambda depth: 0.65 if depth >= 4000 else 0.9)
    first = Counter(next((d.tokens for d in r.depths if d.verdict == "degraded"), 0) for r in runs)
    safe = Counter(run.safe_tokens for run in runs)
    print(f"first degraded {first}, safe {safe}")
    assert first[4000] / SEEDS >= 0.8
    assert safe[2000] / SEEDS >= 0.8
    assert safe[4000] + safe[8000] <= 0.05 * SEEDS


def test_a_loss_at_the_margin_is_seldom_called_held_however_often_one_looks():
    wrong = 0
    for seed in range(1000):
        random, pairs = Random(seed), Pairs()
        for _ in range(120):
            pairs.add(1, random.random() < 0.85)
            if pairs.verdict(1, 1) == "held":
                wrong += 1
                break
    assert wrong <= 50


def test_cases_with_no_score_are_no_losses_but_show_no_hold():
    pairs = Pairs([(1, 1)] * 60 + [(1, None)] * 60)
    assert (pairs.lost, pairs.verdict(1, 1)) == (0, "undecided")


def test_the_bound_agrees_with_the_verdict():
    for lost in range(30):
        pairs = Pairs([(1, 0)] * lost + [(1, 1)] * (120 - lost))
        assert (pairs.loss_bound() < 0.15) == (pairs.verdict(1, 1) == "held")
        assert pairs.loss_bound() > lost / 120


def test_known_values():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (wilson(0, 10)[0], wilson(10, 10)[1], wilson(0, 0)) == (0, 1, (0, 1))
    assert (mcnemar(0, 0), mcnemar(3, 0), mcnemar(1, 4)) == (1, 0.25, 0.375)
    assert 0.4 < mcnemar(2520, 2480) < 0.7


def rows(test_data, name):
    with (test_data / "paired-results" / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_published_card_results(test_data):
    models = defaultdict(Pairs)
    for row in rows(test_data, "nemotron-empty-vs-full"):
        models[row["model"]].add(row["empty"] == "ok", row["full"] == "ok")
    found = [(pairs.lost, pairs.gained, round(pairs.p_value(), 3)) for pairs in models.values()]
    assert found == [(9, 1, 0.021), (8, 0, 0.008)]


def test_the_published_memory_results(test_data):
    results = rows(test_data, "gpt-4.1-longmemeval-paired")
    pairs = Pairs((int(row["focused_pass"]), int(row["full_pass"])) for row in results)
    assert (pairs.lost, pairs.gained, pairs.verdict(1, 0.87)) == (87, 11, "degraded")


def test_the_published_pass_k(test_data):
    tasks = defaultdict(list)
    for row in rows(test_data, "gpt-4o-airline-rewards"):
        tasks[row["task_id"]].append(float(row["reward"]) == 1)
    runs = [(sum(task), len(task)) for task in tasks.values()]
    assert [round(pass_k(runs, k), 3) for k in (1, 2, 3, 4)] == [0.42, 0.273, 0.22, 0.2]


def test_the_fewest_cases_that_can_hold():
    verdicts = [Pairs([(1, 1)] * n).verdict(1, 1) for n in (FEWEST_CASES - 1, FEWEST_CASES)]
    assert verdicts == ["undecided", "held"]
