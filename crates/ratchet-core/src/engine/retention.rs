//! Keeps months of running from filling a small disk.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::store::state;
use crate::{Project, Result, agent_cli, backlog, budget, evolve, gate, git, learn, process, slot, work};

const LAST_PRUNED: &str = "retention.last";
const DAY: Duration = Duration::from_hours(24);

pub(super) fn prune_if_due(project: &Project) -> Result<()> {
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
    let kept = SignedDuration::from_hours(24 * i64::from(project.settings.retention.days));
    prune(project, now.min(last).saturating_sub(kept).unwrap_or(Timestamp::MIN))
}

fn prune(project: &Project, before: Timestamp) -> Result<()> {
    let still_needed = [work::prune(project, before)?, evolve::commits_in_use(project)?].concat();
    for prune in [
        agent_cli::prune,
        backlog::prune,
        budget::prune,
        gate::prune,
        evolve::prune,
        learn::prune,
        process::prune,
        slot::prune,
    ] {
        prune(project, before)?;
    }
    project.store.prune(before, project.settings.retention.journal_entries)?;
    git::prune(project, before, &still_needed)
}
