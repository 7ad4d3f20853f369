//! What a run came to: what landed on what proof, what is left and why, and what it cost.

use serde::Serialize;
use utoipa::ToSchema;

use super::attempts::{self, AttemptState};
use super::board::{Board, TaskView};
use super::runs::{Run, StopReason};
use crate::budget::{self, Spend};
use crate::text::count;
use crate::types::{LoopKind, Oid, Proof, TaskId};
use crate::{Project, Result};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Summary {
    /// Tasks that landed in this run.
    pub landed: u32,
    /// Tasks that are parked now, by this run or an earlier one.
    pub parked: u32,
    /// Tasks that are open or waiting.
    pub remaining: u32,
    pub iterations: u32,
    /// Null when it is unknown.
    pub cost_usd: Option<f64>,
    pub stop_reason: StopReason,
    pub stop_detail: Option<String>,
    pub seconds: f64,
    pub spend: Spend,
    pub landings: Vec<Landing>,
    /// Parked and waiting tasks.
    pub needs_person: Vec<TaskView>,
    /// Optional work that a review against the requirements found to be missing.
    pub proposed: Vec<String>,
    /// The address of the pull request, if one was asked for.
    pub pull_request: Option<String>,
    /// What ended the run or failed after it, and the next step.
    pub error: Option<String>,
    pub hint: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Landing {
    pub task: TaskId,
    pub title: String,
    pub proof: Proof,
    pub commit: Option<Oid>,
    /// The project had no check, so only the task's own proof stands behind it.
    pub unchecked: bool,
    pub spend: Spend,
}

impl Summary {
    pub(super) fn of(project: &Project, run: &Run, stop_reason: StopReason, board: &Board) -> Result<Self> {
        let mut landings = Vec::new();
        for attempt in project.store.read(|db| attempts::of_run(db, run.id))? {
            let (AttemptState::Landed, Some(proof)) = (attempt.state, attempt.proof) else { continue };
            for claim in &attempt.details.tasks {
                landings.push(Landing {
                    task: claim.task.id.clone(),
                    title: claim.title.clone(),
                    proof,
                    commit: attempt.landed.clone(),
                    unchecked: attempt.details.unchecked,
                    spend: budget::spent_by_subject(project, LoopKind::Work, &claim.task.id)?,
                });
            }
        }
        let (counts, spend) = (board.counts(), budget::spent_by_run(project, LoopKind::Work, run.id)?);
        Ok(Self {
            landed: landings.len() as u32,
            parked: counts.parked,
            remaining: counts.remaining(),
            iterations: run.iterations,
            cost_usd: spend.cost_usd,
            stop_reason,
            stop_detail: run.stop_detail.clone(),
            seconds: run.worked().as_secs_f64(),
            spend,
            landings,
            needs_person: board.needing_a_person().collect(),
            proposed: Vec::new(),
            pull_request: None,
            error: None,
            hint: None,
        })
    }

    /// "9 tasks landed, 1 parked; cost $1.20".
    pub fn headline(&self) -> String {
        let others = [(self.parked, "parked"), (self.remaining, "left")];
        let others = others
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!(", {number} {what}"));
        let cause = self.why_stopped().map(|why| format!("; {why}")).unwrap_or_default();
        format!(
            "{} landed{}; cost {}{cause}",
            count(self.landed, "task"),
            others.collect::<String>(),
            self.spend
        )
    }

    /// Why it stopped while there was work to do.
    pub fn why_stopped(&self) -> Option<String> {
        match self.stop_reason {
            StopReason::Complete | StopReason::NothingReady | StopReason::Error => None,
            StopReason::MaxIterations => {
                Some(format!("stopped at the limit of {}", count(self.iterations, "iteration")))
            }
            StopReason::Timeout => Some("stopped at the time limit".to_owned()),
            StopReason::Interrupted => Some("interrupted".to_owned()),
            StopReason::Budget | StopReason::Outage => {
                self.stop_detail.as_ref().map(|detail| format!("stopped: {detail}"))
            }
        }
    }

    /// The text of a pull request. Tasks' words stand in code spans, so that they mention and link nothing.
    pub fn markdown(&self) -> String {
        let quoted = |words: &str| format!("`{}`", crate::text::one_line(words, 200).replace('`', "'"));
        let mut lines = vec![format!("{}.\n", self.headline())];
        for Landing { title, proof, commit, unchecked, .. } in &self.landings {
            let commit = commit.as_ref().map_or("no commit", Oid::short);
            let caveat = if *unchecked { ", with no project check" } else { "" };
            lines.push(format!("- {} ({commit}, {proof}{caveat})", quoted(title)));
        }
        if !self.needs_person.is_empty() {
            lines.push("\nNot done:\n".to_owned());
        }
        for TaskView { title, status, reason, .. } in &self.needs_person {
            lines.push(format!(
                "- {} is {status}: {}",
                quoted(title),
                quoted(reason.as_deref().unwrap_or_default())
            ));
        }
        crate::redact::redact(&lines.join("\n")).into_owned()
    }
}
