//! Lands a fix as one commit.

use std::fmt::Write;

use super::fix::{Fix, FixGate, FixResult, FixWait, GateVerdict};
use super::workshop::Workshop;
use super::{failures, ledger, observe, probation, reload};
use crate::git::Target;
use crate::host::{Cancel, crash_point};
use crate::landing::{self, Outcome, Plan, Sealed};
use crate::store::Tx;
use crate::types::{Candidate, Oid};
use crate::{Result, scores, text};

const LANDING: &str = "evolve";
pub(super) const TRAILER: &str = "Ratchet-Fix";
/// How often the branch may move under one landing before it is left for the next cycle.
pub(super) const RACES: usize = 3;

/// The payload is the fix as it is once the commit has landed.
fn record(tx: &Tx<'_>, plan: &Plan<Fix>) -> Result<()> {
    let fix = &plan.payload;
    let was_on_probation = ledger::on_probation(tx)?.is_some_and(|watched| watched.id == fix.id);
    if let Some(probation) =
        fix.probation.as_ref().filter(|_| was_on_probation && fix.result == FixResult::Reverted)
    {
        failures::set_aside_since(tx, probation.started)?;
        scores::disown_since(tx, probation.scores_after)?;
    }
    ledger::save(tx, fix)?;
    reload::make_due(tx)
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
        // What was logged while the gates ran is the old code's.
        observe::catch_up(&self.project, cancel)?;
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

    pub(super) fn land(&self, target: Target, from: Oid, to: Oid, fix: &Fix) -> Result<Outcome> {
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
