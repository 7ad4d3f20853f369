//! The state of a project at a glance.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::budget::{self, Spend};
use crate::driver::{self, LoopStatus};
use crate::evolve::{self, Fix};
use crate::types::LoopKind;
use crate::work::attempts::{self, Attempt, AttemptState};
use crate::work::{Board, Counts, Run, TaskView};
use crate::{Project, Result, autopilot};

/// More tasks than this are not listed as needing a person; the counts have them all.
const MOST_LISTED: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Overview {
    pub loops: BTreeMap<LoopKind, LoopStatus>,
    /// Null when the backlog cannot be read.
    pub tasks: Option<Counts>,
    pub backlog_error: Option<String>,
    /// Waiting and parked tasks.
    pub needs_person: Vec<TaskView>,
    /// Fixes that wait for `approve`.
    pub fixes_waiting: Vec<Fix>,
    pub running: Vec<Attempt>,
    /// The work loop's present or last run.
    pub run: Option<Run>,
    pub today: Spend,
    pub day_budget_usd: f64,
}

/// `board` is called only when there are tasks to list, since the counts alone are cached.
pub fn overview(project: &Project, board: impl FnOnce() -> Result<Board>) -> Result<Overview> {
    let status = |&name| Ok((name, driver::status(&project.store, name)?));
    let loops: BTreeMap<_, _> = LoopKind::ALL.iter().map(status).collect::<Result<_>>()?;
    let (mut running, run) = project.store.read(|db| Ok((attempts::live(db)?, Run::latest(db)?)))?;
    let is_held = |attempt: &Attempt| matches!(attempt.state, AttemptState::Waiting | AttemptState::Blocked);
    running.retain(|attempt| loops[&LoopKind::Work].running && !is_held(attempt));
    let tasks = autopilot::summary(project).map(|summary| summary.counts);
    let board =
        tasks.as_ref().is_ok_and(|counts| counts.waiting + counts.parked > 0).then(board).transpose()?;
    Ok(Overview {
        tasks: tasks.as_ref().ok().copied(),
        needs_person: board.iter().flat_map(|board| board.needing_a_person().take(MOST_LISTED)).collect(),
        backlog_error: tasks.err().map(|error| error.to_string()),
        fixes_waiting: evolve::waiting(project)?,
        loops,
        running,
        run,
        today: budget::spent_today(project)?,
        day_budget_usd: project.settings.budget.day_usd,
    })
}
