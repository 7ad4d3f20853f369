//! The experiments behind the proofs `checked` and `tested`.

use std::time::Duration;

use super::Case;
use crate::Result;
use crate::gate::bench::Company;
use crate::gate::holds::Comparison;
use crate::gate::own_check::Before;
use crate::gate::recheck::label;
use crate::gate::records::{self, Note};
use crate::gate::results::Outcome;
use crate::gate::run::{Run, list};
use crate::types::Oid;

/// `tested` is not worth a further run of a whole check that takes longer than this.
const WORTH_A_RUN: Duration = Duration::from_secs(60);

impl Case<'_> {
    pub fn own_check_proves(&mut self, command: &str, before: &mut Run, after: &Run) -> Result<bool> {
        if self.evidence.empty {
            let flaky = records::noted(&self.bench.gate.project.store, Note::Flaky)?;
            return Ok(after.flaky.is_empty() && !flaky.contains(&label(command)));
        }
        let found = self.bench.before(command, before)?;
        self.evidence.steps.push(format!(
            "before the change it {}",
            if found == Before::Failed { before.summary() } else { "passed too".into() }
        ));
        if let Before::Flaky(names) = found {
            self.evidence.flaky.extend(names);
            return Ok(false);
        }
        if found == Before::Passed {
            return Ok(false);
        }
        if let Some(tests_alone) = self.tests_alone()? {
            if tests_alone == self.submission.candidate.commit
                || self.bench.run(&tests_alone, command)?.passed()
            {
                self.evidence.concerns.push("the change's tests alone make the task's check pass".into());
                return Ok(false);
            }
            if self.has_reviewer()
                && after
                    .results
                    .with(Outcome::Passed)
                    .any(|name| before.results.of(name).is_none() && self.diff.writes_test(name))
            {
                self.evidence
                    .concerns
                    .push("the change itself wrote tests that the task's check runs".into());
            }
        }
        Ok(true)
    }

    /// The base with only the change's tests, if it brings any. That is the candidate, if it brings no more.
    fn tests_alone(&self) -> Result<Option<Oid>> {
        let (repo, candidate) = (&self.bench.gate.repo, &self.submission.candidate);
        let edits = self.diff.test_edits();
        if edits.is_empty() {
            return Ok(None);
        }
        let tree = repo.edit_tree(&candidate.base, &edits)?;
        if tree == repo.tree_id(&candidate.commit)? {
            return Ok(Some(candidate.commit.clone()));
        }
        repo.commit(&tree, &candidate.base, "The tests without the rest").map(Some)
    }

    /// Whether a test that the change brings passes, and fails without the rest of the change.
    pub fn brings_its_test(&mut self, command: &str, compared: &Comparison) -> Result<bool> {
        let flaky = records::noted(&self.bench.gate.project.store, Note::Flaky)?;
        let is_new = |name: &&String| {
            compared.before.results.of(name).is_none()
                && !flaky.contains(*name)
                && self.diff.writes_test(name)
        };
        let new: Vec<_> = compared.after.results.with(Outcome::Passed).filter(is_new).cloned().collect();
        let commit = &self.submission.candidate.commit;
        let is_cheap =
            compared.after.duration < WORTH_A_RUN || self.bench.narrowed(commit, command, &new).is_some();
        if new.is_empty() || !is_cheap || !self.has_reviewer() {
            return Ok(false);
        }
        let Some(tests_alone) = self.tests_alone()?.filter(|alone| alone != commit) else { return Ok(false) };
        let run = self.bench.run_afresh(&tests_alone, command, &new, Company::Any)?;
        let fails = !run.is_clean()
            && new.iter().any(|name| run.results.of(name).is_none_or(|outcome| outcome == Outcome::Failed));
        self.evidence.steps.push(format!(
            "without the rest of the change, {} {}",
            list(&new),
            if fails { "fails" } else { "passes too" }
        ));
        Ok(fails)
    }
}
