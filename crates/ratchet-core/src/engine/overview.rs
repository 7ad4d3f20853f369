//! The state of a project at a glance.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::budget::{self, Spend};
use crate::driver::{self, LoopStatus};
use crate::types::LoopKind;
use crate::work::attempts::{self, Attempt, AttemptState};
use crate::work::{Board, Counts, Run, TaskView};
use crate::{Project, Result};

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
    pub running: Vec<Attempt>,
    /// The work loop's present or last run.
    pub run: Option<Run>,
    pub today: Spend,
    pub day_budget_usd: f64,
}

/// `board` is the caller's, who may have it cached.
pub fn overview(project: &Project, board: Result<&Board, String>) -> Result<Overview> {
    let status = |&name| Ok((name, driver::status(&project.store, name)?));
    let loops: BTreeMap<_, _> = LoopKind::ALL.iter().map(status).collect::<Result<_>>()?;
    let (mut running, run) = project.store.read(|db| Ok((attempts::live(db)?, Run::latest(db)?)))?;
    let is_held = |attempt: &Attempt| matches!(attempt.state, AttemptState::Waiting | AttemptState::Blocked);
    running.retain(|attempt| loops[&LoopKind::Work].running && !is_held(attempt));
    Ok(Overview {
        tasks: board.as_ref().ok().map(|board| board.counts()),
        needs_person: board.iter().flat_map(|board| board.needing_a_person().take(MOST_LISTED)).collect(),
        backlog_error: board.err(),
        loops,
        running,
        run,
        today: budget::spent_today(project)?,
        day_budget_usd: project.settings.budget.day_usd,
    })
}
