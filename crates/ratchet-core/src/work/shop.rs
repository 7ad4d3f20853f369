//! What the threads of one run share: the repository, the slots, the gate and the meter.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::attempts::Attempt;
use super::board::Board;
use super::events::WorkEvent;
use super::next::BROKEN_CHECK;
use super::roster::Roster;
use crate::budget::Meter;
use crate::config::Settings;
use crate::gate::{Baseline, Checks, Gate, review, setup_failure};
use crate::git::{Repo, Target};
use crate::host::Cancel;
use crate::landing::{self, Sealed};
use crate::process::Sandbox;
use crate::slot::Slot;
use crate::types::{LoopKind, Oid};
use crate::{ErrorKind, Project, Result, backlog, plan};

const QUICK_CHECK: Duration = Duration::from_secs(2);

pub(super) struct Shop {
    pub project: Project,
    pub repo: Repo,
    pub target: Target,
    pub sandbox: Sandbox,
    pub gate: Gate,
    pub meter: Meter,
    pub run: Option<i64>,
    /// A slot needs no setup, and the check takes moments.
    pub has_cheap_slots: bool,
    /// Slots stay ours for the whole run, so that `setup` and `teardown` run once for each.
    idle_slots: Mutex<Vec<Slot>>,
}

impl Shop {
    /// A shop that can land changes. [`Shop::prepare`] makes it one that can judge them.
    pub fn open(project: &Project) -> Result<Self> {
        let repo = Repo::open(project)?;
        repo.require_ready()?;
        Ok(Self {
            target: repo.target(project.settings.work.branch.as_deref())?,
            sandbox: Sandbox::probe(project)?,
            gate: Gate::new(project, &repo, Vec::new()),
            meter: Meter::new(project, LoopKind::Work, "none"),
            run: None,
            has_cheap_slots: false,
            idle_slots: Mutex::default(),
            project: project.clone(),
            repo,
        })
    }

    /// Finds, before anything is spent, whatever would make every attempt fail.
    pub fn prepare(&mut self, roster: &Roster, board: &Board, cancel: &Cancel) -> Result<()> {
        let names = self.project.settings.work.reviewers.as_deref();
        let reviewers = review::reviewers(&self.project, names, roster.first().default_reviewer())?;
        self.gate = Gate::new(&self.project, &self.repo, reviewers);
        let tip = self.repo.ensure(&self.target)?;
        if !board.has_work() {
            return Ok(());
        }
        let preflight = self.with_slot(None, |slot| {
            slot.switch_to(&tip)?;
            roster.members.iter().try_for_each(|member| member.agent.probe(slot.dir(), cancel))?;
            self.gate.preflight(slot, &tip, cancel)
        })?;
        let is_quick =
            preflight.duration.or(self.gate.check_duration()).is_none_or(|duration| duration < QUICK_CHECK);
        self.has_cheap_slots = is_quick && preflight.checks.setup.is_none();
        self.project.store.write(|tx| match &preflight.baseline {
            Baseline::Red { output } => tx.set_state(BROKEN_CHECK, output),
            _ => tx.clear_state(BROKEN_CHECK),
        })
    }

    pub fn begin_run(&mut self, run: i64) {
        (self.run, self.meter) = (Some(run), Meter::new(&self.project, LoopKind::Work, run));
    }

    pub fn tip(&self) -> Result<Oid> {
        self.repo.tip(&self.target)
    }

    pub fn branch(&self) -> Option<String> {
        match &self.target {
            Target::Branch(name) => Some(name.clone()),
            Target::Detached => None,
        }
    }

    /// Lends a slot: the one at `wanted` if it is idle, or else the one that was used last, which is warmest.
    pub fn with_slot<T>(
        &self,
        wanted: Option<&Path>,
        action: impl FnOnce(&mut Slot) -> Result<T>,
    ) -> Result<T> {
        let idle = || self.idle_slots.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = {
            let mut idle = idle();
            let position = idle.iter().position(|slot| Some(slot.dir()) == wanted);
            position.or(idle.len().checked_sub(1)).map(|position| idle.remove(position))
        };
        let mut slot = taken.map_or_else(|| Slot::acquire(&self.project, &self.repo, &self.sandbox), Ok)?;
        let result = action(&mut slot);
        idle().push(slot);
        result
    }

    /// The commit that lands, which the user's commit hooks see in a slot if there are any.
    pub fn seal(&self, tree: &Oid, parent: &Oid, message: &str, cancel: &Cancel) -> Result<Sealed> {
        if !landing::needs_slot(&self.repo)? {
            return landing::seal(&self.repo, None, tree, parent, message, cancel);
        }
        self.with_slot(None, |slot| {
            self.set_up(slot, parent, cancel)?;
            landing::seal(&self.repo, Some(slot), tree, parent, message, cancel)
        })
    }

    /// Switches a slot to a commit that has landed, and runs `setup` there if that is due.
    pub fn set_up(&self, slot: &mut Slot, commit: &Oid, cancel: &Cancel) -> Result<Checks> {
        let checks = self.gate.checks(commit)?;
        slot.switch_to(commit)?;
        match slot.prepare(checks.setup.as_ref().map(|setup| &*setup.command), cancel)? {
            None => Ok(checks),
            Some(failed) => Err(setup_failure(&failed, &self.sandbox)),
        }
    }

    /// The files in which only ratchet may tick: those being worked, and those that another run would work.
    pub fn guarded_files(&self, worked: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
        let mut files = worked.to_vec();
        let configured =
            Settings::load(&self.project.root).map(|stored| stored.work.backlog).unwrap_or_default();
        for named in BTreeSet::from([configured, self.project.settings.work.backlog.clone(), Vec::new()]) {
            files.extend(backlog::files(
                &self.project.clone().with_settings(|settings| settings.work.backlog = named),
            )?);
        }
        Ok(files.into_iter().filter(|path| path.is_relative()).collect())
    }

    /// Whether the attempt is the work loop's, and was made for the branch that this run lands on.
    pub fn owns(&self, attempt: &Attempt) -> bool {
        attempt.is_ours()
            && attempt.details.branch.as_ref().is_none_or(|branch| Some(branch) == self.branch().as_ref())
    }

    pub fn max_attempts(&self) -> u32 {
        self.project.settings.work.max_attempts.get()
    }

    pub fn remark(&self, text: String) -> Result<()> {
        self.project.store.emit(&WorkEvent::Remark { text })
    }

    /// Titles of tasks that a fresh review against the requirements proposes. Failing to get them fails nothing.
    pub fn missing_from_requirements(&self, cancel: &Cancel) -> Result<Vec<String>> {
        self.idle_slots.lock().unwrap_or_else(PoisonError::into_inner).clear();
        match plan::review_remaining(&self.project, &self.meter, cancel) {
            Ok(review) => {
                Ok(review.into_iter().flat_map(|review| review.proposed).map(|task| task.title).collect())
            }
            Err(error) if *error.kind() == ErrorKind::Interrupted => Ok(Vec::new()),
            Err(error) => self
                .remark(format!("the review against the requirements failed: {error}"))
                .map(|()| Vec::new()),
        }
    }
}
