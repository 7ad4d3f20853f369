//! The autopilot's switch, counter and timer. Every change is one transaction, so no count is lost.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::events::AutopilotEvent;
use super::handout::{Handout, Terms};
use crate::backlog::Source;
use crate::store::{self, Tx};
use crate::{Error, Project, Result, word_enum};

const KEY: &str = "autopilot.state";
/// Blocked stops in a row with nothing handed in. Claude Code itself gives up after 8.
const MOST_IDLE_BLOCKS: u32 = 5;

word_enum! {
    pub enum Limit {
        Iterations = "max_iterations",
        Time = "timeout",
    }
}

impl Limit {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Iterations => "the limit of iterations is reached",
            Self::Time => "the time limit is reached",
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    pub max_iterations: u32,
    pub timeout_minutes: u32,
    pub task_sources: Vec<Source>,
}

#[derive(Debug, Clone, Copy)]
pub struct LimitChange {
    pub max_iterations: Option<u32>,
    pub timeout_minutes: Option<u32>,
}

/// What counted the iteration that is under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Counter {
    Hook,
    Predict,
    Complete,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub enabled: bool,
    pub session_id: String,
    pub token: String,
    /// The agent's own id for the conversation that enabled it.
    pub conversation: Option<String>,
    /// The hook has seen that conversation, so no other need be looked into.
    pub conversation_seen: bool,
    pub iterations: u32,
    pub max_iterations: u32,
    pub timeout_minutes: u32,
    pub started: Option<Timestamp>,
    pub stopped: Option<Timestamp>,
    pub under_way: Option<Counter>,
    pub idle_blocks: u32,
    pub handout: Option<Handout>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            enabled: false,
            session_id: Uuid::nil().to_string(),
            token: String::new(),
            conversation: None,
            conversation_seen: false,
            iterations: 0,
            max_iterations: 50,
            timeout_minutes: 240,
            started: None,
            stopped: None,
            under_way: None,
            idle_blocks: 0,
            handout: None,
        }
    }
}

impl State {
    pub fn read(db: &Connection) -> Result<Self> {
        Ok(store::state(db, KEY)?.unwrap_or_default())
    }

    pub fn update<T>(project: &Project, change: impl FnOnce(&Tx<'_>, &mut Self) -> Result<T>) -> Result<T> {
        project.store.write(|tx| {
            let before = Self::read(tx)?;
            let mut state = before.clone();
            let value = change(tx, &mut state)?;
            if state != before {
                tx.set_state(KEY, &state)?;
            }
            Ok(value)
        })
    }

    pub fn start(&mut self, now: Timestamp, conversation: Option<&str>) {
        // A refused change is still in the checkout, and must not become part of a new base.
        self.handout.take_if(|handout| !handout.refused);
        self.enabled = true;
        self.session_id = Uuid::new_v4().to_string();
        self.token = format!("autopilot-{}", Uuid::new_v4());
        (self.conversation, self.conversation_seen) = (conversation.map(str::to_owned), false);
        self.rewind(now);
    }

    pub fn rewind(&mut self, now: Timestamp) {
        (self.iterations, self.idle_blocks, self.under_way) = (0, 0, None);
        (self.started, self.stopped) = (self.enabled.then_some(now), None);
    }

    pub fn stop(&mut self, tx: &Tx<'_>, reason: &str) -> Result<()> {
        if !self.enabled {
            return Ok(());
        }
        (self.enabled, self.stopped) = (false, Some(tx.now));
        tx.emit(&AutopilotEvent::Disabled { reason, iterations: self.iterations })
    }

    pub fn change(&mut self, change: LimitChange) -> Result<()> {
        let within = |name: &str, value: Option<u32>, range: RangeInclusive<u32>, present| match value {
            Some(value) if !range.contains(&value) => {
                Err(Error::invalid(format!("`{name}` must be from {} to {}", range.start(), range.end())))
            }
            _ => Ok(value.unwrap_or(present)),
        };
        self.max_iterations = within("maxIterations", change.max_iterations, 1..=1000, self.max_iterations)?;
        self.timeout_minutes =
            within("timeoutMinutes", change.timeout_minutes, 1..=1440, self.timeout_minutes)?;
        Ok(())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(u64::from(self.timeout_minutes) * 60)
    }

    pub fn elapsed(&self, now: Timestamp) -> Duration {
        let until = self.stopped.unwrap_or(now);
        self.started.and_then(|started| until.duration_since(started).try_into().ok()).unwrap_or_default()
    }

    /// The limit that allows no further iteration. It stays reached until `start` or `rewind`.
    pub fn limit(&self, now: Timestamp) -> Option<Limit> {
        if self.iterations >= self.max_iterations {
            Some(Limit::Iterations)
        } else {
            (self.elapsed(now) >= self.timeout()).then_some(Limit::Time)
        }
    }

    pub fn is_stalled(&self) -> bool {
        self.idle_blocks > MOST_IDLE_BLOCKS
    }

    /// Counts an iteration, unless it continues the one under way. At a limit it turns the autopilot off.
    pub fn begin_iteration(
        &mut self,
        tx: &Tx<'_>,
        by: Counter,
        terms: Option<&Terms>,
    ) -> Result<Option<Limit>> {
        let continues = matches!(
            (self.under_way, by),
            (Some(Counter::Hook), Counter::Predict) | (Some(_), Counter::Complete)
        );
        if let Some(limit) = self.limit(tx.now).filter(|_| !continues) {
            self.stop(tx, limit.describe())?;
            return Ok(Some(limit));
        }
        if self.enabled && !continues {
            self.iterations += 1;
            tx.emit(&AutopilotEvent::Iteration { iteration: self.iterations, task: terms.map(Terms::id) })?;
        }
        self.under_way = (self.enabled || continues).then_some(by);
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_runs_only_while_it_is_on() {
        let at = |minute: i64| Timestamp::from_second(minute * 60).unwrap();
        let mut state = State::default();
        assert_eq!(state.limit(at(9999)), None);
        state.start(at(10), None);
        assert_eq!((state.limit(at(249)), state.limit(at(250))), (None, Some(Limit::Time)));
        assert_eq!(state.elapsed(at(5)), Duration::ZERO);
        state.stopped = Some(at(20));
        assert_eq!((state.limit(at(9999)), state.elapsed(at(9999)).as_secs()), (None, 600));
    }
}
