"""Made-up runs of any shape, written straight into a store."""

from random import Random

from msgspec import json

from leadline.conversation import Usage
from leadline.judge import Expect
from leadline.probe.cases import Case, Suite
from leadline.probe.records import (
    Attempt,
    Passage,
    ProbeSettings,
    Rung,
    RunPlan,
    Sheet,
    Step,
    Subject,
)
from leadline.probe.stored import finish_run, load_run, save_attempts
from leadline.store.runs import Runs


def quiz(cases=120, name="quiz"):
    return Suite(
        name,
        [
            Case(
                f"q{n}", f"What is code {n}?", Expect(contains=f"answer-{n}"), facts=[f"Fact {n}."]
            )
            for n in range(cases)
        ],
        system="Answer briefly.",
    )


def add_run(
    store,
    model,
    scores,
    *,
    suite=None,
    guarded=None,
    wrong="No idea.",
    kinds=("wrong-answer",),
    noise=0,
    finished=True,
    settings=None,
    **subject,
):
    """`scores` and `guarded` map depths to the share of cases that pass, or None for timeouts.

    The suite's first cases are the easiest for every model, but for `noise`.
    """
    suite, random = suite or quiz(), Random(f"{model} {subject}")
    settings = ProbeSettings(
        **{"samples": 1, "max_tokens": 64, "temperature": 0} | (settings or {})
    )
    subject = {"digest": "", "server": "Ollama", "upstream": "", "window": 32768} | subject
    size = len(suite.cases)
    facts = {fact: (n + 0.5) / size for n, case in enumerate(suite.cases) for fact in case.facts}
    plan = RunPlan(
        subject=Subject(model=model, **subject),
        settings=settings,
        suite=suite,
        rungs=[Rung(depth, [depth // 100] * size) for depth in scores],
        filler=[Passage(f"Passage {n}." + " word" * 96, "Yes.") for n in range(max(scores) // 100)],
        sheets=[Sheet(frozenset(case.id for case in suite.cases), facts)],
    )

    def attempts(depth, score, limit=None):
        for n, case in enumerate(suite.cases):
            for sample in range(settings.samples):
                known = {"case": case.id, "depth": depth, "sample": sample, "guard_limit": limit}
                if score is None:
                    yield Attempt(**known, status="timeout", kind="timeout", reason="Too slow.")
                    continue
                passed = (random.random() if random.random() < noise else (n + 0.5) / size) < score
                tokens, first = depth or 60, n == sample == 0
                prefill = tokens / 500 if first else 0.1 + tokens / 80_000
                usage = Usage(tokens, 8, 0 if first else tokens - 20, None, prefill, 0.25)
                text = f"It is answer-{n}." if passed else wrong
                yield Attempt(
                    **known,
                    status="passed" if passed else "failed",
                    kind="ok" if passed else random.choice(kinds),
                    reason="" if passed else f"The reply {wrong} lacks the answer.",
                    steps=[Step(text=text, seconds=prefill + 0.25, usage=usage)],
                    fresh_load=first and not depth,
                )

    run = Runs(store).create(model, suite.name, "", json.encode(plan))
    for depth, score in scores.items():
        save_attempts(store, run, attempts(depth, score))
    for depth, score in (guarded or {}).items():
        save_attempts(store, run, attempts(depth, score, limit=min(guarded) // 2))
    return finish_run(store, run) if finished else load_run(store, run)
