//! What the loop and a person's commands both work with. Each costly part is made when it is first needed.

use std::cell::OnceCell;

use super::fix::Fix;
use super::ledger;
use super::policy::Paths;
use super::sources::Sources;
use crate::agent::Agent;
use crate::budget::Meter;
use crate::gate::{Gate, review};
use crate::git::Repo;
use crate::host::Cancel;
use crate::model::Model;
use crate::process::Sandbox;
use crate::slot::Slot;
use crate::types::{LoopKind, Oid};
use crate::{Error, Project, Result};

/// Whoever holds it may change a fix's result. The loop lets go between cycles.
const LOCK: &str = "evolve-fixes";

pub(super) struct Workshop {
    pub project: Project,
    pub repo: Repo,
    pub gate: Gate,
    pub paths: Paths,
    pub meter: Meter,
    model: OnceCell<Model>,
}

impl Workshop {
    pub fn open(project: &Project) -> Result<Self> {
        let repo = Repo::open(project)?;
        Ok(Self {
            project: project.clone(),
            gate: Gate::new(project, &repo, Vec::new()),
            repo,
            paths: Paths::new(&project.settings)?,
            meter: Meter::new(project, LoopKind::Evolve, uuid::Uuid::new_v4()),
            model: OnceCell::new(),
        })
    }

    /// Runs `action` alone, after finishing whatever a kill left half done.
    pub fn exclusively<T>(&self, cancel: &Cancel, action: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let _alone = self.project.store.lock(LOCK)?;
        let result = self.recover(cancel).and_then(|()| action(self));
        let logged = ledger::write_log(&self.project);
        result.and_then(|value| logged.map(|()| value))
    }

    pub fn save(&self, fix: &Fix) -> Result<()> {
        self.project.store.write(|tx| ledger::save(tx, fix))
    }

    pub fn model(&self) -> Result<&Model> {
        if let Some(model) = self.model.get() {
            return Ok(model);
        }
        let model = match &self.project.settings.evolve.model {
            Some(name) => Model::resolve(&self.project, name)?,
            None => Agent::configured(&self.project)
                .and_then(|agent| Model::resolve(&self.project, agent.name()))
                .map_err(|_| {
                    Error::invalid("evolve has no model to propose a fix").with_hint(
                        "set `model` under [evolve] to a name under [models], an agent CLI or `local`",
                    )
                })?,
        };
        Ok(self.model.get_or_init(|| model))
    }

    pub fn reviewers(&self) -> Result<Vec<Model>> {
        review::reviewers(
            &self.project,
            self.project.settings.evolve.reviewers.as_deref(),
            self.model().ok().cloned(),
        )
    }

    pub fn meter_for(&self, fix: &Fix) -> Meter {
        self.meter.for_subject(&fix.id)
    }

    pub fn sources(&self) -> Result<Sources> {
        Sources::at(&self.project, &self.repo, &self.repo.head()?)
    }

    pub fn sandbox(&self) -> Result<Sandbox> {
        Sandbox::probe(&self.project)
    }

    pub fn slot(&self) -> Result<Slot> {
        Slot::acquire(&self.project, &self.repo, &self.sandbox()?)
    }

    /// Fills the slot and runs `setup`. That has the network, so `base` must not be a fix that is still unproven.
    pub fn prepare(&self, slot: &mut Slot, base: &Oid, cancel: &Cancel) -> Result<()> {
        slot.switch_to(base)?;
        let setup = self.gate.checks(base)?.setup.map(|choice| choice.command);
        if let Some(failed) = slot.prepare(setup.as_deref(), cancel)? {
            return Err(Error::system(format!("`setup` {}", failed.summary()))
                .with_hint("mend `setup` in ratchet.toml"));
        }
        Ok(())
    }
}
