"""How does the CPU time of a warm request grow with its history, in a very large window?"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks import histories
from benchmarks.contestants import Contestant
from benchmarks.instant import run_instant
from benchmarks.rig import TEMPLATES, run_proxy
from benchmarks.timing import cpu_seconds, listener, timed
from tests.support.toy import FAMILIES, run_toy

WINDOW = 262_144
TURNS = (500, 1000, 2500, 5000)
SHAPES = ("chat", "agent")

_COLD_REQUESTS = 2
_WARM_REQUESTS = 7


def _half_count(text: str) -> int:
    """About half of the text's tokens. This makes turns twice as long as in other benchmarks."""
    return len(text) // 8


def run(contestant: Contestant, shape: str, data: Path, seed: int) -> Iterator[int]:
    """For each of `TURNS`, the proxy's median CPU milliseconds for one more turn."""
    template = TEMPLATES["llama"]
    with (
        run_toy(data, FAMILIES[template], template, window=WINDOW) as engine,
        run_instant(engine.url) as upstream,
        run_proxy(contestant.unwarmed(WINDOW), upstream, WINDOW) as url,
    ):
        proxy = listener(url)
        for turns in TURNS:
            chats = histories.growing(shape, 0, f"{seed} {turns}", _half_count)
            spent = []
            for chat in islice(chats, turns, turns + _COLD_REQUESTS + _WARM_REQUESTS):
                before = cpu_seconds(proxy)
                timed(url, [histories.body(engine.model, chat)])
                spent.append(cpu_seconds(proxy) - before)
            yield round(1000 * median(spent[_COLD_REQUESTS:]))
