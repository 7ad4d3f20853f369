//! Takes a fix back, from under whatever came later. No model is asked.

use super::apply::{RACES, TRAILER};
use super::fix::{Fix, FixResult};
use super::workshop::Workshop;
use super::{blacklist, reload};
use crate::git::{Rebased, Target};
use crate::host::Cancel;
use crate::landing::{self, Outcome, Sealed};
use crate::types::Oid;
use crate::{Error, Result};

impl Workshop {
    /// Reverts it on its own branch, and on the one that the user has made from that or merged it into.
    pub(super) fn revert(&self, fix: &mut Fix, why: &str, cancel: &Cancel) -> Result<()> {
        let Some(commit) = fix.commit.clone() else { return Ok(()) };
        let present = self.repo.target(None)?;
        let own = match fix.probation.as_ref().and_then(|probation| probation.branch.as_deref()) {
            Some(name) if self.repo.resolve(&format!("refs/heads/{name}"))?.is_some() => {
                self.repo.target(Some(name))?
            }
            _ => present.clone(),
        };
        // This one goes first and records no result, so that a kill between the two loses neither.
        if present != own
            && present != Target::Detached
            && self.copy_of(fix, &commit, &self.repo.tip(&present)?)?.is_some()
        {
            self.revert_on(&present, fix, &commit, why, |_| fix.clone(), cancel)?;
        }
        let reverted = |revert_commit: Option<Oid>| {
            let gone = if revert_commit.is_some() { "" } else { "; its change was gone already" };
            let mut reverted = Fix { revert_commit, ..fix.clone() };
            reverted.set(FixResult::Reverted, format!("{why}{gone}"));
            reverted
        };
        *fix = self.revert_on(&own, fix, &commit, why, reverted, cancel)?;
        self.reload(cancel)?;
        let never_ran = fix.probation.as_ref().is_some_and(|probation| !probation.settled);
        if never_ran && fix.result == FixResult::Reverted && reload::is_due(&self.project)? {
            // The reload fails without it too, so nothing is known against the change.
            self.project.store.write(|tx| blacklist::forgive_change(tx, &fix.id))?;
        }
        Ok(())
    }

    /// Undoes what `commit` itself changed. A copy of it may hold the user's work too, after an amend or a squash.
    fn revert_on(
        &self,
        target: &Target,
        fix: &Fix,
        commit: &Oid,
        why: &str,
        recorded: impl Fn(Option<Oid>) -> Fix,
        cancel: &Cancel,
    ) -> Result<Fix> {
        let id = &fix.id;
        let must = |cause: &str| format!("{id} must be reverted ({why}), but {cause}");
        let stuck = |cause: &str| {
            Error::conflict(must(cause)).with_hint(format!(
                "run `git revert {}`, settle the conflict and run `ratchet undo {id}`; or keep it with `ratchet approve {id}`",
                commit.short()
            ))
        };
        for _ in 0..RACES {
            let tip = self.repo.tip(target)?;
            let copy = self.copy_of(fix, commit, &tip)?.unwrap_or_else(|| commit.clone());
            let revert = match landing::revert(&self.repo, commit, &tip, &[])? {
                Rebased::Merged(tree) if tree != self.repo.tree_id(&tip)? => {
                    let message = format!(
                        "Revert \"{}\"\n\nThis reverts commit {commit}: {why}.\n\nRatchet-Revert: {id}\n",
                        fix.description
                    );
                    match landing::seal(&self.repo, None, &tree, &tip, &message, cancel)? {
                        Sealed::Commit(revert) => Some(revert),
                        Sealed::Refused { reason, .. } => return Err(stuck(&reason)),
                    }
                }
                Rebased::Conflict(conflict) if !self.was_reverted_by_hand([commit, &copy], &tip)? => {
                    return Err(stuck(&format!("the revert {conflict}")));
                }
                _ => None,
            };
            let payload = recorded(revert.clone());
            match self.land(target.clone(), tip.clone(), revert.unwrap_or(tip), &payload)? {
                Outcome::Landed => return Ok(payload),
                Outcome::Moved => {}
                // A rebase or another git will end by itself, so an unattended loop tries again.
                Outcome::Blocked(obstacle) if self.git_is_busy(target)? => {
                    return Err(Error::system(must(&obstacle)));
                }
                Outcome::Blocked(obstacle) => {
                    return Err(Error::conflict(must(&obstacle)).with_hint(format!(
                        "then start evolve again, or keep it with `ratchet approve {id}`"
                    )));
                }
            }
        }
        Err(Error::system(format!("the branch keeps moving under the revert of {id}")))
    }

    /// The fix's commit in the history of `tip`, or what the user's rebase made of it.
    fn copy_of(&self, fix: &Fix, commit: &Oid, tip: &Oid) -> Result<Option<Oid>> {
        if self.repo.is_ancestor(commit, tip)? {
            return Ok(Some(commit.clone()));
        }
        self.repo.find_by_trailer(tip, TRAILER, &fix.id)
    }

    fn git_is_busy(&self, target: &Target) -> Result<bool> {
        let checkout = self.repo.checkout_of(target)?;
        Ok(checkout.is_some_and(|it| it.operation().is_some() || it.git_dir.join("index.lock").exists()))
    }

    /// Whether `git revert` was run on one of `commits`, whatever the person then made of the conflict.
    fn was_reverted_by_hand(&self, commits: [&Oid; 2], tip: &Oid) -> Result<bool> {
        let named = commits.map(|commit| format!("--grep=This reverts commit {commit}"));
        let search = self.repo.git(["rev-list", "-1", "--fixed-strings"]).args(named);
        Ok(!search.args([format!("{}..{tip}", commits[0])]).text()?.is_empty())
    }
}
