"""What recording a request costs, and how long a search of a full ledger takes."""

import asyncio
import os
import random
import tempfile
import time
from secrets import token_hex

from leadline.conversation import Message, Receipt, Request, Section, Usage
from leadline.guard import Router
from leadline.proxy import ProxySettings
from leadline.proxy.access import Access
from leadline.proxy.live import Monitor
from leadline.proxy.live.activity import View, stored_activity
from leadline.proxy.record import Record
from leadline.store import Store, default_path
from leadline.store.ledger import KEPT_REQUESTS
from tests.support.browser import open_page
from tests.support.proxy import proxy_for
from tests.support.simulated import simulate

BATCH = 1000
SEARCHES = {
    "no filter": View(),
    "an id that isn't there": View(text="0123456789abcdef"),
    "a model that all requests have": View(text="qwen"),
    "an outcome": View(outcome="compacted"),
    "a flag": View(flag="server_cut"),
    "a time": View(since=0, until=1),
}


def conversation(messages: int) -> list[Record]:
    """Twenty requests of one chat."""
    turns = [Message("user", token_hex(200)), Message("assistant", "Yes.")] * (messages // 2)
    request = Request(model="qwen3.5:9b", messages=turns)
    sizes = [random.randrange(5, 2000) for _ in turns]
    quotes = Section("quotes", "It matches the newest question well.", 200, [(3, 3), (7, 8)])
    tokens = {"original_tokens": 90_000, "forwarded_tokens": 20_000, "evicted_tokens": 70_000}
    receipt = Receipt(compacted=True, window=32768, budget=28672, exact=True, **tokens)
    receipt.evicted_messages, receipt.sections = [(1, messages // 2)], [quotes]
    return [
        Record(
            id=token_hex(8),
            started=time.time(),
            route="/api/chat",
            model=request.model,
            receipt=receipt,
            request=request,
            sizes=sizes,
            usage=Usage(20_000, 100, 19_000, 0.01, 0.2, 1.3),
            fit_seconds=random.random(),
            first_piece_seconds=random.random(),
            seconds=random.random(),
        )
        for _ in range(20)
    ]


async def record(requests: int, messages: int) -> None:
    settings = ProxySettings()
    monitor = Monitor(Router([], settings), Access(settings), None)
    before = after = writing = 0.0
    for _ in range(requests // BATCH):
        records = [each for _ in range(BATCH // 20) for each in conversation(messages)]
        start = time.process_time()
        async with monitor.writer.running():
            for each in records:
                monitor.begin(each)
                monitor.observe(each)
            observed = time.process_time()
            await asyncio.sleep(0)
            accounted = time.process_time()
        before += observed - start
        after += accounted - observed
        writing += time.process_time() - accounted
    for name, seconds in ("before the reply", before), ("after it", after), ("writing", writing):
        print(f"{messages:,} messages, {name}: {seconds / requests * 1e6:.1f} µs")
    print(f"the store: {default_path().stat().st_size / 1e6:.0f} MB")


def search() -> None:
    for name, view in SEARCHES.items():
        start, elapsed = time.process_time(), time.perf_counter()
        with Store() as store:
            stored_activity(store, view)
        cpu, elapsed = time.process_time() - start, time.perf_counter() - elapsed
        print(f"searching by {name}: {cpu * 1000:.0f} ms of CPU, {elapsed * 1000:.0f} ms elapsed")


def search_in_a_browser() -> None:
    """From the last key until the result is on the page, the pause after typing included."""
    with (
        simulate(None) as server,
        proxy_for(server.url) as url,
        open_page(f"{url}/leadline/") as page,
    ):
        page.get_by_text("50,000 requests").wait_for()
        for text, result in ("0123456789abcdef", "No request matches"), ("qwen", "requests found"):
            start = time.perf_counter()
            page.fill("[name=text]", text)
            page.wait_for_function("text => total.innerText.includes(text)", arg=result)
            print(f"searching for {text} in Chromium: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LEADLINE_STORE"] = f"{folder}/leadline.db"
        asyncio.run(record(KEPT_REQUESTS, 40))
        search()
        search_in_a_browser()
        asyncio.run(record(8 * BATCH, 5000))
