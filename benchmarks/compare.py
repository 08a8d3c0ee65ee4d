"""Leadline and its peers side by side. Each part gives rows of a label and a cell for each."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import commands, first_token, peers, quality, speed
from benchmarks.contestants import Contestant
from benchmarks.standin import Json

Row = list[object]

_SPEEDS = {
    "small": "Added ms: a small request",
    "rested": f"Added ms: a small request after {speed.REST_SECONDS} s of rest",
    "first": "Added ms: the first request after the proxy starts",
    "warm chat": "Added ms: a 100,000-token chat seen a turn ago",
    "warm agent": "Added ms: a 100,000-token agent run seen a step ago",
    "unseen chat": "Added ms: an unseen 100,000-token chat",
    "unseen agent": "Added ms: an unseen 100,000-token agent run",
    "million chat": "Added ms: an unseen 1,000,000-token chat",
    "million agent": "Added ms: an unseen 1,000,000-token agent run",
    "at rest": "Memory at rest, MB",
}


@dataclass(frozen=True)
class Comparison:
    names: Sequence[str]
    data: Path
    seed: int

    def overlong(self) -> Iterator[Row]:
        # Llama's template rejects parallel calls.
        results = [self._quality("overlong", name, "qwen") for name in self.names]
        yield ["Over-long requests that come through whole", *_cells("{whole} of {of}", results)]

    def planted(self) -> Iterator[Row]:
        results = [self._quality("planted", name) for name in self.names]
        yield ["Planted facts that reach the model", *_cells("{delivered} of {of}", results)]

    def locomo(self) -> Iterator[Row]:
        # ContextPaw takes about a second over each question, so it is asked every tenth.
        results = [
            self._quality("locomo", name, every=10 if name == "ContextPaw" else 1)
            for name in self.names
        ]
        yield ["LoCoMo questions with all their evidence", *_cells("{percent}% of {of}", results)]

    def beam(self) -> Iterator[Row]:
        results = [self._quality("beam", name) for name in self.names]
        yield ["BEAM: the user's evidence turns in view", *_cells("{percent}%", results)]

    def prefill(self) -> Iterator[Row]:
        cell = "{times_floor} ({fullness_percent}% full)"
        for shape, chat in (("an agent run", False), ("a chat", True)):
            results = [self._quality("prefill", name, chat=chat) for name in self.names]
            yield [f"Tokens evaluated in {shape}, times the floor", *_cells(cell, results)]
            own = self._quality("prefill", "Leadline --no-recall", chat=chat)
            yield self._ours("The same with `--no-recall`", *_cells(cell, [own]))

    def first_token(self) -> Iterator[Row]:
        lines = [peers.command(name, first_token.WINDOW) for name in self._proxies]
        results = [first_token.run(line, self.seed) for line in lines]
        cells = dict(zip(self._proxies, _cells("{mean} ({median}, {worst})", results), strict=True))
        label = "Seconds to first token on a real model: mean (median, worst)"
        yield [label, *(cells.get(name, "") for name in self.names)]

    def probe(self) -> Iterator[Row]:
        with first_token.run_model() as engine, TemporaryDirectory() as folder:
            arguments = ("probe", "--upstream", engine.url, "--seed", self.seed, "--json")
            arguments += ("--cases", 48)  # More cases take longer, and give a higher figure.
            summary = json.loads(commands.leadline(*arguments, store=Path(folder, "store"))[0])
        ratio = round(summary["sent_per_evaluated"], 1)
        yield self._ours("Probe: prompt tokens sent for each one evaluated", ratio)

    def speed(self) -> Iterator[Row]:
        with speed.run_bench(self.data, "llama") as bench:
            results = speed.run(bench, self._proxies, self.seed)
        for case, label in _SPEEDS.items():
            cells = {name: figures.get(case, "not run") for name, figures in results.items()}
            yield [label, *(cells.get(name, "") for name in self.names)]

    @property
    def _proxies(self) -> list[str]:
        """Baselines and other checkouts are not timed."""
        return [name for name in self.names if name in peers.NAMES]

    def _ours(self, label: str, cell: object) -> Row:
        return [label, *(cell if name == "Leadline" else "" for name in self.names)]

    def _quality(self, measure: str, name: str, family: str = "llama", **options: int) -> Json:
        return quality.run(measure, Contestant(name), self.data, family, self.seed, **options)


PARTS = (*quality.MEASURES, "first_token", "probe", "speed")


def _cells(form: str, results: Sequence[Json]) -> list[str]:
    return [
        form.format(**r) + (f", {r['failed_steps']} steps failed" if r.get("failed_steps") else "")
        for r in results
    ]
