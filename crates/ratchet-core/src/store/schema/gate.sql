
-- What a command did on a tree, so that it need not run there again.
CREATE TABLE check_runs (
    key TEXT PRIMARY KEY,
    at INTEGER NOT NULL,
    -- A failure may be the machine's doing, so it is forgotten when the next run of the loop starts.
    lasting INTEGER NOT NULL,
    run BLOB NOT NULL
) STRICT;
CREATE INDEX check_runs_by_age ON check_runs (at);

-- Tests, and checks that name no test, about which something has been learned.
CREATE TABLE test_notes (
    note TEXT NOT NULL,
    name TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (note, name)
) STRICT, WITHOUT ROWID;
