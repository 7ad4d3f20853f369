
-- Running totals, one row for each day, run and subject, so that no question ever sums calls.
-- Money is in billionths of a dollar. `held_*` is reserved and not settled.
CREATE TABLE spend (
    account TEXT PRIMARY KEY,
    at INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    paid INTEGER NOT NULL,
    notional INTEGER NOT NULL,
    unpriced_calls INTEGER NOT NULL,
    unpriced_tokens INTEGER NOT NULL,
    held_money INTEGER NOT NULL,
    held_tokens INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
