//! What a task's own check proves.

use std::time::Duration;

use super::bench::{Bench, Company};
use super::recheck::{RETRIES_IF_FLAKY, cannot_be_flaky, label};
use super::records::{self, Note};
use super::results::Outcome;
use super::run::Run;
use crate::Result;

/// How often a failure on the base must repeat before it counts as proof.
const CONFIRMATIONS: u32 = 2;
const SLOW: Duration = Duration::from_secs(30);

/// What a check that passes after a change did before it.
#[derive(PartialEq)]
pub enum Before {
    Failed,
    Passed,
    /// Only these failed, and only by chance.
    Flaky(Vec<String>),
}

impl Bench<'_> {
    /// A failure counts only if it repeats, since one by chance would make any change look like the cure.
    pub fn before(&mut self, command: &str, before: &mut Run) -> Result<Before> {
        if before.passed() {
            return Ok(Before::Passed);
        }
        let flaky = records::noted(&self.gate.project.store, Note::Flaky)?;
        let by_test = before.has_red_tests();
        let mut steady = if by_test { before.results.failing() } else { vec![label(command)] };
        let unreliable = records::noted(&self.gate.project.store, Note::FlakyAlone)?;
        if steady.iter().all(|name| unreliable.contains(name)) {
            return Ok(Before::Flaky(steady));
        }
        steady.retain(|name| !unreliable.contains(name));
        let is_missing = ["ModuleNotFoundError", "ImportError", "No such file", "not found"]
            .iter()
            .any(|sign| before.output.contains(sign));
        let repeats = match () {
            () if steady.iter().all(|name| flaky.contains(name)) => RETRIES_IF_FLAKY,
            () if before.confirmed
                || cannot_be_flaky(command)
                || before.results.found_none()
                || is_missing =>
            {
                0
            }
            () if before.duration > SLOW => 1,
            () => CONFIRMATIONS,
        };

        let mut by_chance = Vec::new();
        for _ in 0..repeats {
            let again =
                self.run_afresh(self.base, command, if by_test { &steady } else { &[] }, Company::Any)?;
            let (passed, has_red_tests) = (again.passed(), again.has_red_tests());
            by_chance.extend(steady.extract_if(.., |name| {
                passed || by_test && has_red_tests && again.results.of(name) != Some(Outcome::Failed)
            }));
            if steady.is_empty() {
                break;
            }
        }
        self.note_flaky(&by_chance, !before.crowded, Company::Any)?;
        if steady.is_empty() {
            return Ok(Before::Flaky(by_chance));
        }
        if repeats > 0 && by_chance.is_empty() {
            before.confirmed = true;
            self.remember(self.base, command, before)?;
        }
        Ok(Before::Failed)
    }
}
