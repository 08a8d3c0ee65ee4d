"""What the live page shows, as the JSON that it polls for."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, json, to_builtins

from leadline.backends import Listing
from leadline.backends.base import FRESH_SECONDS
from leadline.conversation import Json
from leadline.guard import Guard
from leadline.store import Store, StoreError
from leadline.store.ledger import Entry, Ledger
from leadline.store.profiles import Profile, Profiles, stored_name
from leadline.store.runs import RunRow, Runs

SHOWN_REQUESTS = 50
SHOWN_FLAGGED = 20
SHOWN_RUNS = 50


class Stored(Struct):
    entries: list[Entry] = []
    flagged: list[Entry] = []
    runs: list[RunRow] = []
    profiles: list[Profile] = []
    trouble: str = ""


class Seen(Struct, frozen=True):
    """What held for a model's last request."""

    time: float
    window: int
    safe_depth: int | None


class _Summary(Struct):
    verdict: str = "unfinished"
    safe_tokens: int | None = None


def read_store(path: Path) -> Stored:
    if not path.exists():
        return Stored()
    try:
        with Store(path, wait=0.2) as store:
            return Stored(
                Ledger(store).latest(SHOWN_REQUESTS)[0],
                Ledger(store).latest(SHOWN_FLAGGED, flagged=True)[0],
                Runs(store).all()[:SHOWN_RUNS],
                Profiles(store).all(),
            )
    except StoreError as error:
        return Stored(trouble=str(error))


def activity(stored: Stored, unsaved: Sequence[Entry], trouble: str) -> Json:
    flagged = [*stored.flagged, *(entry for entry in unsaved if entry.flagged)]
    return {
        "trouble": stored.trouble or trouble,
        "requests": _newest([*stored.entries, *unsaved], SHOWN_REQUESTS),
        "flagged": _newest(flagged, SHOWN_FLAGGED),
        "runs": [_run(row) for row in stored.runs],
    }


def model(guard: Guard, listing: Listing, profiles: Sequence[Profile], seen: Seen | None) -> Json:
    """A profile holds only for the weights that it measured, which only a request confirms."""
    named = [profile for profile in profiles if profile.model == stored_name(listing.name)]
    depth = guard.settings.for_model(listing.name).safe_depth
    held = None
    if named and not depth:
        tried = seen and seen.time > named[-1].applied + FRESH_SECONDS
        depth = seen.safe_depth if seen and tried else named[-1].limit
        held = None if named[-1].caps else named[-1].safe_tokens
    return {
        "name": listing.name,
        "server": guard.backend.kind,
        "loaded": listing.loaded,
        "window": seen.window if seen and guard.backend.sets_window else guard.window(listing),
        "trained_window": listing.trained_window,
        "safe_depth": depth,
        "held_to": held,
    }


def _newest(entries: Sequence[Entry], limit: int) -> list[Json]:
    """An entry that was being written may be both stored and unsaved."""
    unique = list({entry.id: entry for entry in entries}.values())
    return [entry.as_json() for entry in reversed(unique[-limit:])]


def _run(row: RunRow) -> Json:
    summary = json.decode(row.summary or b"{}", type=_Summary)
    about = {"id": row.id, "time": row.started, "model": row.model, "suite": row.suite}
    return about | dict(to_builtins(summary))
