"""Makes a real world's folder and database, and tells how they differ from its goal."""

import re
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from msgspec import convert
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json
from leadline.judge.expect import phrases
from leadline.judge.verdict import quote
from leadline.probe.cases import FileGoal, QueryGoal, World
from leadline.probe.files import MAX_BYTES
from leadline.probe.records import Step

DATABASE = "world.db"
"""The database's name in the folder."""
_MILLIONS_OF_SQL_STEPS = 200
"""A connection is stopped after this much work, which takes a few seconds."""


def is_query(goal: Json) -> bool:
    return "rows" in goal


def confined(path: str | Path) -> sqlite3.Connection:
    """A connection on which a suite's SQL can open no other file, and can't run for ever."""
    db, millions = sqlite3.connect(path), count()
    db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    db.set_progress_handler(lambda: next(millions) > _MILLIONS_OF_SQL_STEPS, 10**6)
    return db


class Place:
    """One attempt's copy of a world."""

    def __init__(self, world: World, folder: Path) -> None:
        self.world, self.folder = world, folder
        for name, text in (world.files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
        self._tables: dict[str, Counter[Sequence[object]]] = {}
        if world.database is not None:
            with closing(confined(folder / DATABASE)) as db:
                db.executescript(world.database)
                self._tables = self._other_tables(db)

    def filled(self, command: Sequence[str], more: Mapping[str, str] | None = None) -> list[str]:
        """The command with its placeholders replaced. Other braces stay."""
        values = self.paths | dict(more or {})
        return [re.sub(r"\{(\w+)\}", lambda m: values.get(m[1], m[0]), part) for part in command]

    @property
    def paths(self) -> dict[str, str]:
        return {"folder": str(self.folder), "database": str(self.folder / DATABASE)}

    def inspected(self, step: Step) -> Step:
        """The step, with how the world now differs from its goal."""
        goals = self.world.goal
        unmet = [self._fault(key, goal) for key, goal in goals.items()]
        damage = [
            f"{name} was changed or removed"
            for name, text in (self.world.files or {}).items()
            if name not in goals and self._text(name) != text.replace("\r\n", "\n")
        ]
        damage += [
            f"the table {name} was changed"
            for name, rows in self._tables.items()
            if isinstance(now := self._rows(_all_of(name)), str) or Counter(now) != rows
        ]
        return replace(step, unmet=tuple(filter(None, unmet)), damage=tuple(damage))

    def _other_tables(self, db: sqlite3.Connection) -> dict[str, Counter[Sequence[object]]]:
        """The rows of each table that no goal reads. Raises BadRequest for a broken query."""
        read: set[str | None] = set()

        def note(action: int, table: str | None, *_: object) -> int:
            read.add(table if action == sqlite3.SQLITE_READ else None)
            return sqlite3.SQLITE_OK

        db.set_authorizer(note)
        for query in (key for key, goal in self.world.goal.items() if is_query(goal)):
            try:
                db.execute(f"EXPLAIN {query}")
            except sqlite3.Error as error:
                if "no such" not in str(error):  # The task may be to add a table or a column.
                    raise BadRequest(f"The goal {query!r} is not a query: {error}.") from None
                read.update(re.findall(r"\w+", query))
        db.set_authorizer(None)
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        names = [name for (name,) in db.execute(listing) if name not in read]
        return {name: Counter(db.execute(_all_of(name))) for name in names}

    def _fault(self, key: str, spelling: Json) -> str:
        if is_query(spelling):
            rows, wanted = self._rows(key), convert(spelling, QueryGoal).rows
            found = rows if isinstance(rows, str) else [list(row) for row in rows]
            return "" if found == wanted else f"{key} gives {str(found)[:200]}, not {wanted}"
        goal, text = convert(spelling, FileGoal), self._text(key)
        exists = (self.folder / key).exists() or (self.folder / key).is_symlink()
        if goal.absent or not exists:
            return (
                ""
                if goal.absent != exists
                else f"{key} {'still exists' if exists else 'is missing'}"
            )
        if goal.equals is not None and text.strip() != str(goal.equals).strip():
            return f"{key} holds {quote(text)}, not {quote(goal.equals)}"
        faults = [f"{key} lacks {quote(p)}" for p in phrases(goal.contains) if p not in text]
        faults += [f"{key} holds {quote(p)}" for p in phrases(goal.excludes) if p in text]
        return faults[0] if faults else ""

    def _text(self, name: str) -> str:
        """A NUL for anything but a readable file inside the folder."""
        path = self.folder / name
        try:
            if path.is_file() and path.resolve().is_relative_to(self.folder):
                with path.open(encoding="utf-8", errors="replace") as file:
                    return file.read(MAX_BYTES)
        except OSError:
            pass
        return "\0"

    def _rows(self, query: str) -> list[Sequence[object]] | str:
        """The rows, or else the error."""
        try:
            with closing(confined(self.folder / DATABASE)) as db:
                db.execute("PRAGMA query_only = ON")
                return db.execute(query).fetchall()
        except sqlite3.Error as error:
            return f"an error ({error})"


@contextmanager
def fresh_place(world: World) -> Iterator[Place]:
    """The folder stands alone in a private one, and both are deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="leadline-", ignore_cleanup_errors=True) as parent:
        folder = Path(parent).resolve() / "world"
        folder.mkdir()
        try:
            place = Place(world, folder)
        except OSError as error:
            raise BadRequest(f"A world's files can't be written: {error}") from None
        yield place


def _all_of(table: str) -> str:
    return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))
