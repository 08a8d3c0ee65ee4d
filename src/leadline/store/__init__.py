"""One versioned SQLite file. `database` opens it, and each other module owns some tables."""

from leadline.store.database import Store, StoreError, default_path

__all__ = ["Store", "StoreError", "default_path"]
