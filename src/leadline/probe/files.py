"""Reading the files that a user names."""

import gzip
import json
import zlib
from pathlib import Path

from leadline.conversation import BadRequest

MAX_BYTES = 50_000_000


def read_text(path: Path, most_bytes: int = MAX_BYTES) -> str:
    """A file whose name ends in `.gz` is unpacked, and the limit is on what that gives."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadRequest(f"{path} can't be read: {cause}.") from None
    if len(data) > most_bytes:
        raise BadRequest(f"{path} is larger than the limit of {most_bytes // 10**6} MB.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise BadRequest(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def beside(folder: Path, name: str) -> Path:
    """A path that a suite names. It must stay inside the suite's folder, as the suite may be
    someone else's and the file's text goes to the model."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise BadRequest(f"{name} is outside the suite's folder.")
    return path


def read_beside(folder: Path, name: str) -> str:
    return read_text(beside(folder, name))
