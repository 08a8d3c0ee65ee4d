"""What the first request after a start waits for: python -m benchmarks.first_request

Each figure is the first small request's time less the median of the next five, in ms. A real
server with a toy model renders and counts, and replies come at once from a stand-in.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.instant import run_instant
from benchmarks.rig import LEADLINE, run_proxy
from benchmarks.speed import WINDOW, Bench, run_bench
from benchmarks.timing import listener, megabytes, timed
from leadline.engine.smollm import TEMPLATES
from tests.support.servers import run_server
from tests.support.toy import toy_gguf

PAUSE_SECONDS = 3
"""About as long as it takes to turn from the terminal to a chat window."""
COLUMNS = ("Never seen", "Seen, at once", f"Seen, after {PAUSE_SECONDS} s", "At rest, MB")


@contextmanager
def started(upstream, cache):
    with run_proxy(f"env LEADLINE_CACHE={cache} {LEADLINE}", upstream, WINDOW) as url:
        yield url


def figures(bench):
    row = []
    with run_instant(bench.url) as upstream, tempfile.TemporaryDirectory() as cache:
        for pause in (0, 0, PAUSE_SECONDS):
            bodies = bench.small("first", 6)
            with started(upstream, cache) as url:
                time.sleep(pause)
                first, *later = timed(url, bodies)
                memory = megabytes(listener(url))
            row.append(round(first - median(later)))
    return [*row, round(memory)]


def main(families):
    data = Path(os.environ["LEADLINE_TEST_DATA"])
    print("Server", *COLUMNS, sep="\t")
    for family in families:
        if family != "ollama":
            with run_bench(data, family) as bench:
                print(f"llama-server, {family}", *figures(bench), sep="\t")
            continue
        toy, template = toy_gguf(data, "llama-bpe"), TEMPLATES["ollama"]
        with run_server("ollama", toy, window=WINDOW, template=template) as engine:
            bench = Bench(engine.url, engine.model, lambda text: len(text) // 4)
            print("Ollama, llama", *figures(bench), sep="\t")


if __name__ == "__main__":
    main(sys.argv[1:] or ["llama", "qwen", "gemma", "ollama"])
