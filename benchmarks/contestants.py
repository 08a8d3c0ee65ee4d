"""Whatever stands between a client and the model: a proxy, or a baseline in the client itself."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import leadline
from benchmarks import baselines, peers
from benchmarks.kept import fingerprint
from benchmarks.rig import LEADLINE, Rig, run_proxy
from benchmarks.standin import Json, Prompt, run_stand_in
from leadline.engine import Engine

BASELINES = ("newest", "masked")

_TOOL_ADVICE_TOKENS = 100
"""About what a template writes around a tool list."""


@dataclass(frozen=True)
class Contestant:
    """Its name is a peer's, a baseline's, `Leadline`, or the path of another checkout of Leadline.

    Leadline's options may follow, as in `Leadline --no-recall`. `--without SECTION` leaves a
    section out of its prompts.
    """

    name: str

    @property
    def stateful(self) -> bool:
        """Whether what it forwards may depend on the requests before."""
        return self.name in peers.NAMES and self.name != "Leadline"

    def version(self, window: int) -> object:
        """This changes whenever what the contestant forwards may change."""
        if self.name in BASELINES:
            return self.name, fingerprint([Path(baselines.__file__)])
        if self.stateful:
            return repr(peers.peers(window)[self.name])
        source, options = self._leadline()
        return options, fingerprint(source.rglob("*.py"))

    @contextmanager
    def run(self, judge: Engine, window: int) -> Iterator[Rig]:
        """Put it before a stand-in, whose prompts `judge` renders and counts."""
        with run_stand_in(judge.url, window) as upstream:
            if self.name in BASELINES:
                yield _Baseline(upstream.url, judge.model, upstream, self.name == "masked")
            else:
                with run_proxy(self.unwarmed(window), upstream.url, window) as url:
                    yield Rig(url, judge.model, upstream)

    def command(self, window: int) -> str:
        if self.stateful:
            return peers.command(self.name, window)
        source, options = self._leadline()
        module = "benchmarks.ablated" if "--without" in options else "leadline"
        serve = LEADLINE.replace("-m leadline", f"-m {module}")
        return f"env PYTHONPATH={shlex.quote(str(source))} {serve} {shlex.join(options)}"

    def unwarmed(self, window: int) -> str:
        """Its command, less Leadline's warm-ups. They take time, and change no prompt."""
        warms = not self.stateful and any(self._leadline()[0].rglob("warming.py"))
        return self.command(window) + " --no-warm" * warms

    def _leadline(self) -> tuple[Path, list[str]]:
        place, *options = shlex.split(self.name)
        source = Path(leadline.__file__).parents[1] if place == "Leadline" else Path(place, "src")
        if not (source / "leadline").is_dir():
            raise ValueError(f"{place} is no peer, baseline or checkout of Leadline.")
        return source.absolute(), options


@dataclass(frozen=True)
class _Baseline(Rig):
    masks: bool

    def send(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> Prompt | None:
        """It leaves the reply an eighth of the window, as Leadline does.

        Where a request has no tools, masking takes its user turns for results.
        """
        room = self.window - self.window // 8
        if tools:
            room -= self.count(json.dumps(tools)) + _TOOL_ADVICE_TOKENS
        if self.masks:
            fitted = baselines.masked(messages, room, self.count, user_results=not tools)
        else:
            fitted = baselines.newest(messages, room, self.count)
        return super().send(fitted, tools)
