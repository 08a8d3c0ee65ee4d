"""How long does a person wait for a real model's first token, and behind a warm-up?"""

import time
from collections.abc import Iterator
from contextlib import closing
from statistics import mean

from msgspec import json

from benchmarks.histories import body
from benchmarks.rig import run_proxy
from benchmarks.standin import Json
from benchmarks.texts import Writer, say
from benchmarks.timing import Link
from leadline.engine import Engine

REPLY_TOKENS = 96


def first_token(engine: Engine, command: str, window: int, turns: int, pause: float) -> Json:
    """A chat begins three quarters full, and goes on with the model's own replies.

    Its first request has nothing cached for any proxy, and isn't counted.
    """
    prose = _prose("chat")
    messages, waits = _chat(prose, window * 3 // 4), []
    with run_proxy(command, engine.url, window) as url:
        for _ in range(turns + 1):
            messages.append(say("user", f"Explain this at length: {prose.text(15)}"))
            seconds, reply = _ask(url, engine, messages, REPLY_TOKENS)
            waits.append(seconds)
            messages.append(say("assistant", reply))
            time.sleep(pause)
    return {"mean": round(mean(waits[1:]), 2), "worst": round(max(waits[1:]), 2)}


def delay(engine: Engine, command: str, window: int) -> Json:
    """Another client's short request arrives at several moments of a warm-up.

    Its wait, less the same request's at rest, is compared with 256 tokens added to a full prompt.
    """
    with run_proxy(command, engine.url, window) as url:

        def short(seed: object) -> float:
            return _ask(url, engine, [say("user", f"{seed}: say OK.")], 2)[0]

        at_rest = min(map(short, range(3)))
        delays = [short(moment) - at_rest for moment in _moments(url, engine, window)]
    full = [*_chat(_prose("full"), window // 2), say("user", "one")]
    _ask(engine.url, engine, full, 2)
    full[-1] = say("user", "one" + " two" * 256)
    return {
        "delays": [round(seconds, 2) for seconds in delays],
        "256_tokens": round(_ask(engine.url, engine, full, 2)[0], 2),
    }


def _moments(url: str, engine: Engine, window: int) -> Iterator[float]:
    """Each comes some time after the reply that takes a new chat past its budget."""
    for moment in (0.2, 0.5, 0.9):
        messages = [*_chat(_prose(moment), window * 2), say("user", "What was said about frames?")]
        _ask(url, engine, messages, REPLY_TOKENS)
        time.sleep(moment)
        yield moment


def _prose(seed: object) -> Writer:
    return Writer("prose", seed, lambda text: len(text) // 4)


def _chat(prose: Writer, tokens: int) -> list[Json]:
    messages = [say("system", prose.text(60))]
    while sum(len(message["content"]) for message in messages) // 4 < tokens:
        messages += [say("user", prose.text(20)), say("assistant", prose.text(REPLY_TOKENS))]
    return messages


def _ask(url: str, engine: Engine, messages: list[Json], tokens: int) -> tuple[float, str]:
    """The seconds until the first piece, which both servers send with a token, and the reply."""
    request = body(engine.model, messages, stream=True, temperature=0, max_tokens=tokens)
    times, reply = [], ""
    with closing(Link(url)) as link:
        start = time.perf_counter()
        for line in link.post(request):
            for choice in json.decode(line[6:])["choices"] if line.startswith(b"data: {") else ():
                times.append(time.perf_counter() - start)
                reply += choice["delta"].get("content") or ""
    return times[0], reply
