"""Where the server says that a model runs, beside what its log and the GPU's driver show."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

from leadline.backends import Resident
from leadline.conversation import Json
from leadline.doctor.findings import Finding, Outcome, Passed, Unchecked
from leadline.doctor.gpus import Gpu

_LOAD = re.compile(r"(?:--model |loading model ').*")
_LAYERS = re.compile(r"offloaded (\d+)/([1-9]\d*) layers to GPU")
_BUFFER = re.compile(r"(\S+) model buffer size")
_PLANNED = re.compile(r'msg="model weights" device=(\S+)')
_IN_RAM = re.compile("CPU|_Host$|BLAS|AMX")
_SLACK = 0.3
"""A share of bytes and a share of layers can differ by this much with neither being wrong."""


def logged_share(log: str, weights: str) -> float | None:
    """The share of layers that the last load of this file put on a GPU. None if none is logged."""
    file = PureWindowsPath(weights).name
    loads = zip(_LOAD.findall(log), _LOAD.split(log)[1:], strict=True)
    text = next((text for line, text in reversed(list(loads)) if file and file in line), "")
    # llama.cpp's buffers are what happened. Ollama's own lines are its plan, where it has both.
    devices = _BUFFER.findall(text) or _PLANNED.findall(text)
    if devices and all(map(_IN_RAM.search, devices)):
        return 0
    layers = _LAYERS.findall(text)
    return int(layers[-1][0]) / int(layers[-1][1]) if layers else None


def check_placement(claim: Resident | None, logged: float | None, gpus: Sequence[Gpu]) -> Outcome:
    claimed = claim.size_vram / claim.size if claim and claim.size else None
    readings = [gpu.used_bytes for gpu in gpus if gpu.used_bytes is not None]
    used = sum(readings) if readings else None
    evidence: Json = {
        "claimed_gpu_share": claimed and round(claimed, 2),
        "claimed_gpu_bytes": claim.size_vram if claim else None,
        "logged_gpu_share": logged and round(logged, 2),
        "driver_used_bytes": used,
        "gpus": [gpu.name for gpu in gpus],
    }
    witnesses = []
    if claimed is not None and logged is not None and abs(claimed - logged) > _SLACK:
        witnesses.append(f"its log shows {logged:.0%}")
    if claim and used is not None and used < claim.size_vram / 2:
        witnesses.append(f"the driver shows only {used >> 20:,} MiB in use")
    look = "Look in the server's log for a GPU library that failed to load, and restart it."
    if witnesses:
        summary = f"The server claims {claimed:.0%} on the GPU, but {' and '.join(witnesses)}."
        return Finding("gpu-claim-false", "error", summary, evidence, look)
    share = claimed if logged is None else logged
    if share and share < 1:
        summary = f"Only {share:.0%} of the model is on the GPU. The rest slows every token."
        fix = "Use a smaller window, cache type or model. `leadline capacity` shows what fits."
        return Finding("partly-on-cpu", "warning", summary, evidence, fix)
    if share == 0 and gpus:
        summary = f"The model runs on the CPU, though this machine has {gpus[0].name}."
        return Finding("gpu-unused", "warning", summary, evidence, look)
    if logged is not None:
        where = "on the GPU" if logged else "on the CPU"
        agreed = ", as the server claims" if claim else ""
        return Passed("placement", f"The log shows the model {where}{agreed}.", evidence)
    if claimed and used is not None:
        summary = "The driver shows enough memory in use for the model to be on the GPU."
        return Passed("placement", summary, evidence)
    claims = "" if claimed is None else f"The server claims {claimed:.0%} on the GPU. "
    return Unchecked(
        "placement",
        f"{claims}No log or driver in reach shows where the model is. Name the log with --log; "
        "llama-server writes the placement only with --verbosity 4.",
    )
