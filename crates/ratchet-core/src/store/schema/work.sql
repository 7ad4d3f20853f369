CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started INTEGER NOT NULL,
    ended INTEGER,
    stop_reason TEXT,
    stop_detail TEXT,
    iterations INTEGER NOT NULL DEFAULT 0,
    worked_ms INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The run in which it last moved; none for work handed in over MCP.
    run INTEGER,
    task TEXT NOT NULL,
    title TEXT NOT NULL,
    number INTEGER NOT NULL,
    state TEXT NOT NULL,
    agent TEXT NOT NULL,
    worker INTEGER,
    started INTEGER NOT NULL,
    ended INTEGER,
    proof TEXT,
    landed TEXT,
    failure TEXT,
    reason TEXT,
    details TEXT NOT NULL
) STRICT;
CREATE INDEX attempts_by_task ON attempts (task);
CREATE INDEX attempts_by_state ON attempts (state);
CREATE INDEX attempts_by_run ON attempts (run);

-- Tasks that write a failing test, and so land in the attempt of another.
CREATE TABLE attempt_companions (
    task TEXT NOT NULL,
    attempt INTEGER NOT NULL REFERENCES attempts ON DELETE CASCADE,
    PRIMARY KEY (task, attempt)
) STRICT, WITHOUT ROWID;

-- Apart from the attempt, so that listing attempts reads none of it.
CREATE TABLE attempt_texts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    prompt TEXT NOT NULL DEFAULT '',
    agent_words TEXT NOT NULL DEFAULT '',
    check_output TEXT NOT NULL DEFAULT '',
    evidence TEXT
) STRICT;

-- What ratchet knows of an open task beyond what its source says.
CREATE TABLE task_records (task TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
