//! The record of cycles.

use std::fmt;

use jiff::Timestamp;
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ExampleMatch;
use crate::eval::{self, AreaScore, Report, Summary};
use crate::memory::{self, Key};
use crate::scores::{self, ScoreKind, ScoreSource};
use crate::stats::Trend;
use crate::store::{Event, Json, Millis, Page, Paging, Tx};
use crate::types::LoopKind;
use crate::{Project, Result, text};

/// A cycle is compared with at most this many before it.
const COMPARED: u32 = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cycle {
    pub number: u32,
    /// When it started.
    pub at: Timestamp,
    /// The scope in memory that it taught.
    pub scope: String,
    /// From 0 to 100, with the memory that the cycle started with.
    pub score: f64,
    pub previous_score: Option<f64>,
    /// Against the average of earlier cycles of this suite and target; null in the first two.
    pub trend: Option<Trend>,
    /// Whether the trend is clear of the suite's own noise.
    pub significant: bool,
    pub lessons_added: u32,
    /// Lessons that were near-duplicates of earlier ones.
    pub lessons_merged: u32,
    /// Explanations that were unusable.
    pub reflections_dropped: u32,
    /// Failed cases that wait for a later cycle to be explained.
    pub reflections_waiting: u32,
    pub examples_added: u32,
    /// Null unless new examples were measured both by words and by the sentence model.
    pub example_match: Option<ExampleMatch>,
    /// Extra runs that were spent on testing instincts.
    pub trial_runs: u32,
    /// Instincts that gained evidence.
    pub instincts_updated: u32,
    pub proven: u32,
    pub retired: u32,
    pub pruned: u32,
    pub weak_areas: Vec<AreaScore>,
    /// How many cycles in a row, up to this one, found nothing changed and nothing to learn.
    pub idle_cycles: u32,
    pub warnings: Vec<String>,
    pub duration_ms: u64,
    /// The suite's run: interval, band, held-out score and counts of cases.
    pub run: Summary,
    /// Stands for the suite, the settings and memory as the cycle left them.
    pub fingerprint: Key,
}

impl Cycle {
    /// `earlier` is newest first.
    pub(super) fn new(number: u32, at: Timestamp, scope: &str, run: &Summary, earlier: &[Self]) -> Self {
        let samples: Vec<_> = earlier.iter().filter_map(|cycle| cycle.run.sample()).collect();
        let movement = run.sample().and_then(|sample| sample.movement(&samples));
        Self {
            number,
            at,
            scope: scope.to_owned(),
            score: run.score.unwrap_or_default(),
            previous_score: earlier.first().map(|cycle| cycle.score),
            trend: movement.map(|moved| moved.trend),
            significant: movement.is_some_and(|moved| moved.significant),
            lessons_added: 0,
            lessons_merged: 0,
            reflections_dropped: 0,
            reflections_waiting: 0,
            examples_added: 0,
            example_match: None,
            trial_runs: 0,
            instincts_updated: 0,
            proven: 0,
            retired: 0,
            pruned: 0,
            weak_areas: Vec::new(),
            idle_cycles: 0,
            warnings: run.warnings.clone(),
            duration_ms: 0,
            run: run.clone(),
            fingerprint: Key::default(),
        }
    }

    /// Errors beyond those that the suite had in the last cycle too.
    fn new_errors(&self, last: Option<&Self>) -> u32 {
        self.run.errors.saturating_sub(last.map_or(0, |last| last.run.errors))
    }

    pub(super) fn taught_nothing(&self, last: Option<&Self>) -> bool {
        let news = [self.lessons_added, self.examples_added, self.reflections_waiting, self.new_errors(last)];
        news == [0; 4] && !(self.significant && self.previous_score != Some(self.score))
    }

    /// Why the loop slows down after this cycle, if it does.
    pub fn idle_reason(&self) -> Option<&'static str> {
        (self.idle_cycles > 0).then_some(match self.run.total - self.run.passed {
            0 => "nothing has changed and every case passes",
            _ => "nothing has changed and nothing is left to learn from the failing cases",
        })
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cycle {}: {}", self.number, self.run)?;
        match self.trend {
            Some(trend @ Trend::Stable) => write!(f, ", {trend}")?,
            Some(trend) => {
                write!(f, ", {trend} ({})", if self.significant { "significant" } else { "within noise" })?
            }
            None => {}
        }
        write!(f, "; {} added", text::count(self.lessons_added, "lesson"))?;
        for (number, noun, fate) in [
            (self.examples_added, "example", "added"),
            (self.reflections_dropped, "unusable reflection", "dropped"),
            (self.proven, "instinct", "proven"),
            (self.retired, "instinct", "retired"),
            (self.pruned, "instinct", "pruned"),
        ] {
            if number > 0 {
                write!(f, ", {} {fate}", text::count(number, noun))?;
            }
        }
        let mut notes = self.idle_reason().into_iter().chain(self.warnings.iter().map(String::as_str));
        notes.try_for_each(|note| write!(f, "; {note}"))
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum LearnEvent<'a> {
    CycleComplete(&'a Cycle),
}

impl fmt::Display for LearnEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::CycleComplete(cycle) = self;
        cycle.fmt(f)
    }
}

impl Event for LearnEvent<'_> {
    fn source(&self) -> LoopKind {
        LoopKind::Learn
    }
}

pub(super) fn record(
    tx: &Tx<'_>,
    cycle: &mut Cycle,
    report: &mut Report,
    last: Option<&Cycle>,
) -> Result<()> {
    for result in &report.results {
        if let Some(passed) = result.passed() {
            memory::record_outcome(tx, &result.instincts, passed)?;
        }
    }
    eval::record(tx, report)?;
    cycle.run.id = report.summary.id;
    tx.execute(
        "INSERT INTO learn_cycles VALUES (?, ?, ?, ?, ?)",
        (cycle.number, Millis(cycle.at), &cycle.run.suite, &cycle.run.target, Json(&*cycle)),
    )?;
    // Evolve reverts fixes by this score, which must not move with the cases that an outage happened to spare.
    if cycle.new_errors(last) * 10 <= cycle.run.total {
        scores::record(tx, ScoreSource::Learn, ScoreKind::Dream, cycle.score / 10.0)?;
    }
    tx.emit(&LearnEvent::CycleComplete(cycle))
}

/// Numbers go on after pruning.
pub(super) fn next_number(db: &Connection) -> Result<u32> {
    let sql = "SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'learn_cycles'";
    Ok(db.query_row(sql, [], |row| row.get(0))?)
}

/// Cycles, newest first.
pub fn cycles(project: &Project, paging: Paging) -> Result<Page<Cycle>> {
    project.store.read(|db| {
        let items = select(db, "ORDER BY id DESC LIMIT ? OFFSET ?", [paging.limit, paging.offset])?;
        Ok(Page { items, total: db.query_row("SELECT count(*) FROM learn_cycles", [], |row| row.get(0))? })
    })
}

/// The last cycles of one suite and target, newest first.
pub(super) fn like(project: &Project, suite: &str, target: &str) -> Result<Vec<Cycle>> {
    let clause = "WHERE suite = ? AND target = ? ORDER BY id DESC LIMIT ?";
    project.store.read(|db| select(db, clause, (suite, target, COMPARED)))
}

fn select(db: &Connection, clause: &str, params: impl Params) -> Result<Vec<Cycle>> {
    let mut query = db.prepare_cached(&format!("SELECT body FROM learn_cycles {clause}"))?;
    Ok(query.query_map(params, |row| Ok(row.get::<_, Json<Cycle>>(0)?.0))?.collect::<Result<_, _>>()?)
}
