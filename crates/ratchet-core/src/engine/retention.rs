//! Keeps months of running from filling a small disk.

use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::store::{Event, Notice, state};
use crate::types::LoopKind;
use crate::{Project, Result, agent_cli, backlog, budget, evolve, gate, git, learn, process, slot, work};

const LAST_PRUNED: &str = "retention.last";
const DAY: Duration = Duration::from_hours(24);

#[derive(Serialize)]
#[serde(tag = "type", rename = "pruning_failed")]
struct Unpruned {
    error: String,
}

impl fmt::Display for Unpruned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the daily pruning failed: {}", self.error)
    }
}

impl Event for Unpruned {
    fn source(&self) -> LoopKind {
        LoopKind::Work
    }

    fn notice(&self) -> Option<Notice> {
        Some(Notice::Waiting)
    }
}

/// Once a day, whichever process asks first: checks the store for damage, and forgets what is old.
pub fn prune_if_due(project: &Project) -> Result<()> {
    let now = project.now();
    let is_due =
        |last: Option<Timestamp>| last.is_none_or(|last| now.duration_since(last).unsigned_abs() >= DAY);
    if !is_due(project.store.state(LAST_PRUNED)?) {
        return Ok(());
    }
    let claimed = project.store.write(|tx| {
        let last = state(tx, LAST_PRUNED)?;
        tx.set_state(LAST_PRUNED, &now)?;
        Ok(last.filter(|_| is_due(last)))
    })?;
    let Some(last) = claimed else { return Ok(()) };
    // Counted from the time before, so that a clock which jumps years ahead does not erase everything at once.
    let kept = SignedDuration::from_hours(24 * i64::from(project.settings.retention.days.get()));
    let before = now.min(last).saturating_sub(kept).unwrap_or(Timestamp::MIN);
    let pruned = project.store.verify().and_then(|()| prune(project, before));
    pruned.or_else(|error| project.store.emit(&Unpruned { error: error.with_its_hint() }))
}

/// Gives the first failure, but only at the end: one stubborn folder must not let all the rest grow.
fn prune(project: &Project, before: Timestamp) -> Result<()> {
    let parts: [fn(&Project, Timestamp) -> Result<()>; _] = [
        prune_attempts,
        agent_cli::prune,
        backlog::prune,
        budget::prune,
        gate::prune,
        evolve::prune,
        learn::prune,
        process::prune,
        slot::prune,
        // Last, since it gives the pages that the others freed back to the disk.
        |project, before| project.store.prune(before, project.settings.retention.journal_entries.get()),
    ];
    parts.map(|prune| prune(project, before)).into_iter().collect()
}

fn prune_attempts(project: &Project, before: Timestamp) -> Result<()> {
    let still_needed = [work::prune(project, before)?, evolve::commits_in_use(project)?].concat();
    git::prune(project, before, &still_needed)
}
