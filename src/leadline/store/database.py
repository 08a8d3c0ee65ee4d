"""Opening, upgrading and writing to the store."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import platformdirs

from leadline.conversation import LeadlineError
from leadline.store.migrations import MIGRATIONS

APPLICATION_ID = int.from_bytes(b"Lead")

_ADVICE = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Try again when that has finished",
    sqlite3.SQLITE_FULL: "can't grow, because its disk is full. Free some space and try again",
    sqlite3.SQLITE_CORRUPT: "is damaged. Move it aside, or set LEADLINE_STORE to another file",
    sqlite3.SQLITE_NOTADB: "is damaged or not a store. Set LEADLINE_STORE to another file",
}


class StoreError(LeadlineError):
    code = "store_error"


def default_path() -> Path:
    named = os.environ.get("LEADLINE_STORE")
    if named:
        return Path(named).expanduser()
    return platformdirs.user_data_path("leadline", appauthor=False) / "leadline.db"


class Store:
    """Safe to share between threads. Every failure is a StoreError that names the file."""

    def __init__(self, path: Path | None = None, wait: float = 10) -> None:
        """Open or create the store. `wait` is how many seconds to wait for another's lock."""
        self.path = path or default_path()
        self._lock = threading.RLock()
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self._db = sqlite3.connect(
                self.path, timeout=wait, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def read(self, query: str, values: Sequence[object] | Mapping[str, object] = ()) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """One transaction: all of it is kept, or none."""
        with self._lock, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def _prepare(self) -> None:
        if self._version() < len(MIGRATIONS):
            with self.write() as db:
                # Asked again under the lock, as another process may have got there first.
                for step in MIGRATIONS[self._version() :]:
                    for statement in step:
                        db.execute(statement)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        try:
            self._db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            # This switch doesn't wait for a lock. The store works without it until next time.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA secure_delete = ON")

    def _version(self) -> int:
        owner, version, tables = self._db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != APPLICATION_ID and (owner or version or tables):
            raise StoreError(
                f"{self.path} is another program's database. Set LEADLINE_STORE to another file."
            )
        if version > len(MIGRATIONS):
            raise StoreError(
                f"The store {self.path} was written by a newer Leadline (format {version}; this "
                f"one reads up to {len(MIGRATIONS)}). "
                "Upgrade, or set LEADLINE_STORE to another file."
            )
        return int(version)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            advice = _ADVICE.get(code, f"can't be used: {error}")
            raise StoreError(f"The store {self.path} {advice}.") from error
