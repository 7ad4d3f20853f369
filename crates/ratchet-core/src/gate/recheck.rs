//! Tells a flaky failure from a real one by running it again, on the change and on the base.

use std::collections::BTreeSet;
use std::time::Duration;

use super::GateEvent;
use super::bench::{Bench, Company};
use super::records::{self, Note};
use super::results::Outcome;
use super::run::{Exit, Run, list};
use crate::Result;
use crate::types::{Oid, Outage, OutageKind};

/// A test that fails one time in three fails this many more times in a row once in 6,561.
const RETRIES: u32 = 8;
/// A test that is known to be flaky gets many chances to be blamed, so each must be slimmer.
pub const RETRIES_IF_FLAKY: u32 = 14;
const FEWEST_RETRIES: u32 = 4;
/// How many retries wait for all other checks to finish, after a failure in their company.
const RETRIES_ALONE: u32 = 2;
/// Past this, something that was never seen to be flaky gets only the fewest retries.
const PATIENCE: Duration = Duration::from_secs(600);

/// What stands for a check that names no test, in notes and messages.
pub fn label(command: &str) -> String {
    format!("`{}`", crate::redact::redact(command))
}

/// Those of `tests` that passed in `run`.
fn passing<'a>(run: &Run, tests: &'a [String]) -> impl Iterator<Item = &'a String> {
    let unnamed = run.passed() || run.results.hides_passes && run.has_red_tests();
    tests
        .iter()
        .filter(move |test| run.results.of(test).map_or(unnamed, |outcome| outcome == Outcome::Passed))
}

impl Bench<'_> {
    /// Runs `suspects` again, or with none the whole check, and mends `run` for those that then pass.
    pub fn retry(&mut self, commit: &Oid, command: &str, run: &mut Run, suspects: &[String]) -> Result<()> {
        let store = &self.gate.project.store;
        let names = if suspects.is_empty() { vec![label(command)] } else { suspects.to_vec() };
        let (flaky, flaky_alone) =
            (records::noted(store, Note::Flaky)?, records::noted(store, Note::FlakyAlone)?);
        let known = names.iter().any(|name| flaky.contains(name));
        let retries = match run.exit {
            Exit::Ended(_) => 1,
            _ if known => RETRIES_IF_FLAKY,
            _ if suspects.is_empty() && (cannot_be_flaky(command) || does_not_build(run)) => 0,
            _ => RETRIES,
        };
        let crowded = run.crowded && !names.iter().all(|name| flaky_alone.contains(name));
        let (mut left, mut spent, mut failed_alone) = (suspects.to_vec(), Duration::ZERO, !run.crowded);
        let mut need_the_rest = Vec::new();
        let is_said_to_be_slow =
            self.checks.quick_check.is_some() && self.full_check().as_deref() == Some(command);
        for round in 0..retries {
            let company = if crowded && round < RETRIES_ALONE { Company::Alone } else { Company::Any };
            let is_whole = left.iter().any(|test| need_the_rest.contains(test))
                || self.narrowed(commit, command, &left).is_none();
            let again = self.run_afresh(commit, command, if is_whole { &[] } else { &left }, company)?;
            let passed: BTreeSet<_> = passing(&again, &left).cloned().collect();
            if round == 0 && !is_whole {
                let unknown = passed.difference(&flaky).cloned().collect();
                need_the_rest = self.steady_by_themselves(commit, command, unknown, run.duration)?;
                if !need_the_rest.is_empty() {
                    continue;
                }
            }
            spent += again.duration;
            if suspects.is_empty() && (again.passed() || again.has_red_tests()) {
                self.note_flaky(&names, failed_alone, company)?;
                *run = Run { flaky: names, ..again };
                return self.remember(commit, command, run);
            }
            let cleared: Vec<_> = left.extract_if(.., |test| passed.contains(test)).collect();
            self.note_flaky(&cleared, failed_alone, company)?;
            run.results.named.extend(cleared.iter().map(|test| (test.clone(), Outcome::Passed)));
            run.flaky.extend(cleared);
            failed_alone |= !again.crowded;
            if !suspects.is_empty() && left.is_empty() {
                self.complete(commit, command, run, is_whole.then_some(again))?;
                break;
            }
            if !known && round + 1 >= FEWEST_RETRIES && (spent > PATIENCE || is_whole && is_said_to_be_slow) {
                break;
            }
        }
        run.confirmed = suspects.is_empty() || !left.is_empty();
        self.remember(commit, command, run)
    }

    /// Those of `tests` that do not fail when run by themselves. Such a pass shows no flakiness, since another
    /// test may spoil them every time. Looking takes no longer than the whole check, which would settle it.
    fn steady_by_themselves(
        &mut self,
        commit: &Oid,
        command: &str,
        mut tests: Vec<String>,
        whole: Duration,
    ) -> Result<Vec<String>> {
        let mut spent = Duration::ZERO;
        for _ in 0..RETRIES {
            if tests.is_empty() || spent >= whole {
                break;
            }
            let again = self.run_afresh(commit, command, &tests, Company::Any)?;
            spent += again.duration;
            tests = passing(&again, &tests).cloned().collect();
        }
        Ok(tests)
    }

    /// A flaky test may have kept later tests or later steps from running. They still have to.
    fn complete(&mut self, commit: &Oid, command: &str, run: &mut Run, whole: Option<Run>) -> Result<()> {
        if run.has_red_tests() {
            return Ok(());
        }
        if super::runner::runs_to_the_end(command, &self.gate.files(commit).scripts()) {
            run.exit = Exit::Status(0);
            return Ok(());
        }
        let whole = whole.map_or_else(|| self.run_afresh(commit, command, &[], Company::Any), Ok)?;
        *run = Run { flaky: std::mem::take(&mut run.flaky), ..whole };
        Ok(())
    }

    /// Fails with an outage if what passed on the base now fails there too: the cause is not the change.
    pub fn require_steady_base(&mut self, commit: &Oid, command: &str, suspects: &[String]) -> Result<()> {
        for _ in 0..RETRIES {
            let again = self.run_afresh(self.base, command, suspects, Company::Any)?;
            // One test that the change broke is enough to refuse it.
            if again.passed() || passing(&again, suspects).next().is_some() {
                return Ok(());
            }
            if again.duration * RETRIES > PATIENCE {
                break;
            }
        }
        records::doubt(
            &self.gate.project.store,
            &self.key(self.base, command)?,
            &self.key(commit, command)?,
        )?;
        let what = if suspects.is_empty() { label(command) } else { list(suspects) };
        let message = format!(
            "{what} now fails without the change too, where it passed before. Something that the check needs \
             may be down; to accept the failure as the baseline, start the run again"
        );
        Err(Outage::new(OutageKind::Unavailable, message).into())
    }

    pub fn note_flaky(&self, names: &[String], failed_alone: bool, passed_in: Company) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        self.gate.project.store.write(|tx| {
            for name in names {
                if records::note(tx, Note::Flaky, name)? {
                    tx.emit(&GateEvent::FlakyTest { name: name.clone() })?;
                }
                if failed_alone {
                    records::note(tx, Note::FlakyAlone, name)?;
                    records::forget(tx, Note::NeedsRoom, name)?;
                } else if passed_in == Company::Alone
                    && !records::note(tx, Note::Crowded, name)?
                    && records::note(tx, Note::NeedsRoom, name)?
                {
                    tx.emit(&GateEvent::ChecksTakeTurns { because: name.clone() })?;
                }
            }
            Ok(())
        })
    }
}

/// It only looks at files.
pub fn cannot_be_flaky(command: &str) -> bool {
    const STEADY: [&str; 10] = ["test", "[", "grep", "cmp", "diff", "cat", "ls", "true", "false", "exit"];
    super::shell::commands(command).iter().all(|command| STEADY.contains(&command.program()))
}

fn does_not_build(run: &Run) -> bool {
    ["error[E", "SyntaxError", "IndentationError", "error TS"].iter().any(|sign| run.output.contains(sign))
}
