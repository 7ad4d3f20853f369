//! The prediction: what the loop would do now, why, and how likely that is to land.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::board::{Board, Status};
use super::history::History;
use super::schedule::{self, Pick};
use crate::backlog::Priority;
use crate::text::count;
use crate::types::TaskId;
use crate::{Project, Result, word_enum};

/// Holds why nothing can land, while the project's check fails whatever the change.
pub(super) const BROKEN_CHECK: &str = "work.broken_check";

word_enum! {
    pub enum Action {
        Work = "work",
        Retry = "retry",
        MendCheck = "mend_check",
        Wait = "wait",
        Nothing = "none",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Prediction {
    pub action: Action,
    pub task: Option<TaskId>,
    pub title: Option<String>,
    pub reason: String,
    /// The chance that the attempt lands, from this project's recorded outcomes; 1 when there is no attempt to make.
    pub confidence: f64,
    /// How many recorded outcomes the confidence rests on.
    pub outcomes: u32,
    pub remaining: u32,
}

impl Board {
    pub fn next(&self, project: &Project) -> Result<Prediction> {
        self.next_with_pick(project).map(|(prediction, _)| prediction)
    }

    pub(crate) fn next_with_pick(&self, project: &Project) -> Result<(Prediction, Option<Pick>)> {
        let history = project.store.read(History::read)?;
        let pick = schedule::choose(self, &history);
        Ok((predict(self, &history, pick.as_ref(), project.store.state(BROKEN_CHECK)?), pick))
    }
}

fn predict(
    board: &Board,
    history: &History,
    pick: Option<&Pick>,
    broken_check: Option<String>,
) -> Prediction {
    let remaining = board.counts().remaining();
    let plain = |action, reason| Prediction {
        action,
        task: None,
        title: None,
        reason,
        confidence: 1.0,
        outcomes: 0,
        remaining,
    };
    let Some(pick) = pick else {
        return plain(if remaining == 0 { Action::Nothing } else { Action::Wait }, why_idle(board));
    };
    let task = board.task(pick.tasks[0]);
    let failures = board.record(pick.tasks[0]).map_or(0, |record| record.failures);
    let (action, tally, kind) = match failures {
        0 => (Action::Work, history.first_attempts, "first attempts"),
        _ => (Action::Retry, history.retries, "retries"),
    };
    let odds = match tally.decided {
        0 => format!("no {kind} are recorded here yet"),
        decided => format!("{} of {decided} recent {kind} landed", tally.landed),
    };
    let (action, why) = match broken_check {
        Some(why) => (Action::MendCheck, format!("nothing can land until the check is mended: {why}")),
        None => (action, why_picked(board, pick, failures)),
    };
    Prediction {
        task: Some(task.id.clone()),
        title: Some(task.title.to_string()),
        confidence: tally.chance(),
        outcomes: tally.decided,
        ..plain(action, format!("{why}; {odds}"))
    }
}

fn why_picked(board: &Board, pick: &Pick, failures: u32) -> String {
    let priority = board.task(pick.tasks[0]).priority;
    let outranks = |other: Priority| priority < other;
    let reasons = [
        (failures > 0).then(|| format!("it has failed {}, and has attempts left", count(failures, "time"))),
        board
            .ready()
            .any(|at| outranks(board.task(at).priority))
            .then(|| "it has the highest priority".to_owned()),
        (pick.chain > 0).then(|| format!("a chain of {} waits for it", count(pick.chain, "task"))),
        pick.avoids_conflict.then(|| "it keeps clear of the files that running tasks touch".to_owned()),
        (pick.tasks.len() > 1).then(|| format!("it lands together with {}", board.task(pick.named()).id)),
    ];
    let reasons: Vec<_> = reasons.into_iter().flatten().collect();
    if reasons.is_empty() { "it is the first ready task".to_owned() } else { reasons.join(", and ") }
}

fn why_idle(board: &Board) -> String {
    let counts = board.counts();
    let parts = [
        (counts.running, "running"),
        (counts.waiting, "waiting for a person"),
        (counts.parked, "parked"),
        (counts.open, "behind other tasks"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("{number} {what}"))
        .collect();
    match board.with_status(Status::Done).next() {
        _ if !parts.is_empty() => format!("no task is ready: {}", parts.join(", ")),
        _ if counts.skipped > 0 => "every task is done or skipped".to_owned(),
        Some(_) => "every task is done".to_owned(),
        None => "the backlog has no tasks".to_owned(),
    }
}
