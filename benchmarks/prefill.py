"""How many prompt tokens does a server with a one-slot prefix cache evaluate in an agent run?

The floor is each token of the run evaluated once. Fullness is the mean share of the window in
use, over the steps at which the whole history no longer fits.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import eq

from benchmarks.rig import Rig
from benchmarks.standin import Json
from benchmarks.texts import Writer, say, tool

WINDOW = 16_384
STEPS = 200


def histories(rig: Rig, seed: int, chat: bool) -> Iterator[list[Json]]:
    """The request at each step. Every tenth ends with a new user turn, or in a `chat` each."""
    prose, code = Writer("prose", seed, rig.count), Writer("code", seed, rig.count)
    messages = [say("system", prose.text(300)), say("user", "Find out why the build fails.")]
    for step in range(1, STEPS + 1):
        yield list(messages)
        if chat:
            messages += [say("assistant", prose.text(300)), say("user", prose.text(20))]
        elif step % 10:
            writer = code if prose.random.random() < 0.7 else prose
            messages += writer.step(writer.text(prose.random.randint(100, 900)))
        else:
            messages += [say("assistant", prose.text(60)), say("user", prose.text(20))]


def shared(before: Sequence[int], after: Sequence[int]) -> int:
    return sum(takewhile(bool, map(eq, before, after)))


def run(rig: Rig, seed: int, chat: bool = False) -> Json:
    cached: list[int] = []
    evaluated = failed = 0
    sizes = []
    for messages in histories(rig, seed, chat):
        if prompt := rig.send(messages, [tool()]):
            evaluated += len(prompt.tokens) - shared(cached, prompt.tokens)
            cached = prompt.tokens
        failed += prompt is None
        sizes.append(len(prompt.tokens) if prompt else 0)
    floor = rig.count(rig.render(messages, [tool()]) or "")
    late = sizes[STEPS * WINDOW // floor :]
    return {
        "times_floor": round(evaluated / floor, 2),
        "fullness_percent": round(100 * sum(late) / len(late) / WINDOW, 1),
        "floor": floor,
        "failed_steps": failed,
    }
