"""Finding requests in the ledger, grouped by conversation."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from leadline.store.database import Store
from leadline.store.ledger import Entry, stored_entry
from leadline.store.profiles import stored_name

ANY_FLAG = "any"

_TESTS = {
    "text": "(instr(id, :text) = 1 OR instr(model, :text) OR instr(codes, :text) "
    "OR :text IN (outcome, conversation, substr(conversation, -8)))",
    "outcome": "outcome = :outcome",
    "flag": f"""((:flag = '{ANY_FLAG}' AND flagged) OR instr(codes, '"' || :flag || '"'))""",
    "since": "time >= :since",
    "until": "time < :until",
    "conversation": "conversation = :conversation",
}


class Search(Struct, frozen=True, kw_only=True):
    """A request must pass every test that isn't None."""

    text: str | None = None
    """The start of an id, a part of a model's name or of a code, an outcome, or a conversation's
    id, whole or as the page shortens it."""
    outcome: str | None = None
    flag: str | None = None
    since: float | None = None
    until: float | None = None
    conversation: str | None = None


class Group(Struct, frozen=True):
    """One conversation's matches."""

    conversation: str
    matches: int
    newest: int
    """The number of the last one."""


class Finder:
    """Both lists go from the newest, and `before` is the number at which a page ended."""

    def __init__(self, store: Store, search: Search) -> None:
        self._store, self._search = store, search
        self._values = asdict(
            replace(search, text=search.text and stored_name(search.text.strip()))
        )
        tests = [test for name, test in _TESTS.items() if self._values[name] is not None]
        self._where = " AND ".join(tests) or "1"

    def groups(self, limit: int, before: int) -> tuple[list[Group], int]:
        """A page of conversations, and how many requests match on all pages."""
        # Reading the table in its own order is far quicker than following the index through it.
        table = "requests" if self._where == "1" else "requests NOT INDEXED"
        rows = self._store.read(
            "SELECT * FROM (SELECT conversation, count(*), max(number) AS newest, "
            f"sum(count(*)) OVER () FROM {table} WHERE {self._where} GROUP BY conversation) "
            "WHERE newest < :before ORDER BY newest DESC LIMIT :limit",
            self._values | {"before": before, "limit": limit},
        )
        return [Group(*row[:3]) for row in rows], rows[0][3] if rows else 0

    def within(self, conversation: str) -> "Finder":
        return Finder(self._store, replace(self._search, conversation=conversation))

    def entries(self, limit: int, before: int) -> dict[int, Entry]:
        """A page of requests, by number."""
        rows = self._store.read(
            f"SELECT number, body, conversation FROM requests WHERE {self._where} "
            "AND number < :before ORDER BY number DESC LIMIT :limit",
            self._values | {"before": before, "limit": limit},
        )
        return {number: stored_entry(*row) for number, *row in rows}

    def count(self) -> int:
        query = f"SELECT count(*) FROM requests WHERE {self._where}"
        return int(self._store.read(query, self._values)[0][0])
