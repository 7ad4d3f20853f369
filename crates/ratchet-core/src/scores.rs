//! Quality scores from 0 to 10. Any loop or person records them, and evolve reads them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::config::evolve::ScoringLoop;
use crate::store::{self, Json, Millis, Tx};
use crate::{Error, Project, Result, word_enum};

/// So many are kept however old, so that a quiet project still has a baseline.
const ALWAYS_KEPT: u32 = 1000;
/// A busy service logs a score with every request.
const MOST_KEPT: u32 = 100_000;
/// Ranges of ids, each without its first, that a fix earned which has since been reverted.
const DISOWNED: &str = "scores.disowned";
const MOST_DISOWNED: usize = 32;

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

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Score {
    pub id: i64,
    pub at: Timestamp,
    pub source: ScoreSource,
    pub kind: ScoreKind,
    pub value: f64,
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
    tx.prepare_cached("DELETE FROM scores WHERE id <= last_insert_rowid() - ?")?.execute([MOST_KEPT])?;
    Ok(())
}

pub(crate) fn newest_id(tx: &Tx<'_>) -> Result<i64> {
    Ok(tx.query_row("SELECT coalesce(max(id), 0) FROM scores", [], |row| row.get(0))?)
}

/// Leaves all scores so far that came after the one with the id `after` out of later baselines.
pub(crate) fn disown_since(tx: &Tx<'_>, after: i64) -> Result<()> {
    let mut ranges: Vec<(i64, i64)> = store::state(tx, DISOWNED)?.unwrap_or_default();
    ranges.insert(0, (after, newest_id(tx)?));
    ranges.truncate(MOST_DISOWNED);
    tx.set_state(DISOWNED, &ranges)
}

/// Like [`latest`], but only what the present code earned: a reverted fix's low scores would hide the next one's harm.
pub(crate) fn baseline(project: &Project, limit: u32) -> Result<Vec<Score>> {
    let disowned: Vec<_> = project.store.state(DISOWNED)?.unwrap_or_default();
    let mut scores = select(project, "DESC", 0, &disowned, limit)?;
    scores.reverse();
    Ok(scores)
}

/// The last `limit` scores from the sources that the settings name, oldest first.
pub fn latest(project: &Project, limit: u32) -> Result<Vec<Score>> {
    let mut scores = select(project, "DESC", 0, &[], limit)?;
    scores.reverse();
    Ok(scores)
}

/// The first `limit` of those scores that came after the one with the id `after`.
pub(crate) fn since(project: &Project, after: i64, limit: u32) -> Result<Vec<Score>> {
    select(project, "ASC", after, &[], limit)
}

fn select(project: &Project, order: &str, after: i64, but: &[(i64, i64)], limit: u32) -> Result<Vec<Score>> {
    let counts = |source| project.settings.evolve.scores_from.contains(&source);
    project.store.read(|db| {
        let mut query = db.prepare_cached(&format!(
            "SELECT id, at, source, kind, value FROM scores
             WHERE id > ? AND (source != 'work' OR ?) AND (source != 'learn' OR ?)
             AND NOT EXISTS (SELECT 1 FROM json_each(?) span WHERE scores.id BETWEEN (span.value ->> 0) + 1 AND span.value ->> 1)
             ORDER BY id {order} LIMIT ?"
        ))?;
        let values = (after, counts(ScoringLoop::Work), counts(ScoringLoop::Learn), Json(but), limit);
        let rows = query.query_map(values, |row| {
            let at = row.get::<_, Millis>(1)?.0;
            Ok(Score { id: row.get(0)?, at, source: row.get(2)?, kind: row.get(3)?, value: row.get(4)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    })
}

pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    project.store.write(|tx| {
        let old = "DELETE FROM scores WHERE at < ? AND id <= (SELECT max(id) FROM scores) - ?";
        tx.execute(old, (Millis(before), ALWAYS_KEPT))?;
        Ok(())
    })
}
