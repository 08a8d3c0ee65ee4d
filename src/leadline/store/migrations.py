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
    (  # 6: searching the ledger, and each request's messages
        "ALTER TABLE requests ADD COLUMN time REAL NOT NULL DEFAULT 0",
        "ALTER TABLE requests ADD COLUMN outcome TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE requests ADD COLUMN codes TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE requests ADD COLUMN conversation TEXT NOT NULL DEFAULT ''",
        """UPDATE requests SET (time, outcome, codes) = (
            SELECT
                json_extract(entry, '$.time'),
                CASE
                    WHEN json_extract(entry, '$.error') = '' THEN
                        CASE WHEN json_extract(entry, '$.compacted')
                        THEN 'compacted' ELSE 'whole' END
                    WHEN json_extract(entry, '$.status') = 499 THEN 'cancelled'
                    WHEN json_extract(entry, '$.status') BETWEEN 400 AND 499 THEN 'refused'
                    ELSE 'failed'
                END,
                json_extract(entry, '$.error') || ' ' || json_extract(entry, '$.flags')
            FROM (SELECT CAST(body AS TEXT) AS entry)
        ) WHERE json_valid(CAST(body AS TEXT))""",
        "CREATE INDEX requests_by_conversation ON requests (conversation)",
        """CREATE TABLE outlines (
            number INTEGER PRIMARY KEY REFERENCES requests ON DELETE CASCADE,
            bytes_so_far INTEGER NOT NULL,
            body BLOB NOT NULL
        )""",
        "CREATE INDEX outlines_by_age ON outlines (bytes_so_far)",
    ),
)
