//! Quality scores from 0 to 10. Any loop or person records them, and evolve reads them.

use crate::store::{Millis, Tx};
use crate::{Error, Result, word_enum};

word_enum! {
    pub enum ScoreKind {
        /// The quality of real work.
        Task = "task",
        /// The quality of a self-test.
        Dream = "dream",
    }
}

word_enum! {
    pub enum ScoreSource {
        /// `ratchet score`, or the HTTP route.
        Given = "given",
        Log = "log",
        Dream = "dream",
        Work = "work",
        Learn = "learn",
    }
}

pub fn record(tx: &Tx<'_>, source: ScoreSource, kind: ScoreKind, value: f64) -> Result<()> {
    if !(0.0..=10.0).contains(&value) {
        return Err(Error::invalid(format!("a score is from 0 to 10, and {value} is not")));
    }
    tx.prepare_cached("INSERT INTO scores (at, source, kind, value) VALUES (?, ?, ?, ?)")?.execute((
        Millis(tx.now),
        source,
        kind,
        value,
    ))?;
    Ok(())
}
