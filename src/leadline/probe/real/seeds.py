"""Reads and checks the parts of a suite file that describe a real world."""

import sqlite3
from contextlib import closing
from pathlib import Path, PurePosixPath

from msgspec import ValidationError, convert

from leadline.conversation import Json
from leadline.probe.cases import FileGoal, QueryGoal, World
from leadline.probe.files import MAX_BYTES, beside, read_beside
from leadline.probe.real.state import DATABASE, confined, is_query


def with_seeds(world: Json, folder: Path) -> Json:
    """Put the content of a named folder or database in place of its name, so that a stored run
    holds all that it needs. `folder` is the suite's."""
    world = dict(world)
    if isinstance(name := world.get("files"), str):
        world["files"] = _files_in(beside(folder, name))
    if isinstance(name := world.get("database"), str):
        if name.lower().endswith(".sql"):
            world["database"] = read_beside(folder, name)
        elif name.lower().endswith((".db", ".sqlite", ".sqlite3")):
            world["database"] = _dump(beside(folder, name))
    if isinstance(server := world.get("server"), list):
        own = str(folder.resolve())
        world["server"] = [str(part).replace("{suite}", own) for part in server]
    return world


def check_real(world: World) -> None:
    """Raises ValueError."""
    if world.state or world.actions:
        raise ValueError("world: it has either `state` and `actions`, or `files` or `database`")
    paths = [*(world.files or ()), *(key for key, goal in world.goal.items() if not is_query(goal))]
    for path in paths:
        parts = PurePosixPath(path).parts
        if not parts or path == DATABASE or {"/", ".."} & set(parts) or set(path) & set("\\:\0"):
            raise ValueError(f"world: {path!r} must be a plain path inside the world's folder")
    for key, goal in world.goal.items():
        try:
            convert(goal, QueryGoal if is_query(goal) else FileGoal)
        except ValidationError as error:
            raise ValueError(f"world.goal: {key!r}: {error}") from None
    with closing(confined(":memory:")) as db:
        try:
            db.executescript(world.database or "")
        except (sqlite3.Error, ValueError) as error:
            raise ValueError(f"world.database: {error}") from None
    if world.database is None and any(map(is_query, world.goal.values())):
        raise ValueError("world.goal: a query needs a `database`")


def _files_in(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        raise ValueError(f"world.files: {folder} is not a folder")
    files, size = {}, 0
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and not {".git", "__pycache__", ".DS_Store"} & set(name.split("/")):
            size += path.stat().st_size
            if size > MAX_BYTES:
                raise ValueError(f"world.files: {folder} is over {MAX_BYTES // 10**6} MB")
            files[name] = read_beside(folder, name)
    return files


def _dump(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"world.database: {path} is over {MAX_BYTES // 10**6} MB")
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            return "\n".join(db.iterdump())
    except (sqlite3.Error, OSError) as error:
        raise ValueError(f"world.database: {path} can't be read: {error}") from None
