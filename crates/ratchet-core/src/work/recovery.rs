//! Takes up what the last run left: a landing cut short, attempts with no worker, changes that were blocked.

use std::path::PathBuf;

use super::attempts::{self, Attempt, AttemptState};
use super::shop::Shop;
use super::{outcome, queue, undo};
use crate::{Result, landing};

/// Only for the owner of the work loop, before it starts anything.
pub(super) fn reconcile(shop: &Shop) -> Result<()> {
    let project = &shop.project;
    landing::recover(project, &shop.repo, queue::LANDING, queue::record)?;
    undo::recover(shop)?;
    outcome::pay_ticks(project)?;
    for mut attempt in in_state(shop, AttemptState::Running)? {
        project.store.write(|tx| {
            outcome::leave_undecided(tx, &mut attempt, "ratchet was killed while the agent ran")
        })?;
    }
    Ok(())
}

/// Queues again each blocked change that nothing of the user's is in the way of any more.
/// Whether their edits to a backlog can be joined shows only on landing; `hopeful` tries those too.
pub(super) fn unblock(shop: &Shop, hopeful: bool) -> Result<()> {
    for mut attempt in in_state(shop, AttemptState::Blocked)? {
        let files = attempt.details.tasks.iter().filter_map(|claim| claim.task.place.file());
        let passed_over: Vec<_> = files.filter(|_| hopeful).map(PathBuf::from).collect();
        let obstacle = |candidate| landing::obstacle(&shop.repo, &shop.target, candidate, &passed_over);
        let is_free = match &attempt.details.candidate {
            Some(candidate) => obstacle(candidate)?.is_none(),
            None => hopeful,
        };
        if is_free {
            attempt.state = AttemptState::Queued;
            shop.project.store.write(|tx| attempt.save(tx))?;
        }
    }
    Ok(())
}

fn in_state(shop: &Shop, state: AttemptState) -> Result<Vec<Attempt>> {
    let live = shop.project.store.read(attempts::live)?;
    Ok(live.into_iter().filter(|attempt| attempt.state == state && attempt.is_ours()).collect())
}
