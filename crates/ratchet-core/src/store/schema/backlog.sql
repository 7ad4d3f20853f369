
-- Tasks made over MCP or by the loops. AUTOINCREMENT, so that a pruned task's id never comes back.
CREATE TABLE stored_tasks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    changed_at INTEGER NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    mark TEXT NOT NULL,
    own_check TEXT,
    priority INTEGER NOT NULL,
    after TEXT NOT NULL,
    cause TEXT
) STRICT;
CREATE INDEX stored_tasks_by_cause ON stored_tasks (cause) WHERE cause IS NOT NULL;
