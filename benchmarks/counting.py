"""Time and memory of counting with one vocabulary: python -m benchmarks.counting FILE.gguf"""

import base64
import json
import random
import sys
import sysconfig
import time
from pathlib import Path

import psutil

import leadline.proxy  # noqa: F401  So that the memory is that of a proxy.
from leadline.tokens import calibration
from leadline.tokens.gguf import read_metadata


def timed(work):
    start = time.process_time()
    return work(), round((time.process_time() - start) * 1000)


def megabytes():
    return psutil.Process().memory_info().rss // 10**6


def main(path):
    vocabulary, build = timed(lambda: calibration.nearest(read_metadata(path), {"a": 1}))
    figures = {"build_ms": build, "at_rest_mb": megabytes()}
    modules = sorted(Path(sysconfig.get_path("stdlib"), "asyncio").glob("*.py"))
    code = "".join(module.read_text("utf-8") for module in modules)
    tokens, spent = timed(lambda: vocabulary.count(code))
    figures["ms_per_100k_tokens"] = round(spent * 100_000 / tokens)
    rng = random.Random(0)
    for size in (1, 4):
        text = base64.b64encode(rng.randbytes(size * 750_000)).decode()
        figures[f"base64_{size}mb_ms"] = timed(lambda text=text: vocabulary.count(text))[1]
    print(json.dumps(figures | {"afterwards_mb": megabytes()}))


if __name__ == "__main__":
    main(sys.argv[1])
