//! Lands a fix or its revert, and reloads the service after either.

use std::fmt::Write;

use super::events::EvolveEvent;
use super::fix::{Fix, FixGate, FixResult, FixWait, GateVerdict};
use super::workshop::Workshop;
use super::{failures, ledger, observe, probation};
use crate::git::{Rebased, Target};
use crate::host::{Cancel, crash_point};
use crate::landing::{self, Outcome, Plan, Sealed};
use crate::process::{Job, Profile, Sandbox};
use crate::store::Tx;
use crate::types::{Candidate, Oid};
use crate::{Error, Result, text};

const LANDING: &str = "evolve";
const TRAILER: &str = "Ratchet-Fix";
const RELOAD_IS_DUE: &str = "evolve.reload_is_due";
/// How often the branch may move under one landing before it is left for the next cycle.
const RACES: usize = 3;

/// The payload is the fix as it is once the commit has landed.
fn record(tx: &Tx<'_>, plan: &Plan<Fix>) -> Result<()> {
    let fix = &plan.payload;
    let was_on_probation = ledger::on_probation(tx)?.is_some_and(|watched| watched.id == fix.id);
    if let Some(probation) = fix.probation.as_ref().filter(|_| was_on_probation) {
        failures::set_aside_since(tx, probation.started)?;
    }
    ledger::save(tx, fix)?;
    tx.set_state(RELOAD_IS_DUE, &true)
}

impl Workshop {
    pub(super) fn recover(&self, cancel: &Cancel) -> Result<()> {
        landing::recover(&self.project, &self.repo, LANDING, record)?;
        self.reload(cancel)
    }

    /// Takes a waiting fix through its open gates, and applies it if they let it and no other is on probation.
    pub(super) fn advance(&self, fix: &mut Fix, cancel: &Cancel) -> Result<()> {
        let Some(candidate) = &fix.candidate else { return Ok(()) };
        self.repo.pin(&fix.pin(), &candidate.commit)?;
        for _ in 0..RACES {
            let target = self.repo.target(None)?;
            let gated = self.run_gates(fix, &self.repo.tip(&target)?, cancel);
            crash_point("evolve.gated");
            let its_turn = gated.is_ok() && self.project.store.read(ledger::on_probation)?.is_none();
            if !its_turn || fix.waits_for != Some(FixWait::Turn) {
                return self.save(fix).and(gated);
            }
            if self.apply(fix, target, cancel)? {
                return self.save(fix).and_then(|()| self.reload(cancel)).and_then(|()| self.refresh(fix));
            }
        }
        fix.wait(FixWait::Turn, "the branch keeps moving");
        self.save(fix)
    }

    fn refresh(&self, fix: &mut Fix) -> Result<()> {
        *fix = ledger::show(&self.project, &fix.id)?.fix;
        Ok(())
    }

    /// False if the branch moved meanwhile.
    fn apply(&self, fix: &mut Fix, target: Target, cancel: &Cancel) -> Result<bool> {
        let Some(candidate) = fix.candidate.clone() else { return Ok(true) };
        let Some(commit) = self.seal(fix, &candidate, cancel)? else { return Ok(true) };
        self.repo.pin(&fix.pin(), &commit)?;
        let mut applied = fix.clone();
        applied.set(FixResult::Applied, "on probation");
        let landed = Candidate { base: candidate.base.clone(), commit: commit.clone() };
        applied.probation = Some(probation::begin(&self.project, fix, &self.patch(fix, &landed)?, &target)?);
        applied.commit = Some(commit.clone());
        match self.land(target, candidate.base, commit, &applied)? {
            Outcome::Landed => *fix = applied,
            Outcome::Moved => return Ok(false),
            Outcome::Blocked(why) => fix.wait(FixWait::Turn, why),
        }
        Ok(true)
    }

    fn land(&self, target: Target, from: Oid, to: Oid, fix: &Fix) -> Result<Outcome> {
        let plan = Plan { target, from, to, ticks: Vec::new(), payload: fix.clone() };
        landing::land(&self.project, &self.repo, LANDING, plan, record)
    }

    /// The final commit, unless the project's hooks refuse it or break it.
    fn seal(
        &self,
        fix: &mut Fix,
        Candidate { base, commit }: &Candidate,
        cancel: &Cancel,
    ) -> Result<Option<Oid>> {
        let tree = self.repo.tree_id(commit)?;
        let mut slot = landing::needs_slot(&self.repo)?.then(|| self.slot()).transpose()?;
        slot.iter_mut().try_for_each(|slot| self.prepare(slot, base, cancel))?;
        match landing::seal(&self.repo, slot.as_mut(), &tree, base, &message(fix), cancel)? {
            Sealed::Commit(commit) => {
                if let Some(slot) =
                    slot.as_mut().filter(|_| self.repo.tree_id(&commit).is_ok_and(|sealed| sealed != tree))
                {
                    fix.note(self.run_check(
                        slot,
                        &Candidate { base: base.clone(), commit: commit.clone() },
                        cancel,
                    )?);
                }
                Ok((fix.result != FixResult::Rejected).then_some(commit))
            }
            Sealed::Refused { reason, output } => {
                fix.note(FixGate::Check.gives(GateVerdict::Failed, format!("{reason}\n{output}")));
                Ok(None)
            }
        }
    }

    /// Takes that very commit back, from under whatever came later. No model is asked.
    pub(super) fn revert(&self, fix: &mut Fix, why: &str, cancel: &Cancel) -> Result<()> {
        let Some(commit) = fix.commit.clone() else { return Ok(()) };
        let stuck = |cause: String| {
            let id = &fix.id;
            Error::conflict(format!("{id} must be reverted ({why}), but {cause}")).with_hint(format!(
                "take commit {} back by hand and run `ratchet undo {id}`, or keep it with `ratchet approve {id}`",
                commit.short()
            ))
        };
        let branch = fix.probation.as_ref().and_then(|probation| probation.branch.as_deref());
        for _ in 0..RACES {
            let target = match branch {
                Some(name) if self.repo.resolve(&format!("refs/heads/{name}"))?.is_some() => {
                    self.repo.target(branch)?
                }
                _ => self.repo.target(None)?,
            };
            let tip = self.repo.tip(&target)?;
            // The user may have rebased it.
            let in_history = if self.repo.is_ancestor(&commit, &tip)? {
                None
            } else {
                self.repo.find_by_trailer(&tip, TRAILER, &fix.id)?
            };
            let commit = in_history.unwrap_or_else(|| commit.clone());
            let mut reverted = fix.clone();
            reverted.set(FixResult::Reverted, why);
            match landing::revert(&self.repo, &commit, &tip, &[])? {
                Rebased::Merged(tree) if tree != self.repo.tree_id(&tip)? => {
                    let message = format!(
                        "Revert \"{}\"\n\nThis reverts commit {commit}: {why}.\n\nRatchet-Revert: {}\n",
                        fix.description, fix.id
                    );
                    if let Sealed::Commit(commit) =
                        landing::seal(&self.repo, None, &tree, &tip, &message, cancel)?
                    {
                        reverted.revert_commit = Some(commit);
                    }
                }
                Rebased::Conflict(conflict) if !self.was_reverted_by_hand(&commit, &tip)? => {
                    return Err(stuck(format!("the revert {conflict}")));
                }
                _ => reverted.set(FixResult::Reverted, format!("{why}; its change was gone already")),
            }
            match self.land(target, tip.clone(), reverted.revert_commit.clone().unwrap_or(tip), &reverted)? {
                Outcome::Landed => {
                    *fix = reverted;
                    return self.reload(cancel);
                }
                Outcome::Moved => {}
                Outcome::Blocked(obstacle) => return Err(stuck(obstacle)),
            }
        }
        Err(Error::system(format!("the branch keeps moving under the revert of {}", fix.id)))
    }

    /// Whether `git revert` was run on it, whatever the person then made of the conflict.
    fn was_reverted_by_hand(&self, commit: &Oid, tip: &Oid) -> Result<bool> {
        let search = [
            "rev-list",
            "-1",
            "--fixed-strings",
            &format!("--grep=This reverts commit {commit}"),
            &format!("{commit}..{tip}"),
        ];
        Ok(!self.repo.git(search).text()?.is_empty())
    }

    /// Runs the user's command if a landing has not had it yet, and sets aside what the old code logged.
    fn reload(&self, cancel: &Cancel) -> Result<()> {
        let (project, settings) = (&self.project, &self.project.settings.evolve);
        if project.store.state::<bool>(RELOAD_IS_DUE)?.is_none() {
            return Ok(());
        }
        let mut reloaded = false;
        if let Some(command) = &settings.reload {
            let job = Job::shell(command, &project.root).timeout(settings.timeout.0).leave_running();
            let finished = Sandbox::unconfined(project).run(&job, Profile::Standard, cancel)?;
            reloaded = finished.success();
            let message = format!(
                "evolve.reload {}, so the service may be down or still run the old code",
                finished.summary()
            );
            project.store.emit(&if reloaded {
                EvolveEvent::Reloaded
            } else {
                EvolveEvent::EvolveWarning { message }
            })?;
        }
        crash_point("evolve.reloaded");
        observe::catch_up(project, cancel)?;
        probation::settle(project, reloaded)?;
        project.store.write(|tx| tx.clear_state(RELOAD_IS_DUE))
    }
}

fn message(fix: &Fix) -> String {
    let failure = &fix.failure;
    let mut message = format!(
        "{}\n\nThe logs showed this failure {}:\n    {}\n\n",
        fix.description,
        text::count(failure.count, "time"),
        failure.headline
    );
    for result in fix.gates.iter().filter(|result| result.gate >= FixGate::Policy) {
        let _ = writeln!(
            message,
            "- {} {}: {}",
            result.gate,
            result.verdict,
            text::one_line(&result.detail, 160)
        );
    }
    let approval = if fix.approved { "- a person approved it\n" } else { "" };
    format!("{message}{approval}\n{TRAILER}: {}\nRatchet-Failure: {}\n", fix.id, failure.fingerprint)
}
