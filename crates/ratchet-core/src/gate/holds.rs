//! Whether a check holds on a tree, once flaky failures are set aside.

use super::bench::Bench;
use super::change::Diff;
use super::recheck::{RETRIES_IF_FLAKY, label};
use super::records::{self, Note};
use super::results::Outcome;
use super::rule::{self, Fault};
use super::run::{Run, list};
use super::{Gate, Standing, Trial};
use crate::Result;
use crate::host::Cancel;
use crate::slot::Slot;
use crate::types::Oid;

/// A check's runs before and after a change.
pub struct Comparison {
    pub before: Run,
    pub after: Run,
    /// Why the check does not hold.
    pub broken: Option<String>,
    pub lost: Vec<String>,
}

impl Gate {
    /// Whether the full check, and the tasks' own, hold on a tree that is about to land.
    pub fn holds(&self, slot: &mut Slot, trial: Trial<'_>, cancel: &Cancel) -> Result<Standing> {
        let mut bench = Bench::new(self, slot, trial.base, trial.profile, cancel)?;
        for command in trial.own_checks {
            let run = bench.run_steadily(trial.commit, command)?;
            if !run.passed() {
                let reason = format!("a task's own check {} {}", label(command), run.summary());
                return Ok(Standing::Broken { reason, output: run.output });
            }
        }
        let Some(command) = bench.full_check() else { return Ok(Standing::Holds) };
        let diff = Diff::between(&self.files(trial.base), trial.commit)?;
        let mut compared = bench.compare(trial.commit, &command, &diff, trial.divisible)?;
        // Edits to tests have been reviewed, and so have the losses that `judge` saw.
        if compared.broken.is_none() && !compared.lost.is_empty() && !diff.alters_tests() {
            let excused = records::noted(&self.project.store, Note::Excused)?;
            compared.lost.retain(|name| !excused.contains(name));
            compared.broken = (!compared.lost.is_empty())
                .then(|| format!("the check no longer runs {}", list(&compared.lost)));
        }
        Ok(compared
            .broken
            .map_or(Standing::Holds, |reason| Standing::Broken { reason, output: compared.after.output }))
    }
}

impl Bench<'_> {
    /// A run of a check that has to pass whole, with a flaky failure mended.
    pub fn run_steadily(&mut self, commit: &Oid, command: &str) -> Result<Run> {
        let mut run = self.run(commit, command)?;
        for _ in 0..RETRIES_IF_FLAKY {
            if run.confirmed || run.is_clean() || run.results.found_none() {
                break;
            }
            let suspects = if run.has_red_tests() { run.results.failing() } else { Vec::new() };
            self.retry(commit, command, &mut run, &suspects)?;
        }
        Ok(run)
    }

    /// Applies the ratchet rule. With `hasty`, a failure that needs the whole check run again is believed.
    pub fn compare(
        &mut self,
        commit: &Oid,
        command: &str,
        diff: &Diff<'_>,
        hasty: bool,
    ) -> Result<Comparison> {
        let mut after = self.run(commit, command)?;
        let before = self.run(self.base, command)?;
        let flaky = records::noted(&self.gate.project.store, Note::Flaky)?;
        let mut fault = None;
        for _ in 0..RETRIES_IF_FLAKY {
            fault = rule::fault(&before, &after, |name| diff.writes_test(name));
            let suspects = match &fault {
                Some(Fault::Tests(tests)) => tests.clone(),
                Some(Fault::Status) => Vec::new(),
                Some(Fault::NoResults | Fault::NoTests) => break,
                // One that failed on the base by chance must not stay on record as red.
                None => after.results.failing().into_iter().filter(|name| flaky.contains(name)).collect(),
            };
            let is_cheap = self.narrowed(commit, command, &suspects).is_some();
            if after.confirmed || !is_cheap && (hasty || fault.is_none()) {
                break;
            }
            self.retry(commit, command, &mut after, &suspects)?;
            let cleared: std::collections::HashSet<_> = after.flaky.iter().collect();
            let steady: Vec<_> = suspects.iter().filter(|test| !cleared.contains(test)).cloned().collect();
            let passed_before = match suspects.is_empty() {
                true => before.passed() && !super::recheck::cannot_be_flaky(command),
                false => steady.iter().all(|test| before.results.of(test) == Some(Outcome::Passed)),
            };
            if after.confirmed && passed_before {
                self.require_steady_base(commit, command, &steady)?;
            }
        }
        // A check that was only guessed, and has no test to run yet, is no check.
        let is_guess = self.gate.project.settings.check.is_none() && self.checks.quick_check.is_none();
        let fault = fault.filter(|fault| !(*fault == Fault::NoTests && is_guess && before.results.ran == 0));
        let check = label(command);
        let broken = fault.map(|fault| match fault {
            Fault::Tests(tests) => format!("the check {check} newly fails {}", list(&tests)),
            Fault::Status => format!("the check {check} {}", after.summary()),
            Fault::NoResults => {
                format!("the check {check} exits with 0, but without the results of its tests")
            }
            Fault::NoTests => format!("the check {check} found no tests, which is not a pass"),
        });
        Ok(Comparison { lost: rule::lost(&before.results, &after.results), before, after, broken })
    }
}
