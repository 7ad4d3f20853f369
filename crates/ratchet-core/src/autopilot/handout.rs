//! A task as it was handed to the agent, with the state of the checkout at that moment.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::state::State;
use crate::git::Repo;
use crate::redact::redact;
use crate::types::{Oid, TaskId};
use crate::work::attempts::Claim;
use crate::work::{Board, prompt};
use crate::{Project, Result, backlog};

const BASE_PIN: &str = "autopilot/base";

/// What the agent is asked for, and what it will be judged by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Terms {
    /// One task, or those that write failing tests and then the one that makes them pass.
    pub claims: Vec<Claim>,
    pub body: String,
    briefing: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Handout {
    pub terms: Terms,
    pub at: Timestamp,
    /// None where there is no commit to build a snapshot on.
    pub base: Option<Oid>,
    /// The gate refused a change, which is still in the checkout.
    pub refused: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    pub task_id: TaskId,
    pub subject: String,
    pub instructions: String,
}

impl Terms {
    pub fn of(project: &Project, board: &Board, positions: &[usize]) -> Result<Self> {
        let (mut briefings, mut bodies) = (Vec::new(), Vec::new());
        for &at in positions {
            let (backlog, task) = (&*board.backlog, board.task(at));
            let note = board.record(at).and_then(|record| record.note.as_deref());
            let context_files = &backlog::context_files(project, task);
            briefings.push(
                prompt::Briefing { backlog, task, context_files, note, instincts: "", broken_check: None }
                    .render(),
            );
            bodies.push(prompt::body(backlog, task));
        }
        Ok(Self {
            claims: positions.iter().map(|&at| board.task(at).into()).collect(),
            body: redact(&bodies.join("\n\n")).into_owned(),
            briefing: redact(&briefings.join("\n")).into_owned(),
        })
    }

    /// The task that gives the attempt its name.
    pub fn named(&self) -> &Claim {
        self.claims.last().expect("terms have a task")
    }

    pub fn id(&self) -> &TaskId {
        &self.named().task.id
    }

    pub fn offer(&self) -> Offer {
        let (id, briefing) = (self.id(), &self.briefing);
        let instructions = format!(
            "{briefing}\nDo this task and no other. Where a test can show that it is done, add one. Do not tick its \
             box: call ratchet's `task_complete` tool with taskId \"{id}\", which runs the checks and ticks it."
        );
        Offer { task_id: id.clone(), subject: self.named().title.clone(), instructions }
    }
}

/// Records that the agent has the task. Until it is settled, its terms and its base stay as they were
/// first, so that rewording the task or asking for it again hides no change from the gate.
pub(super) fn hand_out(project: &Project, terms: &Terms) -> Result<Offer> {
    let state = project.store.read(State::read)?;
    let timeout = state.timeout();
    let is_recent = |handout: &Handout| project.now().duration_since(handout.at).unsigned_abs() < timeout;
    let base = match state.handout.filter(is_recent) {
        Some(handout) if handout.terms.named().task == terms.named().task => {
            let is_same = handout.terms.named().fingerprint == terms.named().fingerprint;
            // A person's note may have been added since.
            return Ok(if is_same { terms.offer() } else { handout.terms.offer() });
        }
        // What was done for a task that was never settled is still in the checkout, and has passed no gate.
        Some(handout) if handout.refused || state.enabled => handout.base,
        _ => snapshot(project)?,
    };
    State::update(project, |tx, state| {
        let refused = state.handout.as_ref().is_some_and(|old| old.refused && old.base == base);
        state.handout = Some(Handout { terms: terms.clone(), at: tx.now, base, refused });
        Ok(terms.offer())
    })
}

fn snapshot(project: &Project) -> Result<Option<Oid>> {
    if project.git.is_none() {
        return Ok(None);
    }
    let repo = Repo::open(project)?;
    if repo.resolve("HEAD")?.is_none() {
        return Ok(None);
    }
    let _alone = project.store.lock("autopilot-snapshot")?;
    let base = repo.snapshot_checkout()?;
    repo.pin(BASE_PIN, &base)?;
    Ok(Some(base))
}
