-- Times are milliseconds since 1970, here and in every other table.

-- AUTOINCREMENT, so that no id comes back after pruning and a reader can resume from one.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT,
    notice TEXT,
    text TEXT NOT NULL,
    data TEXT NOT NULL
) STRICT;
CREATE INDEX journal_by_source ON journal (source);
CREATE INDEX journal_by_subject ON journal (subject, source) WHERE subject IS NOT NULL;

CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE intents (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    plan TEXT NOT NULL
) STRICT;

CREATE TABLE scores (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    value REAL NOT NULL
) STRICT;
