//! The stored runs of suites, and what they say together.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row};
use serde::Serialize;
use utoipa::ToSchema;

use super::{AreaScore, Report, Summary};
use crate::stats::{Trend, WEAK_BELOW};
use crate::store::{Event, Json, Millis, Page, Paging, Tx};
use crate::types::LoopKind;
use crate::{Error, Project, Result};

/// Older runs keep their summary alone.
const RUNS_WITH_RESULTS: u32 = 100;
const MOST_STORED_RESULTS: usize = 1000;
/// An area's mean is over this many runs.
const AREA_WINDOW: usize = 5;
/// Runs that are like a given one are looked for among this many of its suite.
const RECENT_RUNS: u32 = 50;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum EvalEvent<'a> {
    EvalComplete(&'a Summary),
}

impl fmt::Display for EvalEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::EvalComplete(summary) = self;
        write!(f, "eval of {}: {summary}", summary.suite)
    }
}

impl Event for EvalEvent<'_> {
    fn source(&self) -> LoopKind {
        LoopKind::Learn
    }
}

/// The newest run, whether of `eval` or of a cycle, beside the earlier ones like it.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Standing {
    pub latest: Option<Report>,
    /// Null before the third run.
    pub trend: Option<Trend>,
    pub significant: bool,
    pub weak_areas: Vec<AreaScore>,
}

/// Stores a run, and gives it its id.
pub fn record(tx: &Tx<'_>, report: &mut Report) -> Result<()> {
    let Report { summary, results, .. } = &*report;
    tx.execute(
        "INSERT INTO eval_runs (at, suite, summary, results) VALUES (?, ?, ?, ?)",
        (
            Millis(summary.at),
            &summary.suite,
            Json(summary),
            Json(&results[..results.len().min(MOST_STORED_RESULTS)]),
        ),
    )?;
    report.summary.id = tx.last_insert_rowid();
    let forget = "UPDATE eval_runs SET results = NULL WHERE results IS NOT NULL AND id <= ? - ?";
    tx.execute(forget, (report.summary.id, RUNS_WITH_RESULTS))?;
    Ok(())
}

/// Runs, newest first.
pub fn history(project: &Project, paging: Paging) -> Result<Page<Summary>> {
    project.store.read(|db| {
        let mut query =
            db.prepare_cached("SELECT id, summary FROM eval_runs ORDER BY id DESC LIMIT ? OFFSET ?")?;
        let items = query.query_map([paging.limit, paging.offset], summary)?.collect::<Result<_, _>>()?;
        Ok(Page { items, total: db.query_row("SELECT count(*) FROM eval_runs", [], |row| row.get(0))? })
    })
}

/// One run, with its first 1,000 cases if it is among the last 100.
pub fn report(project: &Project, id: i64) -> Result<Report> {
    let read = |row: &Row<'_>| {
        let results = row.get::<_, Option<Json<_>>>("results")?.map(|json| json.0).unwrap_or_default();
        Ok(Report { summary: summary(row)?, results, trouble: None })
    };
    let found = project
        .store
        .read(|db| Ok(db.query_row("SELECT * FROM eval_runs WHERE id = ?", [id], read).optional()?))?;
    found.ok_or_else(|| Error::not_found(format!("there is no run {id} of a suite")))
}

pub fn standing(project: &Project) -> Result<Standing> {
    let Some(latest) = history(project, Paging::first(1))?.items.pop() else {
        return Ok(Standing::default());
    };
    let earlier = project.store.read(|db| earlier(db, &latest))?;
    let samples: Vec<_> = earlier.iter().filter_map(Summary::sample).collect();
    let movement = latest.sample().and_then(|sample| sample.movement(&samples));
    Ok(Standing {
        latest: Some(report(project, latest.id)?),
        trend: movement.map(|moved| moved.trend),
        significant: movement.is_some_and(|moved| moved.significant),
        weak_areas: weak(&latest, &earlier),
    })
}

/// The areas of the newest run's suite whose mean over the last five runs is under 65, weakest first.
pub fn weak_areas(project: &Project) -> Result<Vec<AreaScore>> {
    let latest = history(project, Paging::first(1))?.items.pop();
    latest.map_or_else(|| Ok(Vec::new()), |latest| weak_areas_with(project, &latest))
}

/// The same for a run that may not be stored yet.
pub fn weak_areas_with(project: &Project, latest: &Summary) -> Result<Vec<AreaScore>> {
    Ok(weak(latest, &project.store.read(|db| earlier(db, latest))?))
}

fn weak(latest: &Summary, earlier: &[Summary]) -> Vec<AreaScore> {
    let mut scores: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    let scored = [latest].into_iter().chain(earlier).filter(|run| run.score.is_some());
    for area in scored.take(AREA_WINDOW).flat_map(|run| &run.areas) {
        scores.entry(&area.name).or_default().push(area.score);
    }
    let mean = |(name, scores): (&str, Vec<f64>)| AreaScore {
        name: name.to_owned(),
        score: (10.0 * scores.iter().sum::<f64>() / scores.len() as f64).round() / 10.0,
    };
    let mut weak: Vec<_> = scores.into_iter().map(mean).filter(|area| area.score < WEAK_BELOW).collect();
    weak.sort_by(|a, b| a.score.total_cmp(&b.score));
    weak
}

/// The other recent runs of the same suite, target and use of memory, newest first.
fn earlier(db: &Connection, run: &Summary) -> Result<Vec<Summary>> {
    let mut query = db.prepare_cached(
        "SELECT id, summary FROM eval_runs WHERE suite = ? AND id != ? ORDER BY id DESC LIMIT ?",
    )?;
    let mut runs: Vec<_> =
        query.query_map((&run.suite, run.id, RECENT_RUNS), summary)?.collect::<Result<_, _>>()?;
    runs.retain(|other| (&other.target, other.memory) == (&run.target, run.memory));
    Ok(runs)
}

fn summary(row: &Row<'_>) -> rusqlite::Result<Summary> {
    Ok(Summary { id: row.get("id")?, ..row.get::<_, Json<Summary>>("summary")?.0 })
}

pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    project
        .store
        .write(|tx| Ok(tx.execute("DELETE FROM eval_runs WHERE at < ?", [Millis(before)]).map(drop)?))
}
