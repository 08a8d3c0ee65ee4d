"""Results kept on disk, so that only what has changed is measured again."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from leadline.engine.cache import cache_folder, make_once


def fingerprint(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(files))).hexdigest()


def kept(key: object, make: Callable[[], object]) -> Any:
    """What `make` gives, as JSON. The key holds everything that the result depends on."""
    name = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    path = cache_folder("benchmarks") / f"{name}.json"
    make_once(path, lambda draft: draft.write_text(json.dumps(make())))
    return json.loads(path.read_text())
