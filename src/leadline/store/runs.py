"""Probe runs. Plans, attempts and summaries are JSON, whose types belong to the probe."""

import time
from collections.abc import Iterable, Sequence

from msgspec import Struct

from leadline.conversation import BadRequest
from leadline.store.database import Store

AttemptRow = tuple[bool, int, str, int, bytes]
"""Whether it was guarded, the depth, the case, the sample, and the JSON."""

TrialRow = tuple[int, str, bytes]
"""The size of the quotes (0 for the default), the case, and the JSON."""

_OR_REPLACE = "ON CONFLICT DO UPDATE SET body = excluded.body"
_SAVE = f"INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?) {_OR_REPLACE}"
_SAVE_TRIAL = f"INSERT INTO recall_trials VALUES (?, ?, ?, ?) {_OR_REPLACE}"


class RunRow(Struct, frozen=True):
    id: int
    started: float
    finished: float | None
    model: str
    suite: str
    summary: bytes | None
    """What `probe --json` printed. None until the run has finished."""


class Runs:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[RunRow]:
        """Newest first."""
        return self._select("ORDER BY id DESC")

    def get(self, run: int) -> RunRow:
        rows = self._select("WHERE id = ?", run) if 0 < run < 2**63 else []
        if not rows:
            raise BadRequest(f"There is no run {run} in {self._store.path}. See `leadline runs`.")
        return rows[0]

    def resumable(self, key: str) -> int | None:
        rows = self._select("WHERE resume_key = ? ORDER BY id DESC", key)
        return rows[0].id if rows else None

    def plan(self, run: int) -> bytes:
        return bytes(self._store.read("SELECT plan FROM runs WHERE id = ?", (run,))[0][0])

    def attempts(self, run: int) -> list[bytes]:
        """In the order in which they were begun."""
        rows = self._store.read("SELECT body FROM attempts WHERE run = ? ORDER BY rowid", (run,))
        return [body for (body,) in rows]

    def trials(self, run: int) -> list[bytes]:
        query = "SELECT body FROM recall_trials WHERE run = ? ORDER BY rowid"
        return [body for (body,) in self._store.read(query, (run,))]

    def save_trials(self, run: int, trials: Iterable[TrialRow]) -> None:
        with self._store.write() as db:
            db.executemany(_SAVE_TRIAL, ((run, *trial) for trial in trials))

    def create(self, model: str, suite: str, key: str, plan: bytes) -> int:
        with self._store.write() as db:
            db.execute("UPDATE runs SET resume_key = NULL WHERE resume_key = ?", (key,))
            cursor = db.execute(
                "INSERT INTO runs (started, model, suite, resume_key, plan) VALUES (?, ?, ?, ?, ?)",
                (time.time(), model, suite, key, plan),
            )
            return cursor.lastrowid or 0

    def save(self, run: int, attempts: Iterable[AttemptRow]) -> None:
        with self._store.write() as db:
            db.executemany(_SAVE, ((run, *attempt) for attempt in attempts))

    def revise(
        self,
        run: int,
        plan: bytes,
        attempts: Iterable[AttemptRow],
        trials: Iterable[TrialRow],
        summary: bytes | None,
    ) -> None:
        """Replace a run's grading. It can't be resumed afterwards under another plan."""
        with self._store.write() as db:
            db.executemany(_SAVE, ((run, *attempt) for attempt in attempts))
            db.executemany(_SAVE_TRIAL, ((run, *trial) for trial in trials))
            db.execute(
                "UPDATE runs SET resume_key = iif(plan = :plan, resume_key, NULL), "
                "plan = :plan, summary = :summary WHERE id = :run",
                {"plan": plan, "summary": summary, "run": run},
            )

    def finish(self, run: int, summary: bytes) -> None:
        with self._store.write() as db:
            db.execute(
                "UPDATE runs SET summary = ?, finished = coalesce(finished, ?) WHERE id = ?",
                (summary, time.time(), run),
            )

    def retire(self, runs: Sequence[int]) -> None:
        """The command that made these runs is done, so giving it again starts new ones."""
        with self._store.write() as db:
            db.executemany("UPDATE runs SET resume_key = NULL WHERE id = ?", zip(runs))

    def delete(self, runs: Sequence[int]) -> None:
        """All of them, or none if one doesn't exist."""
        with self._store.write() as db:
            db.executemany("DELETE FROM runs WHERE id = ?", [(self.get(run).id,) for run in runs])

    def _select(self, clause: str, *values: object) -> list[RunRow]:
        query = f"SELECT {', '.join(RunRow.__struct_fields__)} FROM runs {clause}"
        return [RunRow(*row) for row in self._store.read(query, values)]
