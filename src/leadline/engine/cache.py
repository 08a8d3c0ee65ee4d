"""The folder of fetched servers and models, which any number of processes may share."""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from leadline.cache import cache_folder
from leadline.engine.base import Progress, no_progress

__all__ = ["cache_folder", "make_once"]


def make_once(path: Path, make: Callable[[Path], object], progress: Progress = no_progress) -> Path:
    """Return `path`, first calling `make` on a draft of it if it is missing.

    The file appears whole or not at all, and one process at a time tries to make it.
    """
    if path.exists():
        return path
    lock = FileLock(path.with_name(f"{path.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress(f"Waiting for another process to fetch {path.stem}", 0, None)
        lock.acquire()
    try:
        if not path.exists():
            draft = path.with_name(f"{path.name}.part")
            make(draft)
            draft.replace(path)
    finally:
        lock.release()
    return path
