"""Reading the files that a user names."""

import json
from pathlib import Path

from leadline.conversation import BadRequest

MAX_BYTES = 50_000_000


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadRequest(f"{path} can't be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise BadRequest(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise BadRequest(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
