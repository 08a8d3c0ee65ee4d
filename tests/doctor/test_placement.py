"""These logs and driver readings are stand-ins, in the real formats: tests run with no GPU."""

from datetime import UTC, datetime

import pytest

from leadline.backends import Resident
from leadline.doctor.findings import Finding
from leadline.doctor.gpus import GIB, Gpu
from leadline.doctor.placement import check_placement, logged_share

START = 'msg="starting runner" cmd="ollama runner --model /blobs/sha256-{} --port 1"\n'
PLAN = 'msg="model weights" device=CUDA0 size="4.3 GiB"\n'
CPU = "load_tensors:   CPU_Mapped model buffer size =   292.36 MiB\n"
CUDA = "load_tensors:        CUDA0 model buffer size =  4168.09 MiB\n"
LAYERS = "offloaded {}/32 layers to GPU\n"
OURS, OTHER = START.format("aa"), START.format("bb")


@pytest.mark.parametrize(
    ("log", "share"),
    [
        (OURS + PLAN + LAYERS.format(32) + CPU + CUDA, 1),
        (OURS + PLAN + LAYERS.format(8), 0.25),
        (OURS + PLAN + LAYERS.format(32) + CPU, 0),
        (OURS + CPU + OURS + LAYERS.format(32) + CUDA + OTHER + LAYERS.format(1) + CPU, 1),
        (OTHER + LAYERS.format(32) + CUDA, None),
        ("", None),
    ],
)
def test_the_log_is_read_for_this_models_last_load(log, share):
    assert logged_share(log, "/blobs/sha256-aa") == share


@pytest.mark.parametrize(
    ("claimed", "logged", "used", "expected"),
    [
        (1, 0, None, "gpu-claim-false"),
        (1, None, 0.2, "gpu-claim-false"),
        (1, 1, 0.2, "gpu-claim-false"),
        (0.6, 0.5, 5, "partly-on-cpu"),
        (0, 0, 0.2, "gpu-unused"),
        (None, 0, 0.2, "gpu-unused"),
        (1, 1, None, "Passed"),
        (1, None, 8.5, "Passed"),
        (0, 0, None, "Passed"),
        (1, None, None, "Unchecked"),
        (None, None, 8.5, "Unchecked"),
    ],
)
def test_the_claim_beside_its_witnesses(claimed, logged, used, expected):
    sizes = {"size": 8 * GIB, "size_vram": int(8 * GIB * (claimed or 0))}
    claim = None if claimed is None else Resident("m", datetime.now(UTC), **sizes)
    gpus = [] if used is None else [Gpu("A card", 24 * GIB, int(used * GIB))]
    outcome = check_placement(claim, logged, gpus)
    assert (outcome.id if isinstance(outcome, Finding) else type(outcome).__name__) == expected
