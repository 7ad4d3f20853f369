//! When cycles run.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Cycle, cycles, fingerprint, run_cycle};
use crate::driver::{Loop, Step};
use crate::eval::Progress;
use crate::host::Cancel;
use crate::store::Paging;
use crate::suite::Suite;
use crate::types::LoopKind;
use crate::{Error, ErrorKind, Project, Result, text};

/// An idle loop doubles its interval at most this many times.
const MOST_DOUBLINGS: u32 = 5;
const BUSY_RETRY: Duration = Duration::from_secs(1);

/// The learn loop, for `driver::drive`.
pub struct LearnLoop {
    project: Project,
    pace: Pace,
    progress: Arc<Progress>,
    finished: Vec<Cycle>,
    has_read_suite: bool,
}

#[derive(Clone, Copy)]
enum Pace {
    Endless,
    Counted { cycles: NonZeroU32, interval: Duration },
}

impl LearnLoop {
    /// A cycle every `learn.interval`, counted from the last one even across restarts, and fewer while idle.
    pub fn new(project: &Project) -> Self {
        Self {
            project: project.clone(),
            pace: Pace::Endless,
            progress: Arc::default(),
            finished: Vec::new(),
            has_read_suite: false,
        }
    }

    /// That many cycles, the first at once, and `interval` from one start to the next.
    pub fn counted(project: &Project, cycles: NonZeroU32, interval: Duration) -> Self {
        Self { pace: Pace::Counted { cycles, interval }, ..Self::new(project) }
    }

    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    /// The cycles that it ran, oldest first; of an endless loop, the last only.
    pub fn finished(&self) -> &[Cycle] {
        &self.finished
    }

    /// A suite that breaks while the loop runs is most likely being edited, so the loop waits for it.
    fn suite(&mut self) -> Result<Suite> {
        let suite = Suite::load(&self.project, 0);
        self.has_read_suite |= suite.is_ok();
        suite.map_err(|error| if self.has_read_suite { Error::system(error.to_string()) } else { error })
    }

    /// The wait that the last cycle calls for, if it is not over.
    fn wait(&mut self, now: Timestamp) -> Result<Option<Step>> {
        let suite = self.suite()?;
        // A cycle from the future means that the clock was set back.
        let last = cycles(&self.project, Paging::first(1))?.items.pop().filter(|last| last.at <= now);
        let Some(last) = last else { return Ok(None) };
        let interval = self.project.settings.learn.interval.0;
        let unchanged = fingerprint(&self.project, suite.fingerprint())? == last.fingerprint;
        let idle = last.idle_reason().filter(|_| unchanged);
        let gap = interval.saturating_mul(if idle.is_some() {
            1 << last.idle_cycles.min(MOST_DOUBLINGS)
        } else {
            1
        });
        let due = after(last.at, gap);
        let why = match idle {
            Some(reason) => format!("backing off to a cycle every {}: {reason}", text::span(gap)),
            None => format!("a cycle runs every {}", text::span(gap)),
        };
        // An idle loop still looks at the usual pace whether anything has changed.
        let when = due.min(after(now, interval));
        Ok((suite.name == last.run.suite && now < due).then_some(Step::WakeAt { when, why }))
    }
}

impl Loop for LearnLoop {
    const KIND: LoopKind = LoopKind::Learn;

    fn step(&mut self, now: Timestamp, cancel: &Cancel) -> Result<Step> {
        if let Pace::Endless = self.pace {
            if let Some(wait) = self.wait(now)? {
                return Ok(wait);
            }
            self.finished.drain(..self.finished.len().saturating_sub(1));
        }
        let cycle = match run_cycle(&self.project, &self.progress, cancel) {
            Err(error) if *error.kind() == ErrorKind::Conflict => {
                return Ok(Step::WakeAt { when: after(now, BUSY_RETRY), why: error.to_string() });
            }
            ran => ran?,
        };
        self.finished.push(cycle);
        let (when, why) = match self.pace {
            Pace::Counted { cycles, .. } if self.finished.len() >= cycles.get() as usize => {
                return Ok(Step::Done);
            }
            Pace::Counted { interval, .. } => (after(now, interval), "waiting for the next cycle"),
            Pace::Endless => (now, "finding when the next cycle is due"),
        };
        Ok(Step::WakeAt { when, why: why.to_owned() })
    }
}

fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.saturating_add(wait).unwrap_or(Timestamp::MAX)
}
