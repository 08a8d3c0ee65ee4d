"""The CPU time and disk space that recording a request costs."""

import asyncio
import os
import random
import tempfile
import time
from secrets import token_hex

from leadline.conversation import Receipt, Usage
from leadline.guard import Router
from leadline.proxy import ProxySettings
from leadline.proxy.access import Access
from leadline.proxy.live import Monitor
from leadline.proxy.record import Record
from leadline.store import default_path

BATCHES, BATCH = 60, 1000


def record() -> Record:
    sizes = {"original_tokens": 90_000, "forwarded_tokens": 20_000, "evicted_tokens": 70_000}
    return Record(
        id=token_hex(8),
        started=time.time(),
        route="/api/chat",
        model="qwen3.5:9b",
        receipt=Receipt(compacted=True, window=32768, budget=28672, exact=True, **sizes),
        usage=Usage(20_000, 100, 19_000, 0.01, 0.2, 1.3),
        fit_seconds=random.random(),
        first_piece_seconds=random.random(),
        seconds=random.random(),
    )


async def main() -> None:
    settings = ProxySettings()
    monitor = Monitor(Router([], settings), Access(settings), None)
    before = after = writing = 0.0
    for _ in range(BATCHES):
        records = [record() for _ in range(BATCH)]
        start = time.process_time()
        async with monitor.writer.running():
            for each in records:
                monitor.observe(each)
            observed = time.process_time()
            await asyncio.sleep(0)
            accounted = time.process_time()
        before += observed - start
        after += accounted - observed
        writing += time.process_time() - accounted
    for name, seconds in ("before the reply", before), ("after it", after), ("writing", writing):
        print(f"{name}: {seconds / BATCHES / BATCH * 1e6:.1f} µs")
    print(f"a full ledger: {default_path().stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LEADLINE_STORE"] = f"{folder}/leadline.db"
        asyncio.run(main())
