//! Keeps or reverts a candidate without touching the user's own work.
//!
//! [`seal`] makes the final commits, and [`land`] moves a branch over them. The branch, the index and
//! the files move in one child process that outlives a kill of ratchet, so the user never finds them
//! apart. [`recover`] then only has to learn how it ended.

mod checkout;
mod mover;
mod obstacles;
mod seal;
#[cfg(test)]
mod tests;
mod ticks;

use std::path::PathBuf;

pub use seal::{Sealed, needs_slot, seal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use ticks::Tick;

use self::checkout::Update;
use self::mover::Mover;
use crate::git::{Rebased, Repo, Target};
use crate::store::Tx;
use crate::types::{Candidate, Oid};
use crate::{Error, Project, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan<P> {
    pub target: Target,
    /// Where the target must still be.
    pub from: Oid,
    /// A descendant of `from`, or `from` itself when only the record is to change.
    pub to: Oid,
    /// The ticks that the commits hold. They also go into a backlog that has uncommitted edits.
    pub ticks: Vec<Tick>,
    /// What the caller needs in order to record the landing, after a restart too.
    pub payload: P,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Landed,
    /// The target is no longer at `from`, or the user has just changed the checkout. Nothing was changed.
    Moved,
    /// The user's own work is in the way, and nothing was changed.
    Blocked(String),
}

/// Lands `plan`, and runs `record` exactly once if it does: here, or after a crash in [`recover`].
/// `kind` names the caller's landings, and their crash points.
pub fn land<P: Serialize>(
    project: &Project,
    repo: &Repo,
    kind: &'static str,
    plan: Plan<P>,
    record: impl FnOnce(&Tx<'_>, &Plan<P>) -> Result<()>,
) -> Result<Outcome> {
    let mover = Mover::wait(project, repo, kind)?;
    if repo.tip(&plan.target)? != plan.from {
        return Ok(Outcome::Moved);
    }
    repo.sync(&plan.to, Some(&plan.from))?;
    let update = match Update::work_out(repo, &plan)? {
        Ok(update) => update,
        Err(obstacle) => return Ok(Outcome::Blocked(obstacle)),
    };
    let act = |plan: &Plan<P>| update.carry_out(&mover, plan);
    project.store.intend(
        kind,
        plan,
        act,
        |tx, plan, outcome| if *outcome == Outcome::Landed { record(tx, plan) } else { Ok(()) },
    )
}

/// Finishes the landings of `kind` that a crash left unrecorded. Call it before anything else on start.
pub fn recover<P: DeserializeOwned>(
    project: &Project,
    repo: &Repo,
    kind: &'static str,
    record: impl Fn(&Tx<'_>, &Plan<P>) -> Result<()>,
) -> Result<()> {
    let mover = Mover::wait(project, repo, kind)?;
    for intent in project.store.unfinished::<Plan<P>>(kind)? {
        let act = |plan: &Plan<P>| {
            mover.remove_locks_of(plan)?;
            let tip = repo.resolve(&plan.target.ref_name())?;
            let landed =
                tip.as_ref().map(|tip| repo.is_ancestor(&plan.to, tip)).transpose()?.unwrap_or(false);
            if landed {
                checkout::roll_forward(&mover, plan)?;
            }
            Ok(landed || mover.has_moved_branch(plan))
        };
        project.store.carry_out(
            intent,
            act,
            |tx, plan, landed| if *landed { record(tx, plan) } else { Ok(()) },
        )?;
    }
    Ok(())
}

/// Why landing `candidate` now would be `Blocked`, for a caller that wants to know before it runs a check.
/// Changes to `backlog_files` are left for [`land`] to judge.
pub fn obstacle(
    repo: &Repo,
    target: &Target,
    candidate: &Candidate,
    backlog_files: &[PathBuf],
) -> Result<Option<String>> {
    let Some(checkout) = repo.checkout_of(target)? else { return Ok(obstacles::without_checkout(target)) };
    let mut changes = repo.changes(&candidate.base, &candidate.commit)?;
    changes.retain(|change| !backlog_files.contains(&change.path));
    Ok(obstacles::inspect(repo, &checkout, &repo.tip(target)?, &changes, &[])?.err())
}

/// The tree of `onto` without what `commit` changed. Its changes to `but` stay.
pub fn revert(repo: &Repo, commit: &Oid, onto: &Oid, but: &[PathBuf]) -> Result<Rebased> {
    let parent = repo
        .parent(commit)?
        .ok_or_else(|| Error::not_found(format!("the commit {} has no parent", commit.short())))?;
    let keep = |path: &PathBuf| Ok(crate::git::Edit::Set(path.clone(), repo.entry(commit, path)?));
    let before = repo.edit_tree(&parent, &but.iter().map(keep).collect::<Result<Vec<_>>>()?)?;
    repo.rebase(&Candidate { base: commit.clone(), commit: repo.commit(&before, commit, "Revert")? }, onto)
}
