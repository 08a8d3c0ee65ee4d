"""The replay through a real proxy, with a real llama-server to render and count each prompt."""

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


def run(contestant: Contestant, window: int, data: Path) -> Json:
    """The figures for `all` runs and for each kind, and the `misses`."""
    rules = fingerprint(Path(module.__file__) for module in (view, measures, runs, shell))
    inputs = fingerprint((data / "agent-runs").iterdir())
    key = ("agents", rules, inputs, _TEMPLATE, window, contestant.version(window))
    return kept(key, partial(_measure, contestant, window, data))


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
