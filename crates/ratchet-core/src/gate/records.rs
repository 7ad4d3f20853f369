//! What the gate remembers: runs by tree and command, how long they take, and notes on tests.

use std::collections::BTreeSet;
use std::io::Read;
use std::time::Duration;

use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use jiff::Timestamp;
use rusqlite::OptionalExtension;

use super::run::Run;
use crate::store::{Millis, Store, Tx};
use crate::{Context, Project, Result, word_enum};

const RUNS_KEPT: u32 = 1000;
/// A run of 100,000 tests takes about 1 MB.
const BYTES_KEPT: u32 = 32 << 20;

word_enum! {
    pub enum Note {
        /// It failed and passed on one tree.
        Flaky = "flaky",
        /// It did so with no other check running, so company is not the cause.
        FlakyAlone = "flaky_alone",
        /// It failed in company and then passed alone, once.
        Crowded = "crowded",
        /// It did so again, so checks run one at a time.
        NeedsRoom = "needs_room",
        /// It no longer runs, and a reviewer or a person was told so.
        Excused = "excused",
    }
}

pub fn noted(store: &Store, note: Note) -> Result<BTreeSet<String>> {
    store.read(|db| {
        let mut query = db.prepare_cached("SELECT name FROM test_notes WHERE note = ?")?;
        Ok(query.query_map([note], |row| row.get(0))?.collect::<Result<_, _>>()?)
    })
}

/// Returns whether it is news.
pub fn note(tx: &Tx<'_>, note: Note, name: &str) -> Result<bool> {
    let known = forget(tx, note, name)?;
    tx.prepare_cached("INSERT INTO test_notes VALUES (?, ?, ?)")?.execute((note, name, Millis(tx.now)))?;
    Ok(!known)
}

/// Returns whether there was such a note.
pub fn forget(tx: &Tx<'_>, note: Note, name: &str) -> Result<bool> {
    Ok(tx.prepare_cached("DELETE FROM test_notes WHERE note = ? AND name = ?")?.execute((note, name))? > 0)
}

pub fn run(store: &Store, key: &str) -> Result<Option<Run>> {
    let packed: Option<Vec<u8>> = store.read(|db| {
        let mut query = db.prepare_cached("SELECT run FROM check_runs WHERE key = ?")?;
        Ok(query.query_row([key], |row| row.get(0)).optional()?)
    })?;
    let mut json = Vec::new();
    // One that another version wrote is as good as none.
    let unpacked = packed.and_then(|packed| DeflateDecoder::new(&*packed).read_to_end(&mut json).ok());
    Ok(unpacked.and_then(|_| serde_json::from_slice(&json).ok()))
}

pub fn save_run(store: &Store, key: &str, run: &Run) -> Result<()> {
    let mut packed = Vec::new();
    DeflateEncoder::new(&*serde_json::to_vec(run)?, Compression::fast())
        .read_to_end(&mut packed)
        .context(|| "cannot compress a check's results")?;
    store.write(|tx| {
        tx.prepare_cached("REPLACE INTO check_runs VALUES (?, ?, ?, ?)")?.execute((
            key,
            Millis(tx.now),
            run.passed(),
            packed,
        ))?;
        tx.prepare_cached("DELETE FROM check_runs WHERE rowid <= last_insert_rowid() - ?")?
            .execute([RUNS_KEPT])?;
        Ok(())
    })
}

/// The machine has changed under a base that passed: its run goes at the next start, and the change's now.
pub fn doubt(store: &Store, base_key: &str, change_key: &str) -> Result<()> {
    store.write(|tx| {
        tx.execute("UPDATE check_runs SET lasting = 0 WHERE key = ?", [base_key])?;
        tx.execute("DELETE FROM check_runs WHERE key = ?", [change_key])?;
        Ok(())
    })
}

pub fn forget_failures(store: &Store) -> Result<()> {
    store.write(|tx| Ok(tx.execute("DELETE FROM check_runs WHERE NOT lasting", []).map(drop)?))
}

fn duration_key(command: &str) -> String {
    format!("gate.duration.{:x}", xxhash_rust::xxh3::xxh3_64(command.as_bytes()))
}

pub fn duration(store: &Store, command: &str) -> Result<Option<Duration>> {
    store.state(&duration_key(command))
}

/// Keeps the longest, which fades slowly: a cold slot must have the time that the first one needed.
pub fn save_duration(store: &Store, command: &str, took: Duration) -> Result<()> {
    let longest = duration(store, command)?.map_or(took, |longest| took.max(longest.mul_f64(0.99)));
    store.write(|tx| tx.set_state(&duration_key(command), &longest))
}

pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    project.store.write(|tx| {
        tx.execute("DELETE FROM check_runs WHERE at < ?", [Millis(before)])?;
        tx.execute(
            "DELETE FROM check_runs WHERE rowid IN (SELECT id FROM (
                SELECT rowid AS id, sum(length(run)) OVER (ORDER BY rowid DESC) AS total FROM check_runs
            ) WHERE total > ?)",
            [BYTES_KEPT],
        )?;
        tx.execute("DELETE FROM test_notes WHERE at < ?", [Millis(before)])?;
        Ok(())
    })
}
