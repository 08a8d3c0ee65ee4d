"""The measures of what reaches the model. They work on any proxy that speaks OpenAI chat."""

from pathlib import Path

from benchmarks import beam, locomo, overlong, planted, prefill, texts, view
from benchmarks.contestants import Contestant
from benchmarks.kept import fingerprint, kept
from benchmarks.rig import RENDER_ONLY, TEMPLATES, Rig
from benchmarks.standin import Json
from tests.support.toy import FAMILIES, run_toy

MEASURES = {
    "overlong": overlong,
    "planted": planted,
    "locomo": locomo,
    "beam": beam,
    "prefill": prefill,
}


def measure(name: str, rig: Rig, data: Path, seed: int, **options: int) -> Json:
    return MEASURES[name].run(rig, data / name if name in ("locomo", "beam") else seed, **options)


def run(
    name: str, contestant: Contestant, data: Path, family: str, seed: int, **options: int
) -> Json:
    window, template = MEASURES[name].WINDOW, TEMPLATES[family]

    def make() -> Json:
        toy = run_toy(data, FAMILIES[template], template, window=window, arguments=RENDER_ONLY)
        with toy as judge, contestant.run(judge, window) as rig:
            return measure(name, rig, data, seed, **options)

    rules = fingerprint(Path(module.__file__) for module in (MEASURES[name], texts, view))
    inputs = fingerprint((data / name).glob("*"))
    return kept((name, rules, inputs, family, seed, options, contestant.version(window)), make)
