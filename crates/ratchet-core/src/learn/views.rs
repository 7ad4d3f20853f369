//! The learn loop as front ends show it.

use std::collections::HashMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::{CYCLE_LOCK, Cycle, cycles};
use crate::driver::{self, LoopStatus};
use crate::eval::{self, Outcome};
use crate::memory::{self, Counts, Scope, State, Style};
use crate::stats::Tally;
use crate::store::{Page, Paging};
use crate::types::LoopKind;
use crate::{Project, Result};

const RECENT_CYCLES: u32 = 10;

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Status {
    #[serde(rename = "loop")]
    pub looping: LoopStatus,
    /// Whether a cycle is under way, the loop's or one that was asked for.
    pub in_cycle: bool,
    pub cycle_count: u32,
    /// Newest first. The first has the last score, the trend and the weak areas.
    pub recent_cycles: Vec<Cycle>,
    pub memory: Counts,
    /// What each style has been worth, for the last cycle's suite and target.
    pub styles: Vec<StyleStanding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct StyleStanding {
    pub style: Style,
    pub state: State,
    pub in_use: bool,
    /// Points of pass rate over proven rules alone, on the cases that chose it. The held-out score is the fair one.
    pub gain: f64,
    pub pairs: Tally,
}

/// How each case fared in the last cycles of one suite and target.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Grid {
    /// Their numbers, oldest first.
    pub cycles: Vec<u32>,
    pub rows: Page<GridRow>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct GridRow {
    pub id: String,
    pub name: String,
    pub area: String,
    pub held_out: bool,
    /// One for each cycle; null where the case did not run.
    pub outcomes: Vec<Option<Outcome>>,
}

pub fn status(project: &Project) -> Result<Status> {
    let recent_cycles = cycles(project, Paging::first(RECENT_CYCLES))?.items;
    let scopes = memory::scopes(project)?;
    let styles = recent_cycles.first().and_then(|last| {
        Some(standings(scopes.iter().find(|scope| scope.name == last.scope)?, &last.run.target))
    });
    Ok(Status {
        looping: driver::status(&project.store, LoopKind::Learn)?,
        in_cycle: project.store.is_locked(CYCLE_LOCK)?,
        cycle_count: project.store.read(cycles::next_number)? - 1,
        recent_cycles,
        memory: memory::counts(project)?,
        styles: styles.unwrap_or_default(),
    })
}

fn standings(scope: &Scope, target: &str) -> Vec<StyleStanding> {
    let standing = |&style| {
        let record = scope.record(target, style);
        let (pairs, in_use) = (record.evidence.pairs, scope.best_style(target) == Some(style));
        StyleStanding { style, state: record.state, in_use, gain: pairs.gain(), pairs }
    };
    Style::ALL.iter().map(standing).filter(|standing| standing.pairs.pairs() > 0).collect()
}

/// The newest cycle's cases, over the last ten cycles like it.
pub fn grid(project: &Project, paging: Paging) -> Result<Grid> {
    let shown = match cycles(project, Paging::first(1))?.items.pop() {
        Some(last) => cycles::like(project, &last.run.suite, &last.run.target)?,
        None => Vec::new(),
    };
    let mut runs = Vec::new();
    for cycle in shown.iter().rev() {
        runs.push(eval::report(project, cycle.run.id)?.results);
    }
    let outcomes: Vec<HashMap<_, _>> = runs
        .iter()
        .map(|run| run.iter().map(|case| ((&case.id, &case.name), case.outcome)).collect())
        .collect();
    let newest = runs.last().map_or(&[][..], Vec::as_slice);
    let rows = newest.iter().skip(paging.offset as usize).take(paging.limit as usize).map(|case| GridRow {
        id: case.id.clone(),
        name: case.name.clone(),
        area: case.area.clone(),
        held_out: case.held_out,
        outcomes: outcomes.iter().map(|run| run.get(&(&case.id, &case.name)).copied()).collect(),
    });
    let rows = Page { items: rows.collect(), total: newest.len() as u32 };
    Ok(Grid { cycles: shown.iter().rev().map(|cycle| cycle.number).collect(), rows })
}
