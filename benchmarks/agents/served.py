"""The replay through a real proxy, with a real llama-server to render and count each prompt."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import view
from benchmarks.agents import measures, runs, shell
from benchmarks.agents.measures import Sent, Tally, replay
from benchmarks.contestants import Contestant
from benchmarks.kept import fingerprint, kept
from benchmarks.rig import RENDER_ONLY
from benchmarks.standin import Json, Prompt
from tests.support.toy import FAMILIES, run_toy

WINDOWS = (8192, 16_384, 32_768)

_TEMPLATE = "Qwen3-Coder"
_NOT_A_WORD = re.compile(r"[/._]|[a-z][A-Z]")


def run(contestant: Contestant, window: int, data: Path) -> Json:
    """The figures for `all` runs and for each kind, and the `misses`.

    `identifiers` is like `names`, but a plain word may be missing.
    """
    rules = fingerprint(Path(module.__file__) for module in (view, measures, runs, shell))
    inputs = fingerprint((data / "agent-runs").iterdir())
    key = ("agents", rules, inputs, _TEMPLATE, window, contestant.version(window))
    result = kept(key, partial(_measure, contestant, window, data))
    kinds = {each.id: each.kind for each in runs.load(data)}
    missed = Counter(
        kinds[miss["run"]]
        for miss in result["misses"]
        if miss["measure"] == "names" and any(map(_NOT_A_WORD.search, miss["missing"]))
    )
    for kind in {"all", *kinds.values()}:
        misses = missed.total() if kind == "all" else missed[kind]
        result[kind]["identifiers"] = round(100 - 100 * misses / result[kind]["of"]["names"], 1)
    return result


def _measure(contestant: Contestant, window: int, data: Path) -> Json:
    kinds: dict[str, Tally] = {}
    with (
        run_toy(
            data, FAMILIES[_TEMPLATE], _TEMPLATE, window=window, arguments=RENDER_ONLY
        ) as judge,
        contestant.run(judge, window) as rig,
    ):
        # A peer may call the model for its notes. Leadline should make one call for each step.
        send = rig.send if contestant.stateful else rig.send_once
        for each in runs.load(data):
            tally = kinds.setdefault(each.kind, Tally())
            replay(each, window, rig.count, partial(_forward, send, each.tools), tally)
    total = Tally()
    for tally in kinds.values():
        total.counts += tally.counts
        total.misses += tally.misses
    figures = {kind: tally.figures() for kind, tally in (kinds | {"all": total}).items()}
    return figures | {"misses": [miss._asdict() for miss in total.misses]}


def _forward(
    send: Callable[..., Prompt | None], tools: list[Json], messages: list[Json]
) -> Sent | None:
    prompt = send(messages, tools)
    return prompt and Sent(prompt.body["messages"], prompt.tokens)
