//! The failures that the logs have shown, and what has become of each.

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Params};
use serde::Serialize;
use utoipa::ToSchema;

use super::events::EvolveEvent;
use super::sources::SourcePlace;
use crate::logs::{Failure, FailureKind};
use crate::store::{Json, Millis, Page, Paging, Tx};
use crate::types::TaskId;
use crate::{Project, Result, word_enum};

const HOUR_MS: i64 = 3_600_000;
/// Past this many groups, the rarest of those that nothing was done about are forgotten.
const MOST_GROUPS: u32 = 5000;
const HOURS_KEPT: i64 = 24 * 7;
/// New failures that one reading announces in the journal.
const ANNOUNCED: usize = 10;
/// The most frequent open failures, among which a target is chosen.
const CONSIDERED: u32 = 100;

word_enum! {
    pub enum FailureState {
        Open = "open",
        /// A fix for it waits, or is on probation.
        Fixing = "fixing",
        Mended = "mended",
        /// No small fix mended it, and it is in the backlog.
        Task = "task",
        /// It came with a fix that was reverted, and has not been seen since.
        Gone = "gone",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct FailureGroup {
    #[serde(flatten)]
    pub failure: Failure,
    pub state: FailureState,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// Where it is in the project's source, innermost first. None until that has been looked for.
    pub places: Option<Vec<SourcePlace>>,
    pub rejections: u32,
    pub task: Option<TaskId>,
    /// The process that last logged it, where the log says.
    pub pid: Option<u32>,
    /// Its latest hours with any occurrence, oldest first.
    pub hourly: Vec<HourCount>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct HourCount {
    pub hour: Timestamp,
    pub count: u64,
}

impl FailureGroup {
    /// A failure that the store does not hold.
    pub(super) fn unrecorded(failure: Failure, now: Timestamp) -> Self {
        let pid = last_pid(&failure);
        Self {
            failure,
            state: FailureState::Open,
            first_seen: now,
            last_seen: now,
            places: None,
            rejections: 0,
            task: None,
            pid,
            hourly: Vec::new(),
        }
    }

    pub(super) fn places(&self) -> &[SourcePlace] {
        self.places.as_deref().unwrap_or_default()
    }
}

fn last_pid(failure: &Failure) -> Option<u32> {
    failure.origins.last().and_then(|origin| origin.pid)
}

/// The failures that cycles have recorded, the latest first.
pub fn failures(project: &Project, paging: Paging) -> Result<Page<FailureGroup>> {
    project.store.read(|db| {
        let total = db.query_row("SELECT count(*) FROM failures", [], |row| row.get(0))?;
        let mut items =
            select(db, "ORDER BY last_at DESC, count DESC LIMIT ? OFFSET ?", (paging.limit, paging.offset))?;
        let mut hours = db.prepare_cached(
            "SELECT at, count FROM failure_counts WHERE fingerprint = ? ORDER BY at DESC LIMIT ?",
        )?;
        for group in &mut items {
            let rows = hours.query_map((&group.failure.fingerprint, HOURS_KEPT), |row| {
                Ok(HourCount { hour: row.get::<_, Millis>(0)?.0, count: row.get::<_, i64>(1)? as u64 })
            })?;
            group.hourly = rows.collect::<Result<_, _>>()?;
            group.hourly.reverse();
        }
        Ok(Page { items, total })
    })
}

fn select(db: &Connection, clause: &str, values: impl Params) -> Result<Vec<FailureGroup>> {
    let mut query = db.prepare_cached(&format!("SELECT * FROM failures {clause}"))?;
    let rows = query.query_map(values, |row| {
        Ok(FailureGroup {
            failure: Failure {
                count: row.get::<_, i64>("count")? as u64,
                ..row.get::<_, Json<Failure>>("detail")?.0
            },
            state: row.get("state")?,
            first_seen: row.get::<_, Millis>("first_at")?.0,
            last_seen: row.get::<_, Millis>("last_at")?.0,
            places: row.get::<_, Option<Json<_>>>("places")?.map(|places| places.0),
            rejections: row.get("rejections")?,
            task: row.get("task")?,
            pid: row.get("pid")?,
            hourly: Vec::new(),
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(super) fn find(db: &Connection, fingerprint: &str) -> Result<Option<FailureGroup>> {
    Ok(select(db, "WHERE fingerprint = ?", [fingerprint])?.pop())
}

/// Most frequent first, but those with no known place last, so that noise cannot crowd out a crash.
pub(super) fn open(db: &Connection) -> Result<Vec<FailureGroup>> {
    select(
        db,
        "WHERE state = 'open' ORDER BY places IS '[]', kind != 'crash', count DESC, fingerprint LIMIT ?",
        [CONSIDERED],
    )
}

/// Adds one reading's failures to their groups.
pub(super) fn record(tx: &Tx<'_>, seen: &[Failure]) -> Result<()> {
    let hour = tx.now.as_millisecond() / HOUR_MS * HOUR_MS;
    let mut new = 0;
    for failure in seen {
        let count = failure.count as i64;
        // A trace's line numbers move. A bare message is looked for again only as its count doubles.
        let total: i64 = tx
            .prepare_cached(
                "INSERT INTO failures (fingerprint, kind, state, count, first_at, last_at, pid, detail)
                 VALUES (?1, ?2, 'open', ?3, ?4, ?4, ?5, ?6)
                 ON CONFLICT DO UPDATE SET count = count + ?3, last_at = ?4, pid = ?5, detail = ?6,
                     state = iif(state = 'gone', 'open', state),
                     places = iif(state IN ('open', 'gone') AND (?7 OR (count | (count + ?3)) - count > count), NULL, places)
                 RETURNING count",
            )?
            .query_row(
                (&failure.fingerprint, failure.kind, count, Millis(tx.now), last_pid(failure), Json(failure), !failure.frames.is_empty()),
                |row| row.get(0),
            )?;
        tx.prepare_cached(
            "INSERT INTO failure_counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3",
        )?
        .execute((&failure.fingerprint, hour, count))?;
        new += usize::from(total == count);
        if total == count && new <= ANNOUNCED {
            let (fingerprint, headline) = (failure.fingerprint.clone(), failure.headline.clone());
            tx.emit(&EvolveEvent::FailureSeen { fingerprint, headline, occurrences: failure.count })?;
        }
    }
    tx.prepare_cached("DELETE FROM failure_counts WHERE at <= ?")?.execute([hour - HOURS_KEPT * HOUR_MS])?;
    if new > 0 {
        tx.execute(
            "DELETE FROM failures WHERE rowid IN (SELECT rowid FROM failures WHERE state IN ('open', 'gone') AND rejections = 0
             ORDER BY kind = 'crash' DESC, count DESC, last_at DESC LIMIT -1 OFFSET ?)",
            [MOST_GROUPS],
        )?;
    }
    Ok(())
}

/// Occurrences in this hour and the last: of failed API calls, and of all failures.
pub(super) fn recent_api_failures(db: &Connection, now: Timestamp) -> Result<(u64, u64)> {
    let mut query = db.prepare_cached(
        "SELECT total(iif(kind = ?, hours.count, 0)), total(hours.count)
         FROM failure_counts hours JOIN failures USING (fingerprint) WHERE at > ?",
    )?;
    let since = Millis(now - SignedDuration::from_hours(2));
    Ok(query.query_row((FailureKind::Api, since), |row| {
        Ok((row.get::<_, f64>(0)? as u64, row.get::<_, f64>(1)? as u64))
    })?)
}

/// How many failures that are in the backlog have shown in the last day.
pub(super) fn lately_in_backlog(db: &Connection, now: Timestamp) -> Result<u32> {
    let mut query =
        db.prepare_cached("SELECT count(*) FROM failures WHERE state = 'task' AND last_at > ?")?;
    Ok(query.query_row([Millis(now - SignedDuration::from_hours(24))], |row| row.get(0))?)
}

/// A failure that is in the backlog stays there, so that it becomes a task only once.
pub(super) fn set_state(tx: &Tx<'_>, fingerprint: &str, state: FailureState) -> Result<()> {
    let change = "UPDATE failures SET state = iif(?1 = 'open' AND task IS NOT NULL, 'task', ?1) WHERE fingerprint = ?2";
    tx.prepare_cached(change)?.execute((state, fingerprint))?;
    Ok(())
}

pub(super) fn set_places(tx: &Tx<'_>, group: &FailureGroup) -> Result<()> {
    tx.execute(
        "UPDATE failures SET places = ? WHERE fingerprint = ?",
        (Json(group.places()), &group.failure.fingerprint),
    )?;
    Ok(())
}

pub(super) fn set_task(tx: &Tx<'_>, fingerprint: &str, task: &TaskId) -> Result<()> {
    tx.execute("UPDATE failures SET state = 'task', task = ? WHERE fingerprint = ?", (task, fingerprint))?;
    Ok(())
}

pub(super) fn count_rejection(tx: &Tx<'_>, fingerprint: &str, reopen: bool) -> Result<()> {
    tx.execute("UPDATE failures SET rejections = rejections + 1 WHERE fingerprint = ?", [fingerprint])?;
    if reopen { set_state(tx, fingerprint, FailureState::Open) } else { Ok(()) }
}

/// Sets aside the failures that first showed after `since`, so that a bad fix starts no chain of repairs.
pub(super) fn set_aside_since(tx: &Tx<'_>, since: Timestamp) -> Result<()> {
    tx.execute("UPDATE failures SET state = 'gone' WHERE state = 'open' AND first_at > ?", [Millis(since)])?;
    Ok(())
}

pub(super) fn prune(tx: &Tx<'_>, before: Timestamp) -> Result<()> {
    tx.execute("DELETE FROM failures WHERE last_at < ? AND state != 'fixing'", [Millis(before)])?;
    tx.execute("DELETE FROM failure_counts WHERE at < ?", [Millis(before)])?;
    Ok(())
}
