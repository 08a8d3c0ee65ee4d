"""What the live page shows of requests and probe runs, as JSON. All of it reads the store."""

import time
from typing import Annotated

from msgspec import Meta, Struct, json, to_builtins
from msgspec.structs import replace

from leadline.conversation import Json
from leadline.proxy.record import Record
from leadline.report.requests import reading_note, warming_note
from leadline.store import Store
from leadline.store.ledger import Entry, Ledger
from leadline.store.ledger_search import Finder, Search
from leadline.store.runs import RunRow, Runs

PAGE_REQUESTS = 50
PAGE_CONVERSATIONS = 15
GROUP_REQUESTS = 3
"""A list of conversations shows this many of each one's requests."""
CHART_REQUESTS = 200
SHOWN_RUNS = 50

_LAST_NUMBER = 2**62


class View(Search, frozen=True, kw_only=True):
    """The page's query string."""

    before: Annotated[int, Meta(ge=0, le=_LAST_NUMBER)] = _LAST_NUMBER
    seen: int | None = None
    """The newest request that the page knows of. If there is none since, no search is made."""


class _Summary(Struct):
    verdict: str = "unfinished"
    safe_tokens: int | None = None


def stored_activity(store: Store, view: View) -> Json:
    newest = Ledger(store).newest()
    state: Json = {"newest": newest, "runs": list(map(_run, Runs(store).all()[:SHOWN_RUNS]))}
    if view.seen != newest:
        list_them = _conversations if view.conversation is None else _one_conversation
        state["found"] = list_them(Finder(store, view), view)
    return state


def _conversations(finder: Finder, view: View) -> Json:
    groups, total = finder.groups(PAGE_CONVERSATIONS + 1, view.before)
    shown = [
        _group(
            group.conversation,
            group.matches,
            [*finder.within(group.conversation).entries(GROUP_REQUESTS, group.newest + 1).values()],
        )
        for group in groups[:PAGE_CONVERSATIONS]
    ]
    older = groups[PAGE_CONVERSATIONS - 1].newest if groups[PAGE_CONVERSATIONS:] else None
    return {"groups": shown, "total": total, "older": older}


def _one_conversation(finder: Finder, view: View) -> Json:
    entries, total = finder.entries(PAGE_REQUESTS + 1, view.before), finder.count()
    older = list(entries)[PAGE_REQUESTS - 1] if len(entries) > PAGE_REQUESTS else None
    group = _group(view.conversation or "", total, list(entries.values())[:PAGE_REQUESTS])
    return {"groups": [group] if entries else [], "total": total, "older": older}


def _group(conversation: str, matches: int, entries: list[Entry]) -> Json:
    return {"id": conversation, "matches": matches, "requests": list(map(listed, entries))}


def listed(entry: Entry) -> Json:
    """For a row that is closed. Its messages are fetched when it is opened."""
    return replace(entry, outline=b"", evicted_messages=(), shrunk_messages=()).as_json()


def detailed(entry: Entry) -> Json:
    notes = {"reading": reading_note(entry.reading), "warming": warming_note(entry.warmed)}
    return entry.as_json() | {"notes": notes}


def course(store: Store, conversation: str) -> Json:
    """The sizes of a conversation's last requests, from the oldest."""
    finder = Finder(store, Search(conversation=conversation))
    points, evicted = [], None
    for entry in reversed(finder.entries(CHART_REQUESTS, _LAST_NUMBER).values()):
        if (tokens := entry.tokens) and tokens.forwarded:
            # Between compactions the same messages stay evicted, and the prompt only grows.
            moved = entry.compacted and not entry.reading and entry.evicted_messages != evicted
            evicted = entry.evicted_messages if entry.compacted else None
            points.append({"sent": tokens.original, "got": tokens.forwarded, "compaction": moved})
    return {"requests": finder.count(), "points": points}


def running(record: Record) -> Json:
    stage = "preparing" if record.fit_seconds is None else "waiting for the server"
    return {
        "id": record.id,
        "model": record.model,
        "stage": stage if record.first_piece_seconds is None else "replying",
        "seconds": time.time() - record.started,
        "tokens": record.receipt and record.receipt.original_tokens,
    }


def _run(row: RunRow) -> Json:
    summary = json.decode(row.summary or b"{}", type=_Summary)
    about = {"id": row.id, "time": row.started, "model": row.model, "suite": row.suite}
    return about | dict(to_builtins(summary))
