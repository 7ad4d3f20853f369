CREATE TABLE failures (
    fingerprint TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    count INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    -- The process that last logged it, where the log says.
    pid INTEGER,
    rejections INTEGER NOT NULL DEFAULT 0,
    task TEXT,
    -- Its places in the project's source, as JSON; NULL until they have been looked for.
    places TEXT,
    detail TEXT NOT NULL
) STRICT;
CREATE INDEX failures_by_state ON failures (state, count);

CREATE TABLE failure_counts (
    fingerprint TEXT NOT NULL REFERENCES failures ON DELETE CASCADE,
    -- The start of the hour.
    at INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (fingerprint, at)
) STRICT, WITHOUT ROWID;
CREATE INDEX failure_counts_by_time ON failure_counts (at);

CREATE TABLE fixes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    changed_at INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    result TEXT NOT NULL,
    fix TEXT NOT NULL,
    prompt TEXT NOT NULL,
    reply TEXT NOT NULL
) STRICT;
CREATE INDEX fixes_by_result ON fixes (result);
CREATE INDEX fixes_by_failure ON fixes (fingerprint);

-- Changes that were rejected or reverted. They outlive their fixes, since none is ever tried again.
CREATE TABLE refused_changes (key TEXT PRIMARY KEY, fix TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE rejected_descriptions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    description TEXT NOT NULL,
    rejections INTEGER NOT NULL,
    at INTEGER NOT NULL
) STRICT;
