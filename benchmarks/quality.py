"""The measures of what reaches the model. They work on any proxy that speaks OpenAI chat."""

from pathlib import Path

from benchmarks import locomo, overlong, planted, prefill
from benchmarks.rig import run_rig
from benchmarks.standin import Json

MEASURES = {"overlong": overlong, "planted": planted, "locomo": locomo, "prefill": prefill}


def run(name: str, proxy: str, data: Path, family: str, seed: int, **options: int) -> Json:
    measure = MEASURES[name]
    with run_rig(data, family, measure.WINDOW, proxy) as rig:
        return measure.run(rig, data / "locomo" if measure is locomo else seed, **options)
