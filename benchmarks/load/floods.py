"""More bytes than the proxy should hold at once, and clients that leave before their answers."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

from benchmarks import histories
from benchmarks.load.limits import peak_megabytes
from benchmarks.speed import Bench
from benchmarks.standin import CHAT, Json
from benchmarks.texts import Writer, say
from benchmarks.timing import Link, cpu_seconds, listener, timed

BODIES, BODY_BYTES, MOST_MEGABYTES = 48, 38 * 2**20, 1000
LEAVERS, LEFT_BYTES, MOST_MILLISECONDS = 8, 10**7, 100

_MARK = b"@@@@"


def bodies(bench: Bench) -> Json:
    """All are sent at once, each a different chat of text that must be counted and compacted."""
    template = _chat(bench, BODY_BYTES)

    def send(url: str, number: int) -> int:
        with closing(Link(url)) as link:
            link.timeout = 3600
            link.request("POST", CHAT, _own(template, number))
            return link.getresponse().status

    with bench.serve() as (url, _), ThreadPoolExecutor(BODIES) as pool:
        start = time.perf_counter()
        statuses = list(pool.map(send, [url] * BODIES, range(BODIES)))
        seconds, peak = time.perf_counter() - start, peak_megabytes(listener(url))
    served = statuses.count(200)
    holds = served == BODIES and peak < MOST_MEGABYTES
    return {
        "served": served,
        "of": BODIES,
        "seconds": round(seconds),
        "peak_mb": peak,
        "holds": holds,
    }


def hangups(bench: Bench) -> Json:
    """Clients send a large chat and leave, at once or a second later. Small chats of 40 kB follow
    one another from before they come until a second after they have gone."""
    template, figures = _chat(bench, LEFT_BYTES), {}
    smalls = bench.growing("chat", 9000, "small", 10)

    def leave(url: str, request: bytes, patience: float) -> None:
        with closing(Link(url)) as link:
            link.request("POST", CHAT, request)
            time.sleep(patience)
        time.sleep(1)

    with bench.serve() as (url, _), ThreadPoolExecutor(LEAVERS) as pool, closing(Link(url)) as link:
        timed(url, smalls)
        for patience in (0, 1):
            large = [_own(template, patience * LEAVERS + n) for n in range(LEAVERS)]
            leavers, waits = [pool.submit(leave, url, each, patience) for each in large], []
            while not all(leaver.done() for leaver in leavers):
                waits.append(link.milliseconds(smalls[len(waits) % len(smalls)]))
                time.sleep(0.01)
            before = cpu_seconds(listener(url))
            time.sleep(1)
            figures[f"after {patience} s"] = {
                "small_requests": len(waits),
                "median_ms": round(median(waits), 1),
                "worst_ms": round(max(waits), 1),
                "cpu_seconds_once_gone": round(cpu_seconds(listener(url)) - before, 2),
            }
    return figures | {"holds": all(f["worst_ms"] <= MOST_MILLISECONDS for f in figures.values())}


def _chat(bench: Bench, size: int) -> bytes:
    """A request of about this many bytes, with a mark in each message for `_own` to replace."""
    prose = Writer("prose", "flood", bench.count)
    texts = [prose.text(1000) for _ in range(64)]
    messages, total = [], 0
    while total < size or len(messages) % 2 == 0:
        text = f"{_MARK.decode()} {len(messages)} {texts[len(messages) % len(texts)]}"
        messages.append(say("assistant" if len(messages) % 2 else "user", text))
        total += len(text)
    return histories.body(bench.model, messages)


def _own(template: bytes, number: int) -> bytes:
    return template.replace(_MARK, b"%04d" % number)
