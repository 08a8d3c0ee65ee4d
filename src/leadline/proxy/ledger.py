"""Gets finished requests into the store's ledger without ever holding a request up."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from xxhash import xxh3_64

from leadline.conversation import Request
from leadline.proxy.record import Record
from leadline.store import Store, StoreError
from leadline.store.ledger import OPENING_DIGITS, Entry, Ledger, Tokens
from leadline.store.outline import packed_outline

log = logging.getLogger("leadline")

BATCH_SECONDS = 0.25
WAITING_ENTRIES = 5000
"""How many entries are held in memory while the store can't be written."""
_RETRY_BATCHES = 8
_REPLY_DIGITS = 8


def entry_of(record: Record) -> Entry:
    """Flags and checks may quote a reply, so only their codes are taken."""
    receipt, request = record.receipt, record.request
    sections = receipt.sections if receipt else ()
    return Entry(
        id=record.id,
        time=record.started,
        route=record.route,
        model=record.model,
        status=record.status,
        error=record.error,
        compacted=bool(receipt and receipt.compacted),
        tokens=_tokens(record),
        evicted_messages=receipt.evicted_messages if receipt else (),
        shrunk_messages=receipt.shrunk_messages if receipt else (),
        flags=[flag.code for flag in receipt.flags] if receipt else (),
        checks=[check.verdict for check in receipt.checks] if receipt else (),
        usage=record.usage,
        seconds=record.seconds,
        fit_seconds=record.fit_seconds,
        first_token_seconds=record.first_piece_seconds,
        warmed=record.warmed,
        reading=receipt.reading if receipt else None,
        conversation=_conversation(request) if request else "",
        message_count=len(request.messages) if request else 0,
        outline=packed_outline(request, record.sizes, sections) if request else b"",
    )


def _conversation(request: Request) -> str:
    """A hash of the opening turns, and then of the first reply, which parts chats that begin alike.

    System text is left out, as clients put the time in it.
    """
    if request.kind != "chat" or not request.messages:
        return ""
    opening = xxh3_64()
    for message in request.messages:
        if message.role == "assistant":
            calls = "".join(call.name + call.arguments for call in message.calls)
            reply = xxh3_64((message.text + calls).encode(errors="replace"))
            return opening.hexdigest()[:OPENING_DIGITS] + reply.hexdigest()[:_REPLY_DIGITS]
        if message.role != "system":
            opening.update(message.text.encode(errors="replace"))
    return opening.hexdigest()[:OPENING_DIGITS]


def _tokens(record: Record) -> Tokens | None:
    if receipt := record.receipt:
        return Tokens(
            window=receipt.window,
            budget=receipt.budget,
            original=receipt.original_tokens,
            forwarded=receipt.forwarded_tokens,
            head=receipt.head_tokens,
            evicted=receipt.evicted_tokens,
            recalled=receipt.recalled_tokens,
            marker=receipt.marker_tokens,
            exact=receipt.exact,
        )
    if refusal := record.too_long:
        original = refusal.sizes.total
        return Tokens(window=refusal.window, budget=refusal.limit, original=original, forwarded=0)
    return None


class LedgerWriter:
    """Writes in batches, on a thread. The store is opened for each batch, so one that was locked,
    full or damaged is used again as soon as it has been put right."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.trouble = ""
        """Why the last write failed. Empty if it didn't."""
        self.dropped = 0
        self._waiting: deque[Entry] = deque()
        self._writing: list[Entry] = []
        self._work, self._stop = asyncio.Event(), asyncio.Event()

    def add(self, entry: Entry) -> None:
        if len(self._waiting) >= WAITING_ENTRIES:
            self._waiting.popleft()
            self.dropped += 1
        self._waiting.append(entry)
        self._work.set()

    def unsaved(self) -> list[Entry]:
        return [*self._writing, *self._waiting]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """What is still waiting when the block ends gets one last try."""
        self._stop.clear()
        writer = asyncio.create_task(self._keep_writing())
        try:
            yield
        finally:
            self._stop.set()
            self._work.set()
            await writer
            await self._flush()

    async def _keep_writing(self) -> None:
        while not self._stop.is_set():
            await self._work.wait()
            pause = BATCH_SECONDS * (_RETRY_BATCHES if self.trouble else 1)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop.wait(), pause)
                return
            self._work.clear()
            await self._flush()

    async def _flush(self) -> None:
        batch = self._writing = list(self._waiting)
        self._waiting.clear()
        if not batch:
            return
        try:
            await asyncio.to_thread(self._write, batch)
            self.trouble = ""
        except StoreError as error:
            if not self.trouble:
                log.warning(f"{error} Requests go on, and the ledger will keep trying.")
            self.trouble = str(error)
            unsaved, self._waiting = self.unsaved(), deque()
            for entry in unsaved:
                self.add(entry)
        finally:
            self._writing = []

    def _write(self, batch: list[Entry]) -> None:
        with Store(self.path, wait=1) as store:
            Ledger(store).add(batch)
