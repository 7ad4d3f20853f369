-- Each item of memory is its JSON `body`; the other columns repeat what is searched or sorted by.
-- AUTOINCREMENT, so that a deleted item can come back under its own id.

CREATE TABLE lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint INTEGER NOT NULL,
    occurrences INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX lessons_by_fingerprint ON lessons (fingerprint);
CREATE INDEX lessons_by_occurrences ON lessons (occurrences);

CREATE TABLE instincts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint INTEGER NOT NULL,
    -- Empty for an instinct of no suite.
    scope TEXT NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    confidence REAL NOT NULL,
    created INTEGER NOT NULL,
    -- These two are not in the body: counting a use is no change that could be undone.
    successes INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX instincts_by_fingerprint ON instincts (fingerprint);
CREATE INDEX instincts_by_confidence ON instincts (confidence DESC);
CREATE INDEX instincts_in_use ON instincts (scope, kind, confidence DESC) WHERE state != 'retired';

CREATE TABLE instinct_lessons (
    lesson INTEGER NOT NULL,
    instinct INTEGER NOT NULL,
    PRIMARY KEY (lesson, instinct)
) STRICT, WITHOUT ROWID;

CREATE TABLE memory_scopes (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, body TEXT NOT NULL) STRICT;

-- The word index: which items of a block of ids hold a term. See memory/index.rs.
CREATE TABLE memory_terms (
    shelf TEXT NOT NULL,
    term TEXT NOT NULL,
    block INTEGER NOT NULL,
    postings BLOB NOT NULL,
    PRIMARY KEY (shelf, term, block)
) STRICT, WITHOUT ROWID;

-- Sentence vectors, by the hash of the model's name and the text.
CREATE TABLE memory_vectors (key INTEGER PRIMARY KEY, at INTEGER NOT NULL, vector BLOB NOT NULL) STRICT;

CREATE TABLE memory_changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    description TEXT NOT NULL,
    undoes INTEGER,
    undone INTEGER NOT NULL DEFAULT 0
) STRICT;

-- What each item was before a change; NULL when the change made it.
CREATE TABLE memory_before (
    change INTEGER NOT NULL REFERENCES memory_changes ON DELETE CASCADE,
    kind TEXT NOT NULL,
    item INTEGER NOT NULL,
    body TEXT,
    PRIMARY KEY (change, kind, item)
) STRICT, WITHOUT ROWID;
CREATE INDEX memory_before_by_item ON memory_before (kind, item);

CREATE TABLE eval_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    suite TEXT NOT NULL,
    summary TEXT NOT NULL,
    -- NULL once the run is too old for its cases to be kept.
    results TEXT
) STRICT;
CREATE INDEX eval_runs_by_suite ON eval_runs (suite);
CREATE INDEX eval_runs_with_results ON eval_runs (id) WHERE results IS NOT NULL;

CREATE TABLE learn_cycles (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    suite TEXT NOT NULL,
    target TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX learn_cycles_by_suite ON learn_cycles (suite, target);

-- Cases that have been explained or made an example, so that neither happens twice.
CREATE TABLE learn_studied (key INTEGER PRIMARY KEY, at INTEGER NOT NULL) STRICT;

-- Recent outcomes, by the hash of target, case and instincts, which serve as one half of a pair.
CREATE TABLE learn_outcomes (key INTEGER PRIMARY KEY, at INTEGER NOT NULL, passed INTEGER NOT NULL) STRICT;
