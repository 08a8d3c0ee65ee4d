"""The folder of things that can be fetched or worked out again."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    root = os.environ.get("LEADLINE_CACHE") or platformdirs.user_cache_dir("leadline", False)
    folder = Path(root).expanduser().absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
