//! What ratchet knows of an open task beyond what its source says.

use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::attempts::Claim;
use crate::Result;
use crate::backlog::TaskRef;
use crate::store::{Json, Tx};
use crate::types::TaskId;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRecord {
    /// The record holds only while the task reads as it did: rewording a parked task opens it again.
    pub fingerprint: u64,
    pub hold: Option<Hold>,
    /// Attempts that count against the limit.
    pub failures: u32,
    /// Attempts that were lost to other work.
    pub collisions: u32,
    /// The attempt whose facts the next one gets.
    pub last_attempt: Option<i64>,
    /// What earlier attempts changed.
    pub paths: Vec<PathBuf>,
    /// A person asked for it to be tried, whatever its source or its wording says.
    pub released: bool,
    pub note: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    Parked(String),
    Skipped,
    /// It landed, and its source, which is outside git, has not been told yet.
    TickOwed(TaskRef),
}

impl TaskRecord {
    pub fn all(db: &Connection) -> Result<FxHashMap<TaskId, Self>> {
        let mut query = db.prepare_cached("SELECT task, record FROM task_records")?;
        let rows = query.query_map([], |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Changes a task's record, which starts afresh if it was made for another wording.
    pub fn update<T>(tx: &Tx<'_>, claim: &Claim, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let mut query = tx.prepare_cached("SELECT record FROM task_records WHERE task = ?")?;
        let stored = query.query_row([&claim.task.id], |row| row.get::<_, Json<Self>>(0)).optional()?;
        let current = stored.map(|json| json.0).filter(|record| record.fingerprint == claim.fingerprint);
        let mut record = current.unwrap_or(Self { fingerprint: claim.fingerprint, ..Self::default() });
        let value = change(&mut record);
        tx.prepare_cached("REPLACE INTO task_records VALUES (?, ?)")?
            .execute((&claim.task.id, Json(&record)))?;
        Ok(value)
    }

    pub fn forget(tx: &Tx<'_>, task: &TaskId) -> Result<()> {
        tx.prepare_cached("DELETE FROM task_records WHERE task = ?")?.execute([task])?;
        Ok(())
    }
}
