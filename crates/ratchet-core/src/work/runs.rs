//! A run: the stretch of work to which the limits apply.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use utoipa::ToSchema;

use crate::config::work::WorkSettings;
use crate::store::{Millis, Tx};
use crate::{Result, word_enum};

word_enum! {
    pub enum StopReason {
        /// Every task is done or skipped.
        Complete = "complete",
        /// What is left is parked, waits for a person, or is behind such a task.
        NothingReady = "nothing_ready",
        MaxIterations = "max_iterations",
        Timeout = "timeout",
        Budget = "budget",
        /// A provider stayed away for hours.
        Outage = "outage",
        Interrupted = "interrupted",
        /// The summary's `error` says what failed. The next run resumes this one.
        Error = "error",
    }
}

impl StopReason {
    pub fn is_limit(self) -> bool {
        matches!(self, Self::MaxIterations | Self::Timeout | Self::Budget)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Run {
    pub id: i64,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub stop_reason: Option<StopReason>,
    pub stop_detail: Option<String>,
    pub iterations: u32,
    /// Time during which something was running.
    pub worked_ms: i64,
}

impl Run {
    pub fn latest(db: &Connection) -> Result<Option<Self>> {
        let mut query = db.prepare_cached("SELECT * FROM runs ORDER BY id DESC LIMIT 1")?;
        let run = query.query_row([], |row| {
            Ok(Self {
                id: row.get("id")?,
                started: row.get::<_, Millis>("started")?.0,
                ended: row.get::<_, Option<Millis>>("ended")?.map(|millis| millis.0),
                stop_reason: row.get("stop_reason")?,
                stop_detail: row.get("stop_detail")?,
                iterations: row.get("iterations")?,
                worked_ms: row.get("worked_ms")?,
            })
        });
        Ok(run.optional()?)
    }

    /// A run that was killed or stopped goes on with what it had used, so that no restart resets a limit.
    pub(super) fn resume_or_begin(tx: &Tx<'_>) -> Result<Self> {
        let unfinished = |run: &Self| matches!(run.stop_reason, None | Some(StopReason::Interrupted));
        if let Some(run) = Self::latest(tx)?.filter(unfinished) {
            let run = Self { ended: None, stop_reason: None, stop_detail: None, ..run };
            run.save(tx)?;
            return Ok(run);
        }
        tx.execute("INSERT INTO runs (started) VALUES (?)", [Millis(tx.now)])?;
        Ok(Self::latest(tx)?.expect("it was just inserted"))
    }

    pub(super) fn save(&self, tx: &Tx<'_>) -> Result<()> {
        let Self { id, ended, stop_reason, stop_detail, iterations, worked_ms, .. } = self;
        tx.prepare_cached(
            "UPDATE runs SET ended = ?, stop_reason = ?, stop_detail = ?, iterations = ?, worked_ms = ? WHERE id = ?",
        )?
        .execute((ended.map(Millis), stop_reason, stop_detail, iterations, worked_ms, id))?;
        Ok(())
    }

    pub fn worked(&self) -> Duration {
        Duration::from_millis(self.worked_ms.unsigned_abs())
    }

    pub(super) fn limit_reached(&self, limits: &WorkSettings) -> Option<StopReason> {
        if self.worked() >= limits.timeout.0 {
            return Some(StopReason::Timeout);
        }
        (self.iterations >= limits.max_iterations.get()).then_some(StopReason::MaxIterations)
    }
}
