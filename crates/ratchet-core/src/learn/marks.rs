//! What has been studied, so that it is not paid for twice, and stays deleted once a person deletes it.

use jiff::Timestamp;
use rusqlite::Connection;

use crate::Result;
use crate::memory::{Example, Key, Scope};
use crate::store::{Millis, Tx};
use crate::suite::{Case, Suite};

/// Says that the case has given its example.
pub fn of_case(scope: &Scope, case: &Case) -> Key {
    match &case.solution {
        Some(answer) => of_example(scope, &Example::as_stored(&case.input, answer)),
        None => case.fingerprint().and(&scope.name),
    }
}

pub fn of_example(scope: &Scope, example: &Example) -> Key {
    Key::of([&scope.name, &example.input, &example.answer])
}

pub fn is_set(db: &Connection, mark: Key) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM learn_studied WHERE key = ?")?.exists([mark])?)
}

/// A written case comes again, so its mark outlasts retention.
pub fn set(tx: &Tx<'_>, suite: &Suite, mark: Key) -> Result<()> {
    let at = if suite.is_generated() { tx.now } else { Timestamp::MAX };
    tx.prepare_cached("REPLACE INTO learn_studied VALUES (?, ?)")?.execute((mark, Millis(at)))?;
    Ok(())
}

pub fn clear(tx: &Tx<'_>, mark: Key) -> Result<()> {
    tx.prepare_cached("DELETE FROM learn_studied WHERE key = ?")?.execute([mark])?;
    Ok(())
}
