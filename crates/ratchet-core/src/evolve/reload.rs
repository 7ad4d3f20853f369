//! Reloads the service after a fix or a revert.

use super::events::EvolveEvent;
use super::workshop::Workshop;
use super::{observe, probation};
use crate::host::{Cancel, crash_point};
use crate::process::{Job, Profile, Sandbox};
use crate::store::Tx;
use crate::{Project, Result};

const IS_DUE: &str = "evolve.reload_is_due";

pub(super) fn make_due(tx: &Tx<'_>) -> Result<()> {
    tx.set_state(IS_DUE, &true)
}

/// A reload stays due until it has succeeded.
pub(super) fn is_due(project: &Project) -> Result<bool> {
    Ok(project.store.state::<bool>(IS_DUE)?.is_some())
}

impl Workshop {
    /// Runs the user's command if a landing has not had it yet, and sets aside what the old code logged.
    pub(super) fn reload(&self, cancel: &Cancel) -> Result<()> {
        let (project, settings) = (&self.project, &self.project.settings.evolve);
        if !is_due(project)? {
            return Ok(());
        }
        if let Some(command) = &settings.reload {
            let job = Job::shell(command, &project.root).timeout(settings.timeout.0).leave_running();
            let finished = Sandbox::unconfined(project).run(&job, Profile::Standard, cancel)?;
            if !finished.success() {
                let summary = finished.summary();
                let message =
                    format!("evolve.reload {summary}, so the service may be down or still run the old code");
                return project.store.emit(&EvolveEvent::EvolveWarning { message });
            }
            project.store.emit(&EvolveEvent::Reloaded)?;
        }
        crash_point("evolve.reloaded");
        observe::catch_up(project, cancel)?;
        project.store.write(|tx| {
            probation::settle(tx, settings)?;
            tx.clear_state(IS_DUE)
        })
    }
}
