//! Takes up what the last run left: a landing cut short, attempts with no worker, changes that were blocked.

use std::path::PathBuf;

use super::attempts::{self, Attempt, AttemptState};
use super::shop::Shop;
use super::wanted::UNWANTED;
use super::{outcome, queue, undo};
use crate::{Result, landing};

/// Only for the owner of the work loop, before it starts anything.
pub(super) fn reconcile(shop: &Shop) -> Result<()> {
    let project = &shop.project;
    landing::recover(project, &shop.repo, queue::LANDING, queue::record)?;
    undo::recover(project, &shop.repo)?;
    outcome::pay_ticks(project)?;
    for mut attempt in in_state(shop, AttemptState::Running)? {
        project.store.write(|tx| {
            outcome::leave_undecided(tx, &mut attempt, "ratchet was killed while the agent ran")
        })?;
    }
    Ok(())
}

/// Queues again each blocked change that nothing of the user's is in the way of any more, and returns whether
/// there was one. Some obstacles show only on landing; `hopeful` tries those changes too.
pub(super) fn unblock(shop: &Shop, hopeful: bool) -> Result<bool> {
    let mut queued = false;
    for mut attempt in in_state(shop, AttemptState::Blocked)? {
        if shop.owns(&attempt)
            && (hopeful || !attempt.details.hidden_obstacle)
            && !has_obstacle(shop, &attempt)?
        {
            attempt.state = AttemptState::Queued;
            shop.project.store.write(|tx| attempt.save(tx))?;
            queued = true;
        }
    }
    Ok(queued)
}

/// Looks for the user's work in the attempt's way, but not for edits to a backlog that cannot be joined with it.
pub(super) fn has_obstacle(shop: &Shop, attempt: &Attempt) -> Result<bool> {
    let Some(candidate) = &attempt.details.candidate else { return Ok(false) };
    let files: Vec<_> =
        attempt.details.tasks.iter().filter_map(|claim| claim.task.place.file().map(PathBuf::from)).collect();
    Ok(landing::obstacle(&shop.repo, &shop.target, candidate, &files)?.is_some())
}

/// Puts away an attempt that no worker has, and that this run must not go on with. Returns whether it had to.
pub(super) fn set_aside(shop: &Shop, mut attempt: Attempt) -> Result<bool> {
    let elsewhere = attempt.details.branch.clone().filter(|_| !shop.owns(&attempt));
    let made_for = |branch| {
        format!(
            "it was made for the branch {branch}, where `ratchet approve` or a run on that branch lands it"
        )
    };
    match (attempt.state, elsewhere) {
        // One that waits for a person costs nothing, and its task may be on another branch.
        (AttemptState::Waiting, _) | (AttemptState::Blocked, Some(_)) => return Ok(false),
        (AttemptState::Queued, Some(branch)) => {
            shop.project.store.write(|tx| {
                outcome::wait_for_person(tx, &mut attempt, AttemptState::Blocked, &made_for(branch))
            })?;
        }
        (_, branch) => {
            let reason =
                branch.map_or(UNWANTED.to_owned(), |branch| format!("it was made for the branch {branch}"));
            shop.project.store.write(|tx| outcome::leave_undecided(tx, &mut attempt, &reason))?;
        }
    }
    Ok(true)
}

pub(super) fn in_state(shop: &Shop, state: AttemptState) -> Result<Vec<Attempt>> {
    let live = shop.project.store.read(attempts::live)?;
    Ok(live.into_iter().filter(|attempt| attempt.state == state && attempt.is_ours()).collect())
}
