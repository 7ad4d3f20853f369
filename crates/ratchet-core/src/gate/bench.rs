//! Runs checks in a slot, once for each tree and command.

use std::time::Duration;

use super::records::{self, Note};
use super::results::junit;
use super::run::{Exit, Listener, Run};
use super::{Checks, Gate, runner, shell};
use crate::host::Cancel;
use crate::process::{Ending, Finished, Flow, Job, Profile, Sandbox};
use crate::redact::redact;
use crate::slot::Slot;
use crate::types::Oid;
use crate::{Context, Error, Result, text};

const UNMEASURED_LIMIT: Duration = Duration::from_secs(3600);
/// A task's own check has never passed before its task is done, so there is nothing to measure.
const OWN_CHECK_LIMIT: Duration = Duration::from_secs(300);
const LIMIT_MARGIN: Duration = Duration::from_secs(60);
const LIMIT_FACTOR: u32 = 5;

/// The gate at work in one slot, on changes to one base.
pub struct Bench<'a> {
    pub gate: &'a Gate,
    pub slot: &'a mut Slot,
    pub base: &'a Oid,
    pub checks: Checks,
    pub profile: Profile,
    pub cancel: &'a Cancel,
    /// A change to the settings, or to a file that is copied in, makes old results worthless.
    surroundings: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Any,
    Alone,
}

impl<'a> Bench<'a> {
    pub fn new(
        gate: &'a Gate,
        slot: &'a mut Slot,
        base: &'a Oid,
        profile: Profile,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let settings = &gate.project.settings;
        let modified =
            |name: &String| gate.project.root.join(name).metadata().and_then(|about| about.modified()).ok();
        let copied: Vec<_> = settings.copy.iter().map(|name| (name, modified(name))).collect();
        let surroundings =
            format!("{:?}", (profile, &settings.setup, &settings.junit, &settings.sandbox, copied));
        Ok(Self { gate, slot, base, checks: gate.checks(base)?, profile, cancel, surroundings })
    }

    pub fn key(&self, commit: &Oid, command: &str) -> Result<String> {
        let rest = xxhash_rust::xxh3::xxh3_128(format!("{}\0{command}", self.surroundings).as_bytes());
        Ok(format!("{}-{rest:x}", self.gate.repo.tree_id(commit)?))
    }

    /// The remembered run of `command` on this tree, or else a new one.
    pub fn run(&mut self, commit: &Oid, command: &str) -> Result<Run> {
        let (gate, key) = (self.gate, self.key(commit, command)?);
        let _claim = gate.turns.claim(&key, self.cancel)?;
        if let Some(run) = records::run(&gate.project.store, &key)? {
            return Ok(run);
        }
        let run = self.run_afresh(commit, command, &[], Company::Any)?;
        records::save_run(&gate.project.store, &key, &run)?;
        // One that fails before it reaches its tests says nothing of how long they take.
        if self.is_projects(command) && (run.is_clean() || run.has_red_tests()) {
            records::save_duration(&gate.project.store, command, run.duration)?;
        }
        Ok(run)
    }

    pub fn remember(&self, commit: &Oid, command: &str, run: &Run) -> Result<()> {
        records::save_run(&self.gate.project.store, &self.key(commit, command)?, run)
    }

    /// `command` cut down to `tests`, where its runner allows that.
    pub fn narrowed(&self, commit: &Oid, command: &str, tests: &[String]) -> Option<String> {
        runner::narrowed(command, &self.gate.files(commit).scripts(), tests)
    }

    /// Runs `command`, or as little of it as includes the tests in `only`, and remembers nothing.
    pub fn run_afresh(
        &mut self,
        commit: &Oid,
        command: &str,
        only: &[String],
        company: Company,
    ) -> Result<Run> {
        if let Some(failure) = self.enter(commit)? {
            return Ok(failure);
        }
        let line = self.narrowed(commit, command, only);
        let line = line.unwrap_or_else(|| runner::verbose(command, &self.gate.files(commit).scripts()));
        for stale in self.reports()? {
            std::fs::remove_file(&stale).context(|| format!("cannot remove {}", stale.display()))?;
        }
        let limit = self.limit(command)?;
        let alone = company == Company::Alone
            || !records::noted(&self.gate.project.store, Note::NeedsRoom)?.is_empty();
        let turn = self.gate.turns.take(alone, self.cancel)?;
        let mut run = self.execute(&line, limit)?;
        run.crowded = turn.was_crowded();
        let reports = self.reports()?;
        if !reports.is_empty() {
            match junit::read(&reports) {
                Ok(results) => run.results = results,
                Err(error) => run.exit = Exit::Ended(format!("left a report that is of no use: {error}")),
            }
        }
        Ok(run)
    }

    /// Runs a shell line in the slot as it is.
    pub fn execute(&mut self, line: &str, limit: Duration) -> Result<Run> {
        let job =
            Job::shell(&format!("{}{}; {line}", runner::environment(), self.virtualenv()), self.slot.dir());
        let mut listener = Listener::new(self.slot.dir());
        let finished =
            self.slot.stream(job.timeout(limit).output_limit(0), self.profile, self.cancel, |line| {
                listener.line(line.text);
                Flow::Continue
            })?;
        let exit = match finished.ending {
            Ending::Exited(code) => Exit::Status(code),
            Ending::TimedOut => {
                Exit::Ended(format!("ran out of time after {} (see `check_timeout`)", text::span(limit)))
            }
            other => Exit::Ended(other.to_string()),
        };
        Ok(Run { duration: finished.duration, ..listener.finish(exit) })
    }

    /// Puts the tree in the slot and sets it up. A setup that fails there is that tree's failure.
    pub fn enter(&mut self, commit: &Oid) -> Result<Option<Run>> {
        self.slot.switch_to(commit)?;
        // A change may bring the project's first dependency, or another package manager.
        let setup = self.gate.setup(commit);
        match self.slot.prepare(setup.as_ref().map(|setup| &*setup.command), self.cancel)? {
            None => Ok(None),
            Some(failed) if commit == self.base => Err(setup_failure(&failed, self.slot.sandbox())),
            Some(failed) => {
                let exit = Exit::Ended("could not start, because the setup failed".into());
                Ok(Some(Run::new(exit, Default::default(), redact(&failed.output).into_owned())))
            }
        }
    }

    /// Shell code that lends the checkout's virtual environment to a slot that makes none of its own.
    fn virtualenv(&self) -> String {
        let project = &self.gate.project;
        let lends = self.checks.setup.is_none() && project.host.var("VIRTUAL_ENV").is_none();
        let mut folders = [".venv", "venv"].into_iter().map(|name| project.root.join(name).join("bin"));
        let found = folders.find(|folder| lends && folder.join("python").exists());
        found
            .map(|folder| format!(" PATH={}:\"$PATH\"", shell::quote(&folder.to_string_lossy())))
            .unwrap_or_default()
    }

    pub fn reports(&self) -> Result<Vec<std::path::PathBuf>> {
        self.gate
            .project
            .settings
            .junit
            .as_ref()
            .map_or(Ok(Vec::new()), |glob| junit::files(self.slot.dir(), glob))
    }

    pub fn full_check(&self) -> Option<String> {
        self.checks.check.as_ref().map(|check| check.command.clone())
    }

    /// The check that gates an attempt.
    pub fn attempt_check(&self) -> Option<String> {
        self.checks.quick_check.clone().or_else(|| self.full_check())
    }

    fn is_projects(&self, command: &str) -> bool {
        [self.full_check(), self.attempt_check()].iter().flatten().any(|check| check == command)
    }

    fn limit(&self, command: &str) -> Result<Duration> {
        if let Some(limit) = self.gate.project.settings.check_timeout {
            return Ok(limit.0);
        }
        let allow = |took: Duration| LIMIT_MARGIN + took * LIMIT_FACTOR;
        Ok(match self.is_projects(command) {
            true => records::duration(&self.gate.project.store, command)?.map_or(UNMEASURED_LIMIT, allow),
            false => self.gate.check_duration().map(allow).unwrap_or_default().max(OWN_CHECK_LIMIT),
        })
    }
}

/// The error for a `setup` that fails on a commit which has landed.
pub fn setup_failure(failed: &Finished, sandbox: &Sandbox) -> Error {
    let denial = sandbox.denial(&failed.output, Profile::Standard).map(|denial| denial.to_string());
    let said = redact(failed.output.trim_end());
    Error::invalid(format!("`setup` {}:\n{}", failed.ending, text::clip(&said, 2000)))
        .with_hint(denial.unwrap_or_else(|| "mend it, or correct `setup` in ratchet.toml".to_owned()))
}
