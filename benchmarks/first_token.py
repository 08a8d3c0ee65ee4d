"""How long does an agent wait for each step's first token, from a real model?

SmolLM2-135M runs on llama-server with one slot, so each token that a proxy moves is evaluated
again. Every proxy gets a new server and the same scripted run, about two windows long.
"""

import time
from contextlib import AbstractContextManager, closing
from statistics import mean, median

from msgspec import json

from benchmarks.histories import body
from benchmarks.rig import run_proxy
from benchmarks.standin import Json, exchange
from benchmarks.texts import Writer, say, tool
from benchmarks.timing import Link, Refused
from leadline.engine import Engine, start_engine

WINDOW = 2048
STEPS = 20


def run_model() -> AbstractContextManager[Engine]:
    return start_engine("llama.cpp", window=WINDOW, isolated=True)


def run(command: str, seed: int) -> Json:
    with run_model() as engine, run_proxy(command, engine.url, WINDOW) as url:

        def count(text: str) -> int:
            _, reply = exchange(engine.url, "/tokenize", json.encode({"content": text}))
            return len(json.decode(reply)["tokens"])

        prose, code = Writer("prose", seed, count), Writer("code", seed, count)
        messages = [say("system", prose.text(60)), say("user", "Find out why the build fails.")]
        waits = []
        for step in range(1, STEPS + 1):
            request = body(engine.model, messages, tools=[tool()], stream=True, temperature=0)
            waits.append(_wait(url, request))
            if step % 10:
                messages += code.step(code.text(code.random.randint(80, 220)))
            else:
                messages += [say("assistant", prose.text(30)), say("user", prose.text(15))]
    answered = [wait for wait in waits if wait is not None]
    return {
        "mean": round(mean(answered), 2),
        "median": round(median(answered), 2),
        "worst": round(max(answered), 2),
        "failed_steps": len(waits) - len(answered),
    }


def _wait(url: str, request: bytes) -> float | None:
    """Seconds until the first choice, which llama-server sends with its first token."""
    with closing(Link(url)) as link:
        start = time.perf_counter()
        try:
            times = [time.perf_counter() for line in link.post(request) if b'"choices"' in line]
        except Refused:
            return None
    return times[0] - start if times else None
