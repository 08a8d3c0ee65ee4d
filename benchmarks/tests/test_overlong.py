"""Over-long requests through `leadline serve`, judged by a real llama-server's templates."""

import pytest

from benchmarks import overlong
from benchmarks.rig import TEMPLATES, run_rig


@pytest.mark.server
@pytest.mark.parametrize("family", TEMPLATES)
def test_every_shape_comes_through_whole(test_data, family):
    with run_rig(test_data, family, overlong.WINDOW) as rig:
        result = overlong.run(rig, seed=1)
    shapes = 30 if family == "llama" else 36  # Its template takes no parallel calls.
    assert result == {"whole": shapes, "of": shapes, "faults": {}}
