"""The ledger: what became of each request, in numbers and codes. It holds no prompt or reply."""

import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence

from msgspec import Struct, json, to_builtins
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json, Reading, Usage
from leadline.conversation.flag_meanings import ROUTINE
from leadline.conversation.warmed import Warmed
from leadline.store.database import Store
from leadline.store.outline import MappedMessage, mapped_messages, unpacked_outline
from leadline.store.profiles import stored_name

KEPT_REQUESTS = 50_000
KEPT_OUTLINE_BYTES = 64 * 2**20
"""An outline grows with its history. Past this much, the oldest entries lose theirs."""
OPENING_DIGITS = 12
"""A conversation's id starts with this many digits for the turns before its first reply."""

_ONCE_LISTED = 32
"""An entry with no `message_count` lists at most this many evicted runs and shrunk messages."""


class Tokens(Struct, frozen=True, kw_only=True):
    """A receipt's figures."""

    window: int
    budget: int
    original: int
    forwarded: int
    head: int = 0
    evicted: int = 0
    recalled: int = 0
    marker: int = 0
    exact: bool = True

    @property
    def kept(self) -> int:
        """What was forwarded in its own place, the head aside."""
        return max(self.forwarded - self.head - self.recalled - self.marker, 0)


class Entry(Struct, frozen=True, kw_only=True):
    id: str
    time: float
    """When the request came, in seconds since 1970."""
    route: str
    model: str
    status: int = 200
    error: str = ""
    """The error's code. A stream that broke off has one, though its status was 200."""
    compacted: bool = False
    tokens: Tokens | None = None
    """None for a request that failed before it was counted."""
    evicted_messages: Sequence[tuple[int, int]] = ()
    shrunk_messages: Sequence[int] = ()
    flags: Sequence[str] = ()
    checks: Sequence[str] = ()
    usage: Usage | None = None
    seconds: float = 0
    fit_seconds: float | None = None
    first_token_seconds: float | None = None
    warmed: Warmed | None = None
    reading: Reading | None = None
    conversation: str = ""
    """The same for all requests of one chat. Empty for a request that isn't a chat."""
    message_count: int = 0
    outline: bytes = b""
    """A packed `Outline`. It is stored apart, and only `Ledger.get` reads it."""

    @property
    def outcome(self) -> str:
        """`whole`, `compacted`, `refused`, `cancelled` or `failed`."""
        if not self.error:
            return "compacted" if self.compacted else "whole"
        if self.status == 499:
            return "cancelled"
        return "refused" if 400 <= self.status < 500 else "failed"

    @property
    def flagged(self) -> bool:
        return not ROUTINE.issuperset(self.flags)

    @property
    def cache_reuse(self) -> float | None:
        """The share of the prompt that the server had cached, where it says."""
        if not self.usage or self.usage.cached_tokens is None or not self.usage.prompt_tokens:
            return None
        return self.usage.cached_tokens / self.usage.prompt_tokens

    @property
    def lists_cut(self) -> bool:
        """Whether more messages may have been evicted or shrunk than are listed."""
        longest = max(len(self.evicted_messages), len(self.shrunk_messages))
        return not self.message_count and longest == _ONCE_LISTED

    def messages(self) -> list[MappedMessage]:
        """Empty with no outline."""
        if not self.outline:
            return []
        outline, sent = unpacked_outline(self.outline), bool(self.tokens and self.tokens.forwarded)
        return [*mapped_messages(outline, self.evicted_messages, self.shrunk_messages, sent=sent)]

    def as_json(self) -> Json:
        """The fields, with the figures that follow from them."""
        fields: Json = to_builtins(self)
        del fields["outline"]
        if self.outline:
            fields["sections"] = to_builtins(unpacked_outline(self.outline).sections)
            fields["messages"] = to_builtins(self.messages())
        if self.tokens:
            fields["tokens"]["kept"] = self.tokens.kept
        derived = ("outcome", "flagged", "cache_reuse", "lists_cut")
        return fields | {name: getattr(self, name) for name in derived}


_encode = json.Encoder().encode
_decode = json.Decoder(Entry).decode


def stored_entry(body: bytes, conversation: str) -> Entry:
    """The column has the last word, as a first request joins its conversation later."""
    return replace(_decode(body), conversation=conversation)


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, entries: Sequence[Entry], keep: int = KEPT_REQUESTS) -> None:
        """Add entries, and forget all but the newest `keep`."""
        with self._store.write() as db:
            written = db.execute("SELECT max(bytes_so_far) FROM outlines").fetchone()[0] or 0
            for entry in entries:
                if len(entry.conversation) > OPENING_DIGITS:
                    _adopt_first_request(db, entry.conversation)
                number = _insert(db, entry)
                if entry.outline:
                    body = zlib.compress(entry.outline, 1)
                    written += len(body)
                    db.execute("INSERT INTO outlines VALUES (?, ?, ?)", (number, written, body))
            db.execute(
                "DELETE FROM requests WHERE number <= (SELECT max(number) FROM requests) - ?",
                (keep,),
            )
            db.execute(
                "DELETE FROM outlines WHERE bytes_so_far < ? - ?", (written, KEPT_OUTLINE_BYTES)
            )

    def newest(self) -> int:
        """The number of the last entry. Entries are numbered as they end."""
        return int(self._store.read("SELECT max(number) FROM requests")[0][0] or 0)

    def latest(
        self, limit: int, *, after: int = 0, model: str | None = None, flagged: bool = False
    ) -> tuple[list[Entry], int]:
        """The last `limit` entries to finish, oldest first, and the `after` that follows them."""
        newest = self.newest()
        rows = self._store.read(
            "SELECT body, conversation FROM requests WHERE number > ?1 AND number <= ?2 "
            f"AND (?3 IS NULL OR model = ?3) {'AND flagged' if flagged else ''} "
            "ORDER BY number DESC LIMIT ?4",
            (after, newest, model and stored_name(model), limit),
        )
        return [stored_entry(*row) for row in reversed(rows)], newest

    def follow(
        self, limit: int, *, model: str | None = None, flagged: bool = False
    ) -> Iterator[list[Entry]]:
        """The latest entries, then each new batch as it is written, without end."""
        entries, after = self.latest(limit, model=model, flagged=flagged)
        yield entries
        while True:
            time.sleep(0.25)
            entries, after = self.latest(KEPT_REQUESTS, after=after, model=model, flagged=flagged)
            yield entries

    def get(self, request_id: str) -> Entry:
        rows = self._store.read(
            "SELECT requests.body, conversation, outlines.body "
            "FROM requests LEFT JOIN outlines USING (number) WHERE id = ?",
            (request_id,),
        )
        if not rows:
            raise BadRequest(
                f"There is no request {request_id} in {self._store.path}. "
                f"The ledger holds the last {KEPT_REQUESTS:,} that have finished."
            )
        body, conversation, outline = rows[-1]
        entry = stored_entry(body, conversation)
        return replace(entry, outline=zlib.decompress(outline)) if outline else entry

    def count(self, model: str | None = None) -> int:
        query = "SELECT count(*) FROM requests WHERE ?1 IS NULL OR model = ?1"
        return int(self._store.read(query, (model and stored_name(model),))[0][0])

    def peak(self, model: str) -> int | None:
        """The largest prompt that clients sent for a model, before any compaction."""
        query = "SELECT max(original_tokens) FROM requests WHERE model = ?"
        tokens: int | None = self._store.read(query, (stored_name(model),))[0][0]
        return tokens


def _insert(db: sqlite3.Connection, entry: Entry) -> int | None:
    return db.execute(
        "INSERT INTO requests "
        "(id, model, original_tokens, body, flagged, time, outcome, codes, conversation) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(entry.id, stored_name(entry.model), entry.tokens and entry.tokens.original),
            *(_encode(replace(entry, outline=b"")), entry.flagged, entry.time, entry.outcome),
            *(f"{entry.error} {_encode(entry.flags).decode()}", entry.conversation),
        ),
    ).lastrowid


def _adopt_first_request(db: sqlite3.Connection, conversation: str) -> None:
    """A chat's first request holds no reply, so it has only the start of the chat's id."""
    db.execute(
        "UPDATE requests SET conversation = ?1 "
        "WHERE number = (SELECT max(number) FROM requests WHERE conversation = ?2) "
        "AND NOT EXISTS (SELECT 1 FROM requests WHERE conversation = ?1)",
        (conversation, conversation[:OPENING_DIGITS]),
    )
