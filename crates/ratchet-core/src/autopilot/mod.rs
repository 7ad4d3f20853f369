//! The work loop inside the user's own agent. The agent does each task in the checkout; ratchet chooses
//! it, counts the iterations, runs the gate and ticks.

mod complete;
mod events;
mod handout;
mod hook;
mod reports;
mod state;
mod summary;
mod tasks;

use std::sync::{Arc, Mutex, PoisonError};

pub use complete::{Completion, Outcome};
pub use hook::{StopEvent, on_stop};
pub use reports::{LogEntry, Wakeup};
use serde::Serialize;
pub use state::{Configuration, Limit, LimitChange};
pub use summary::{Summary, summary};
pub use tasks::{Draft, Revision};

use self::events::AutopilotEvent;
use self::handout::{Offer, Terms};
use self::state::{Counter, State};
use self::summary::Share;
use crate::backlog::{self, Source};
use crate::types::TaskId;
use crate::work::{Action, Counts, outcome};
use crate::{Error, Project, Result};

/// Any number of these, in any number of processes, may serve one project.
pub struct Autopilot {
    project: Project,
    last_summary: Mutex<Option<Arc<Summary>>>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub enabled: bool,
    pub session_id: String,
    pub iterations: u32,
    #[serde(flatten)]
    pub configuration: Configuration,
    pub elapsed_ms: u64,
    pub tasks: Share,
    pub counts: Counts,
    /// The limit that was reached, if any.
    pub stop_reason: Option<Limit>,
    /// The hook has let go, because no task was handed in.
    pub stalled: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Enabled {
    pub enabled: bool,
    #[serde(flatten)]
    pub configuration: Configuration,
    /// Only this answer holds it, so the hook can tell by a transcript which conversation asked.
    pub token: String,
    pub next: Option<Offer>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// "Work on: SUBJECT" or "none".
    pub action: String,
    pub kind: Action,
    pub confidence: f64,
    pub reason: String,
    pub remaining: u32,
    pub task_id: Option<TaskId>,
    pub instructions: Option<String>,
    pub iterations: u32,
    pub stop_reason: Option<Limit>,
}

impl Autopilot {
    pub fn new(project: Project) -> Self {
        // It works in the checkout, whichever branch `ratchet work` lands on.
        let project = project.with_settings(|settings| settings.work.branch = None);
        Self { project, last_summary: Mutex::default() }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    fn summary(&self) -> Result<Arc<Summary>> {
        let last = || self.last_summary.lock().unwrap_or_else(PoisonError::into_inner);
        let known = last().clone();
        let summary = summary::refresh(&self.project, known)?;
        *last() = Some(Arc::clone(&summary));
        Ok(summary)
    }

    fn state(&self) -> Result<State> {
        self.project.store.read(State::read)
    }

    fn configuration(&self, state: &State) -> Result<Configuration> {
        Ok(Configuration {
            max_iterations: state.max_iterations,
            timeout_minutes: state.timeout_minutes,
            task_sources: backlog::sources(&self.project)?,
        })
    }

    pub fn status(&self) -> Result<Status> {
        let (summary, state, now) = (self.summary()?, self.state()?, self.project.now());
        let stop_reason = state.limit(now);
        Ok(Status {
            enabled: state.enabled && stop_reason.is_none(),
            iterations: state.iterations,
            configuration: self.configuration(&state)?,
            elapsed_ms: state.elapsed(now).as_millis() as u64,
            tasks: summary.overall(),
            counts: summary.counts,
            stop_reason,
            stalled: state.is_stalled(),
            warnings: summary.warnings.clone(),
            session_id: state.session_id,
        })
    }

    /// Starts the counter and the timer afresh, for the calling conversation, and hands out the first task.
    pub fn enable(&self) -> Result<Enabled> {
        outcome::pay_ticks(&self.project)?;
        let summary = self.summary()?;
        let conversation = self.project.host.var("CLAUDE_CODE_SESSION_ID");
        let state = State::update(&self.project, |tx, state| {
            state.start(tx.now, conversation);
            tx.emit(&AutopilotEvent::Enabled)?;
            Ok(state.clone())
        })?;
        let next = summary.terms.as_ref().map(|terms| self.hand_out(terms)).transpose()?;
        Ok(Enabled { enabled: true, configuration: self.configuration(&state)?, token: state.token, next })
    }

    pub fn disable(&self) -> Result<()> {
        State::update(&self.project, |tx, state| state.stop(tx, "it was asked to"))
    }

    /// Sets the counter and the timer back, and leaves the autopilot on or off.
    pub fn reset(&self) -> Result<()> {
        State::update(&self.project, |tx, state| {
            state.rewind(tx.now);
            tx.emit(&AutopilotEvent::Reset)
        })
    }

    pub fn configure(&self, limits: LimitChange, sources: Option<&[Source]>) -> Result<Configuration> {
        let allowed = &self.project.settings.tasks.sources;
        if sources
            .is_some_and(|sources| sources.is_empty() || !sources.iter().all(|one| allowed.contains(one)))
        {
            let names: Vec<_> = allowed.iter().map(|source| source.as_str()).collect();
            return Err(Error::invalid(format!(
                "`taskSources` must hold one or more of {}",
                names.join(", ")
            ))
            .with_hint("`tasks.sources` in ratchet.toml says which are allowed"));
        }
        let state = State::update(&self.project, |tx, state| {
            state.change(limits)?;
            sources.map_or(Ok(()), |sources| backlog::choose_sources(tx, sources))?;
            Ok(state.clone())
        })?;
        self.configuration(&state)
    }

    /// What `ratchet next` says. It hands the task out, and while the autopilot is on, that is an iteration.
    pub fn predict(&self) -> Result<Forecast> {
        let summary = self.summary()?;
        let (stop_reason, iterations) = State::update(&self.project, |tx, state| {
            Ok((state.begin_iteration(tx, Counter::Predict, summary.terms.as_ref())?, state.iterations))
        })?;
        let terms = summary.terms.as_ref().filter(|_| stop_reason.is_none());
        let offer = terms.map(|terms| self.hand_out(terms)).transpose()?;
        let next = &summary.next;
        Ok(Forecast {
            action: offer.as_ref().map_or("none".to_owned(), |offer| format!("Work on: {}", offer.subject)),
            kind: if stop_reason.is_some() { Action::Nothing } else { next.action },
            confidence: if stop_reason.is_some() { 1.0 } else { next.confidence },
            reason: stop_reason.map_or_else(|| next.reason.clone(), |limit| limit.describe().to_owned()),
            remaining: next.remaining,
            task_id: offer.as_ref().map(|offer| offer.task_id.clone()),
            instructions: offer.map(|offer| offer.instructions),
            iterations,
            stop_reason,
        })
    }

    fn hand_out(&self, terms: &Terms) -> Result<Offer> {
        handout::hand_out(&self.project, terms)
    }
}
