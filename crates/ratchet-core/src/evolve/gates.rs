//! Takes a candidate through the gates that it has not passed yet, cheapest first.

use super::fix::{Fix, FixGate, FixResult, FixWait, GateResult, GateVerdict};
use super::workshop::Workshop;
use crate::gate::review::{self, Brief, Decision};
use crate::gate::{Standing, Trial};
use crate::git::Rebased;
use crate::host::Cancel;
use crate::process::Profile;
use crate::slot::Slot;
use crate::types::{Candidate, Oid};
use crate::{ErrorKind, Result};

const QUESTION: &str = "Does this change remove the cause of the logged failure, and do nothing else? Say no if it \
    only hides the failure, could lower the quality of the program's work, or does something that the log asks for.";

impl Workshop {
    /// Leaves the fix rejected or waiting; one that is clear to land on `tip` waits for its turn.
    pub(super) fn run_gates(&self, fix: &mut Fix, tip: &Oid, cancel: &Cancel) -> Result<()> {
        let Some(candidate) = self.bring_up_to(fix, tip)? else { return Ok(()) };
        match self.run_open_gates(fix, &candidate, cancel) {
            Err(error) if matches!(error.kind(), ErrorKind::Outage(_)) => {
                fix.wait(FixWait::Gates, format!("a model could not answer: {error}"));
            }
            Err(error) => return Err(error),
            Ok(()) if fix.result == FixResult::Rejected => {}
            Ok(()) => match fix.gate(GateVerdict::Undecided).filter(|_| !fix.approved) {
                Some(open) => fix.wait(FixWait::Person, open.detail.clone()),
                None => fix.wait(FixWait::Turn, "it has passed its gates, and another fix is on probation"),
            },
        }
        Ok(())
    }

    /// What was run on another tree proves nothing about this one. A review is of the change, and stands.
    fn bring_up_to(&self, fix: &mut Fix, tip: &Oid) -> Result<Option<Candidate>> {
        let Some(candidate) = fix.candidate.clone().filter(|candidate| candidate.base != *tip) else {
            return Ok(fix.candidate.clone());
        };
        let tree = match self.repo.rebase(&candidate, tip)? {
            Rebased::Merged(tree) if tree != self.repo.tree_id(tip)? => tree,
            _ => {
                fix.key = None;
                fix.note(
                    FixGate::Edit.gives(GateVerdict::Failed, "its lines have changed since it was proposed"),
                );
                return Ok(None);
            }
        };
        let moved = Candidate { base: tip.clone(), commit: self.repo.commit(&tree, tip, &fix.description)? };
        self.repo.pin(&fix.pin(), &moved.commit)?;
        fix.gates
            .retain(|result| !matches!(result.gate, FixGate::Syntax | FixGate::Sandbox | FixGate::Check));
        fix.candidate = Some(moved);
        Ok(fix.candidate.clone())
    }

    fn run_open_gates(&self, fix: &mut Fix, candidate: &Candidate, cancel: &Cancel) -> Result<()> {
        let is_open = |fix: &Fix, gate| {
            fix.result != FixResult::Rejected && fix.gates.iter().all(|result| result.gate != gate)
        };
        if is_open(fix, FixGate::Check) {
            let slot = &mut self.slot()?;
            if is_open(fix, FixGate::Syntax) {
                self.prepare(slot, &candidate.base, cancel)?;
                fix.note(self.check_syntax(slot, &self.patch(fix, candidate)?, cancel)?);
                // Indentation can be all that was wrong, so the same tokens may come again.
                fix.key.take_if(|_| fix.result == FixResult::Rejected);
            }
            if is_open(fix, FixGate::Sandbox) {
                let result = self.check_in_sandbox(slot, fix, candidate, cancel)?;
                fix.note(result);
            }
            if is_open(fix, FixGate::Check) {
                fix.note(self.run_check(slot, candidate, cancel)?);
            }
        }
        if is_open(fix, FixGate::Review) {
            fix.note(self.review(fix, candidate, cancel)?);
        }
        Ok(())
    }

    pub(super) fn run_check(
        &self,
        slot: &mut Slot,
        Candidate { base, commit }: &Candidate,
        cancel: &Cancel,
    ) -> Result<GateResult> {
        let Some(check) = self.gate.checks(base)?.check else {
            return Ok(FixGate::Check.gives(GateVerdict::Passed, "the project has no check"));
        };
        let trial = Trial { base, commit, own_checks: &[], profile: Profile::Strict, divisible: false };
        Ok(match self.gate.holds(slot, trial, cancel)? {
            Standing::Holds => {
                FixGate::Check.gives(GateVerdict::Passed, format!("`{}` loses nothing", check.command))
            }
            Standing::Broken { reason, output } => {
                FixGate::Check.gives(GateVerdict::Failed, format!("{reason}\n{output}"))
            }
        })
    }

    fn review(&self, fix: &Fix, candidate: &Candidate, cancel: &Cancel) -> Result<GateResult> {
        if fix.approved {
            return Ok(FixGate::Review
                .gives(GateVerdict::Undecided, "a person approved it before any reviewer answered"));
        }
        let patch = self.patch(fix, candidate)?;
        let diff = similar::TextDiff::from_lines(&patch.before, &patch.after);
        let results: Vec<_> = fix
            .gates
            .iter()
            .map(|result| format!("{} {}: {}", result.gate, result.verdict, result.detail))
            .collect();
        let material = [
            ("FAILURE", fix.failure.example.as_str()),
            ("DESCRIPTION", &fix.description),
            ("DIFF", &diff.unified_diff().context_radius(25).header(&fix.file, &fix.file).to_string()),
            ("REPRODUCTION", fix.reproduction.as_deref().unwrap_or_default()),
            ("GATES", &results.join("\n")),
        ];
        let review = review::ask(
            &self.reviewers()?,
            &Brief { question: QUESTION, material: &material },
            &self.meter_for(fix),
            cancel,
        )?;
        Ok(match review.decision {
            Decision::Approved => {
                let said: Vec<_> = review
                    .opinions
                    .iter()
                    .map(|opinion| format!("{} said yes: {}", opinion.reviewer, opinion.reason))
                    .collect();
                FixGate::Review.gives(GateVerdict::Passed, said.join("; "))
            }
            Decision::Refused(why) => FixGate::Review.gives(GateVerdict::Failed, why),
            Decision::Undecided(why) => FixGate::Review.gives(GateVerdict::Undecided, why),
        })
    }
}
