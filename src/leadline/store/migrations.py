"""The store's schema. A store's version is how many of these steps it has had.

Add steps at the end, and never change one that has been released.
"""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (  # 1: probe runs
        """CREATE TABLE runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            started REAL NOT NULL,
            finished REAL,
            model TEXT NOT NULL,
            suite TEXT NOT NULL,
            resume_key TEXT,
            summary BLOB,
            plan BLOB NOT NULL
        )""",
        """CREATE TABLE attempts (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            guarded INTEGER NOT NULL,
            depth INTEGER NOT NULL,
            case_id TEXT NOT NULL,
            sample INTEGER NOT NULL,
            body BLOB NOT NULL,
            PRIMARY KEY (run, guarded, depth, case_id, sample)
        )""",
    ),
    (  # 2: profiles
        """CREATE TABLE profiles (
            model TEXT NOT NULL,
            digest TEXT NOT NULL,
            kv_cache TEXT NOT NULL,
            safe_tokens INTEGER NOT NULL,
            caps INTEGER NOT NULL,
            source TEXT NOT NULL,
            applied REAL NOT NULL,
            PRIMARY KEY (model, digest, kv_cache)
        )""",
    ),
    (  # 3: the ledger
        """CREATE TABLE requests (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL,
            model TEXT NOT NULL,
            original_tokens INTEGER,
            body BLOB NOT NULL
        )""",
        "CREATE INDEX requests_by_id ON requests (id)",
        "CREATE INDEX requests_by_model ON requests (model, original_tokens)",
    ),
    (  # 4: flagged requests
        "ALTER TABLE requests ADD COLUMN flagged INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX flagged_requests ON requests (number) WHERE flagged",
    ),
    (  # 5: the evidence for a cap, and how much to quote
        "ALTER TABLE profiles ADD COLUMN degraded_tokens INTEGER",
        "ALTER TABLE profiles ADD COLUMN recall_tokens INTEGER",
        """CREATE TABLE recall_trials (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            recall_tokens INTEGER NOT NULL,
            case_id TEXT NOT NULL,
            body BLOB NOT NULL,
            PRIMARY KEY (run, recall_tokens, case_id)
        )""",
    ),
)
