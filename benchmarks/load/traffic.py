"""Many requests at once, one huge one, and the memory that none or a great many leave."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from random import Random
from statistics import median

from msgspec import json

from benchmarks import histories
from benchmarks.instant import words
from benchmarks.speed import Bench
from benchmarks.standin import Json
from benchmarks.texts import KINDS, Writer, say
from benchmarks.timing import Link, listener, megabytes, timed

STREAMS, PIECES = 256, 100
CONVERSATIONS = 50_000


def streams(bench: Bench) -> Json:
    """All are open at one time, and each must get its own pieces, in order, and an ending."""
    chats = list(islice(histories.small("streams", bench.count), STREAMS))
    for place in range(0, STREAMS, 16):
        chats[place] = next(histories.growing("agent", 40_000, place, bench.count))

    def is_whole(url: str, seed: int) -> bool:
        asked = {"seed": seed, "stream": True, "max_tokens": PIECES}
        with closing(Link(url)) as link:
            response = link.post(histories.body(bench.model, chats[seed], **asked))
            *events, last = [line[6:].strip() for line in response if line.startswith(b"data: ")]
        choices = [json.decode(event)["choices"][0] for event in events]
        texts = [choice["delta"]["content"] for choice in choices]
        ended = choices[-1]["finish_reason"] == "stop" and last == b"[DONE]"
        return ended and texts == [*words(seed, PIECES), ""]

    with bench.serve(pause=0.02, together=STREAMS) as (url, _), ThreadPoolExecutor(STREAMS) as pool:
        whole = sum(pool.map(is_whole, [url] * STREAMS, range(STREAMS)))
    return {"whole": whole, "of": STREAMS, "holds": whole == STREAMS}


def giant(bench: Bench) -> Json:
    """Small requests follow one another while an unseen 1,000,000-token one is served."""
    paste = Writer("prose", "paste", bench.count).text(1_000_000)
    giants = {shape: bench.growing(shape, 1_000_000, shape)[0] for shape in ("chat", "agent")}
    giants["paste"] = histories.body(bench.model, [say("user", f"{paste}\nWhat is a frame?")])
    smalls, figures = bench.small("giant", 2000), {}
    with bench.serve() as (url, _), ThreadPoolExecutor(1) as pool, closing(Link(url)) as link:
        usual = median(timed(url, smalls[:200]))
        for shape, request in giants.items():
            served, waits = pool.submit(timed, url, [request]), []
            while not served.done():
                waits.append(link.milliseconds(smalls[len(waits) % len(smalls)]) - usual)
            figures[shape] = {
                "ms": round(served.result()[0]),
                "small_requests": len(waits),
                "median_delay_ms": round(median(waits), 1),
                "worst_delay_ms": round(max(waits), 1),
            }
    return figures | {"holds": all(f["worst_delay_ms"] <= 50 for f in figures.values())}


def rest(bench: Bench) -> Json:
    """Memory with one model learned, and again once a long history has been compacted."""
    with bench.serve() as (url, _):
        before = round(megabytes(listener(url)))
        timed(url, bench.growing("chat", 100_000, "rest"))
        after = round(megabytes(listener(url)))
    return {"mb": before, "mb_after_compacting": after, "holds": after <= 150}


def memory(bench: Bench) -> Json:
    """It levels off if the last fifth of the run peaks within 5% of the run before it."""
    sizes, sent = [], 0
    with bench.serve() as (url, _), closing(Link(url)) as link:
        process = listener(url)
        for number, request in enumerate(islice(_conversations(bench), CONVERSATIONS), 1):
            link.post(request).read()
            sent += len(request)
            if number % 100 == 0:
                sizes.append(megabytes(process))
    fifth = len(sizes) // 5
    peaks = [round(max(sizes[at : at + fifth])) for at in range(0, len(sizes), fifth)]
    holds = max(peaks) < 500 and peaks[-1] <= 1.05 * max(peaks[:-1])
    return {"sent_mb": round(sent / 1e6), "peak_mb_in_each_fifth": peaks, "holds": holds}


def _conversations(bench: Bench) -> Iterator[bytes]:
    """Short chats in six kinds of text, of which one in a hundred is too long for the window.
    Each has a tool, and no two messages are the same."""
    random = Random(0)
    writers = [Writer(kind, "memory", bench.count) for kind in KINDS]
    for number in range(CONVERSATIONS):
        writer, turns = random.choice(writers), 80 if number % 100 == 0 else 2
        messages = [say("system", f"Assistant {number}."), say("user", f"Task {number}.")]
        for turn in range(turns):
            messages += writer.step(f"{number} {turn} {writer.text(600 if turns > 2 else 100)}")
        messages += [say("assistant", f"Done {number}."), say("user", f"Is {number} in a note?")]
        yield histories.body(bench.model, messages)
