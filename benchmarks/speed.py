"""The time that each proxy adds to a request, and its memory.

Added time is the median through the proxy less the median of the same requests sent straight to
the upstream. The proxies take turns in each round, so that a slow minute is shared.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks import histories, peers
from benchmarks.instant import run_instant
from benchmarks.rig import LEADLINE, TEMPLATES, run_proxy
from benchmarks.standin import Json
from benchmarks.timing import Refused, listener, megabytes, timed
from leadline.tokens.gguf import read_metadata
from leadline.tokens.vocabulary import Vocabulary
from tests.support.toy import FAMILIES, run_toy, toy_gguf

WINDOW = 32_768
ROUNDS = 5
REST_SECONDS = 6
"""Longer than servers keep a connection open, and than Leadline trusts a model's facts."""

_DIRECT = "no proxy"


@dataclass(frozen=True)
class Bench:
    """A real llama-server with a toy model, and the requests to send for it."""

    url: str
    model: str
    count: histories.Count

    def small(self, seed: object, requests: int, **fields: object) -> list[bytes]:
        chats = islice(histories.small(seed, self.count), requests)
        return [histories.body(self.model, chat, **fields) for chat in chats]

    def growing(self, shape: str, tokens: int, seed: object, turns: int = 1) -> list[bytes]:
        chats = islice(histories.growing(shape, tokens, seed, self.count), turns)
        return [histories.body(self.model, chat) for chat in chats]

    @contextmanager
    def serve(
        self, pause: float = 0, together: int = 1, options: str = ""
    ) -> Iterator[tuple[str, str]]:
        """The addresses of a Leadline that has learned the model, and of its instant upstream."""
        with (
            run_instant(self.url, pause, together) as upstream,
            run_proxy(f"{LEADLINE} {options}", upstream, WINDOW) as url,
        ):
            timed(url, self.small("first", 1))
            yield url, upstream


@contextmanager
def run_bench(data: Path, family: str) -> Iterator[Bench]:
    template = TEMPLATES[family]
    vocabulary = Vocabulary(read_metadata(toy_gguf(data, FAMILIES[template])))
    with run_toy(data, FAMILIES[template], template, window=WINDOW) as engine:
        yield Bench(engine.url, engine.model, vocabulary.count)


class _Timings:
    def __init__(self, urls: Mapping[str, str]) -> None:
        self._urls = urls
        self._times: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._refusals: dict[tuple[str, str], str] = {}

    def send(
        self,
        case: str,
        bodies: Sequence[bytes],
        skip: int = 0,
        rest: float = 0,
        names: Sequence[str] = (),
    ) -> None:
        """The first `skip` aren't timed. Each proxy gets `rest` seconds between two calls."""
        for name in names or self._urls:
            time.sleep(rest / len(self._urls))
            if (case, name) not in self._refusals:
                try:
                    self._times[case][name] += timed(self._urls[name], bodies)[skip:]
                except Refused as refusal:
                    self._refusals[case, name] = str(refusal)[:8]

    def added(self, name: str) -> Json:
        return {
            case: self._refusals.get((case, name))
            or round(median(times[name]) - median(times[_DIRECT]), 2)
            for case, times in self._times.items()
            if name in times
        }


def run(bench: Bench, names: Sequence[str], seed: int) -> dict[str, Json]:
    with ExitStack() as stack:
        upstream = stack.enter_context(run_instant(bench.url))
        urls = {
            name: stack.enter_context(run_proxy(peers.command(name, WINDOW), upstream, WINDOW))
            for name in names
        }
        timings = _Timings({_DIRECT: upstream} | urls)
        timings.send("first", bench.small(seed, 1))
        for turn in range(2 * ROUNDS):
            timings.send("rested", bench.small(f"rest {seed} {turn}", 1), rest=REST_SECONDS)
        at_rest = {name: megabytes(listener(url)) for name, url in urls.items()}
        for turn in range(ROUNDS):
            fresh = f"{seed}.{turn}"
            timings.send("small", bench.small(fresh, 100), skip=10)
            for shape in ("chat", "agent"):
                timings.send(f"warm {shape}", bench.growing(shape, 98_000, fresh, 12), skip=2)
                unseen = [bench.growing(shape, 100_000, f"{fresh}.{n}")[0] for n in range(2)]
                timings.send(f"unseen {shape}", unseen)
        # These two would make the run many minutes longer.
        quick = [name for name in (_DIRECT, *names) if name not in ("ContextPaw", "ctxkeeper")]
        for shape in ("chat", "agent"):
            unseen = [bench.growing(shape, 1_000_000, f"{seed}:{n}")[0] for n in range(3)]
            timings.send(f"million {shape}", unseen, names=quick)
        return {name: timings.added(name) | {"at rest": round(at_rest[name])} for name in names}
