"""The ledger: what became of each request, in numbers and codes. It holds no prompt or reply."""

import time
from collections.abc import Iterator, Sequence

from msgspec import Struct, json, to_builtins

from leadline.conversation import BadRequest, Json, Usage
from leadline.store.database import Store
from leadline.store.profiles import stored_name

KEPT_REQUESTS = 50_000

_ROUTINE = {"system_noise_removed", "system_merged", "late_system_folded", "max_tokens_lowered"}
"""Flags that some clients earn with every request, and that harm no reply."""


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
        return not _ROUTINE.issuperset(self.flags)

    @property
    def cache_reuse(self) -> float | None:
        """The share of the prompt that the server had cached, where it says."""
        if not self.usage or self.usage.cached_tokens is None or not self.usage.prompt_tokens:
            return None
        return self.usage.cached_tokens / self.usage.prompt_tokens

    def as_json(self) -> Json:
        """The fields, with the figures that follow from them."""
        fields: Json = to_builtins(self)
        if self.tokens:
            fields["tokens"]["kept"] = self.tokens.kept
        derived = ("outcome", "flagged", "cache_reuse")
        return fields | {name: getattr(self, name) for name in derived}


_encode = json.Encoder().encode
_decode = json.Decoder(Entry).decode


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, entries: Sequence[Entry], keep: int = KEPT_REQUESTS) -> None:
        """Add entries, and forget all but the newest `keep`."""
        rows = [
            (e.id, stored_name(e.model), e.tokens and e.tokens.original, _encode(e), e.flagged)
            for e in entries
        ]
        with self._store.write() as db:
            db.executemany(
                "INSERT INTO requests (id, model, original_tokens, body, flagged) "
                "VALUES (?, ?, ?, ?, ?)",
                rows,
            )
            db.execute(
                "DELETE FROM requests WHERE number <= (SELECT max(number) FROM requests) - ?",
                (keep,),
            )

    def latest(
        self, limit: int, *, after: int = 0, model: str | None = None, flagged: bool = False
    ) -> tuple[list[Entry], int]:
        """The last `limit` entries to finish, oldest first, and the `after` that follows them."""
        newest = self._store.read("SELECT max(number) FROM requests")[0][0] or 0
        rows = self._store.read(
            "SELECT body FROM requests WHERE number > ?1 AND number <= ?2 "
            f"AND (?3 IS NULL OR model = ?3) {'AND flagged' if flagged else ''} "
            "ORDER BY number DESC LIMIT ?4",
            (after, newest, model and stored_name(model), limit),
        )
        return [_decode(body) for (body,) in reversed(rows)], newest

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
        rows = self._store.read("SELECT body FROM requests WHERE id = ?", (request_id,))
        if not rows:
            raise BadRequest(
                f"There is no request {request_id} in {self._store.path}. "
                f"The ledger holds the last {KEPT_REQUESTS:,} that have finished."
            )
        return _decode(rows[-1][0])

    def count(self, model: str | None = None) -> int:
        query = "SELECT count(*) FROM requests WHERE ?1 IS NULL OR model = ?1"
        return int(self._store.read(query, (model and stored_name(model),))[0][0])

    def peak(self, model: str) -> int | None:
        """The largest prompt that clients sent for a model, before any compaction."""
        query = "SELECT max(original_tokens) FROM requests WHERE model = ?"
        tokens: int | None = self._store.read(query, (stored_name(model),))[0][0]
        return tokens
