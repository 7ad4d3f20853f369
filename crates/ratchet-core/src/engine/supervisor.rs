//! Runs loops on threads of one process. One loop's failure leaves the others running.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::config::Span;
use crate::driver::{self, Patience};
use crate::evolve::{EvolveLoop, EvolveOptions};
use crate::host::Cancel;
use crate::learn::LearnLoop;
use crate::types::LoopKind;
use crate::{Context, Error, Project, Result, eval, work};

pub struct Supervisor {
    project: Project,
    cancel: Cancel,
    threads: Mutex<BTreeMap<LoopKind, JoinHandle<Result<()>>>>,
    /// The loops that this process was meant to keep running, at any time.
    entrusted: Mutex<BTreeSet<LoopKind>>,
}

/// The loops that `ratchet run` starts: those that the settings or the project give something to do.
pub fn configured_loops(project: &Project) -> Vec<LoopKind> {
    let work = &project.settings.work;
    let has_agent = work.agent.is_some() || work.agent_cmd.is_some();
    let has_backlog =
        || crate::backlog::Backlog::load(project).map_or(true, |backlog| !backlog.files.is_empty());
    let learn = &project.settings.learn;
    let configured = [
        (LoopKind::Work, has_agent || has_backlog()),
        (LoopKind::Learn, learn.model.is_some() || learn.command.is_some() || learn.suite.is_some()),
        (LoopKind::Evolve, project.settings.evolve.is_configured()),
    ];
    configured.into_iter().filter_map(|(name, is_configured)| is_configured.then_some(name)).collect()
}

impl Supervisor {
    pub fn new(project: &Project, cancel: &Cancel) -> Self {
        Self {
            project: project.clone(),
            cancel: cancel.child(),
            threads: Mutex::default(),
            entrusted: Mutex::default(),
        }
    }

    /// Starts a loop that goes on until it is stopped, and returns once it runs. `interval` overrides its settings.
    pub fn start(&self, name: LoopKind, interval: Option<Span>) -> Result<()> {
        let mut threads = self.threads.lock().unwrap_or_else(PoisonError::into_inner);
        driver::require_free(&self.project.store, name)?;
        let (project, cancel) = (self.project.clone(), self.cancel.clone());
        let builder = std::thread::Builder::new().name(name.to_string());
        let thread = builder
            .spawn(move || run(&project, name, interval, &cancel))
            .context(|| "cannot start a thread")?;
        while !thread.is_finished() && !driver::status(&self.project.store, name)?.running {
            std::thread::sleep(Duration::from_millis(2));
        }
        if thread.is_finished() {
            return thread.join().unwrap_or_else(|_| Err(Error::system(format!("the {name} loop crashed"))));
        }
        threads.insert(name, thread);
        self.entrusted().insert(name);
        Ok(())
    }

    /// Starts a loop with nobody there to read why it cannot, so that goes to the journal.
    pub fn start_unattended(&self, name: LoopKind) -> Result<()> {
        self.entrusted().insert(name);
        self.start(name, None).or_else(|error| driver::record_failed_start(&self.project.store, name, &error))
    }

    pub fn is_entrusted_with(&self, name: LoopKind) -> bool {
        self.entrusted().contains(&name)
    }

    fn entrusted(&self) -> MutexGuard<'_, BTreeSet<LoopKind>> {
        self.entrusted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops this process's loops, and waits for them. How each ended is in the journal.
    pub fn shut_down(&self) {
        self.cancel.cancel();
        let threads = std::mem::take(&mut *self.threads.lock().unwrap_or_else(PoisonError::into_inner));
        threads.into_values().for_each(|thread| drop(thread.join()));
    }
}

fn run(project: &Project, name: LoopKind, interval: Option<Span>, cancel: &Cancel) -> Result<()> {
    match name {
        LoopKind::Work => work::run(project, work::Options { watch: true, publish: None }, cancel).map(drop),
        LoopKind::Learn => {
            let project = &project.clone().with_settings(|settings| {
                settings.learn.interval = interval.unwrap_or(settings.learn.interval)
            });
            eval::require_target(project)?;
            driver::drive(project, &mut LearnLoop::new(project), Patience::Unattended, cancel)
        }
        LoopKind::Evolve => {
            let options = EvolveOptions { cycles: None, interval: interval.map(|span| span.0) };
            driver::drive(project, &mut EvolveLoop::new(project, options)?, Patience::Unattended, cancel)
        }
    }
}
