//! Decides whether a change may land: the project's check holds, and there is proof that the task is done.
//!
//! `judge` is the whole decision. `holds` applies the ratchet rule of `rule` to the runs of `bench`.

mod bench;
mod change;
mod definition;
mod detect;
mod events;
mod holds;
mod judge;
mod own_check;
mod preflight;
mod recheck;
mod records;
mod results;
pub mod review;
mod rule;
mod run;
mod runner;
mod shell;
mod turns;
mod verdict;

use std::time::Duration;

pub use bench::setup_failure;
pub use detect::{Checks, Choice, detect};
pub use events::GateEvent;
pub use records::prune;
pub use verdict::{Baseline, Evidence, Judgement, Preflight, Standing, Submission, Trial, Verdict};

use crate::git::Repo;
use crate::model::Model;
use crate::types::Oid;
use crate::{Project, Result, store};

const PINNED_CHECK: &str = "gate.check";

/// Share one between workers, so that they share its runs.
pub struct Gate {
    project: Project,
    repo: Repo,
    reviewers: Vec<Model>,
    turns: turns::Turns,
}

impl Gate {
    pub fn new(project: &Project, repo: &Repo, reviewers: Vec<Model>) -> Self {
        let (project, repo) = (project.clone(), repo.clone());
        Self { project, repo, reviewers, turns: turns::Turns::default() }
    }

    /// The check in the settings, else the pinned one, else one found in `commit`, which is then pinned.
    pub fn checks(&self, commit: &Oid) -> Result<Checks> {
        let mut checks = self.foreseen_checks(commit)?;
        if let Some(found) = checks.check.take_if(|_| self.project.settings.check.is_none()) {
            checks.check = Some(self.pin(found)?);
        }
        Ok(checks)
    }

    /// What [`Gate::checks`] would answer, with nothing pinned or journalled.
    pub fn foreseen_checks(&self, commit: &Oid) -> Result<Checks> {
        let settings = &self.project.settings;
        let check = match &settings.check {
            Some(command) => from_settings(command),
            None => match self.project.store.state(PINNED_CHECK)? {
                None => detect::check_in(&self.files(commit))?,
                pinned => pinned,
            },
        };
        Ok(Checks { check, quick_check: settings.quick_check.clone(), setup: self.setup(commit) })
    }

    fn setup(&self, commit: &Oid) -> Option<Choice> {
        self.project
            .settings
            .setup
            .as_deref()
            .map_or_else(|| detect::setup_in(&self.files(commit)), from_settings)
    }

    /// The longest that the project's check has taken lately.
    pub fn check_duration(&self) -> Option<Duration> {
        let pinned = || Some(self.project.store.state::<Choice>(PINNED_CHECK).ok()??.command);
        records::duration(&self.project.store, &self.project.settings.check.clone().or_else(pinned)?).ok()?
    }

    fn pin(&self, found: Choice) -> Result<Choice> {
        if let Some(pinned) = self.project.store.state(PINNED_CHECK)? {
            return Ok(pinned);
        }
        self.project.store.write(|tx| {
            if let Some(pinned) = store::state(tx, PINNED_CHECK)? {
                return Ok(pinned);
            }
            tx.set_state(PINNED_CHECK, &found)?;
            tx.emit(&GateEvent::CheckPinned { check: found.clone() })?;
            Ok(found)
        })
    }

    fn files<'a>(&'a self, commit: &'a Oid) -> change::Tree<'a> {
        change::Tree { repo: &self.repo, commit, prefix: self.project.prefix() }
    }
}

/// An empty command switches the search off.
fn from_settings(command: &str) -> Option<Choice> {
    (!command.trim().is_empty())
        .then(|| Choice { command: command.into(), why: "it is in the settings".into() })
}
