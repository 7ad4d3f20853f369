//! How an attempt ends, and what that does to its tasks. Each of these is one transaction's worth.

use super::attempts::{Attempt, AttemptState, Failure, FollowUp};
use super::events::WorkEvent;
use super::record::{Hold, TaskRecord};
use crate::backlog::NewTask;
use crate::scores::{self, ScoreKind, ScoreSource};
use crate::store::Tx;
use crate::types::{Oid, TaskId};
use crate::{ErrorKind, Project, Result, backlog, memory};

/// A collision is not the agent's fault and costs it no attempt, up to this many times a task.
const FREE_COLLISIONS: u32 = 3;

/// Counts a failure, and parks the attempt's tasks when that was their last try.
pub fn fail(
    tx: &Tx<'_>,
    attempt: &mut Attempt,
    failure: Failure,
    reason: &str,
    max_attempts: u32,
) -> Result<()> {
    attempt.failure = Some(failure);
    settle(tx, attempt, AttemptState::Failed, reason)?;
    let (task, reason) = (attempt.task.clone(), reason.to_owned());
    tx.emit(&WorkEvent::AttemptFailed { task, attempt: attempt.id, reason: reason.clone() })?;
    if !failure.is_collision() {
        memory::record_outcome(tx, &attempt.details.instincts, false)?;
    }
    for claim in &attempt.details.tasks {
        let parked = TaskRecord::update(tx, claim, |record| {
            record.last_attempt = Some(attempt.id);
            record.paths.clone_from(&attempt.details.paths);
            record.collisions += u32::from(failure.is_collision());
            record.failures += u32::from(!failure.is_collision() || record.collisions > FREE_COLLISIONS);
            let parks = record.failures >= max_attempts && record.hold.is_none();
            if parks {
                record.hold = Some(Hold::Parked(crate::redact::redact(&reason).into_owned()));
            }
            parks
        })?;
        if parked {
            tx.emit(&WorkEvent::TaskParked { task: claim.task.id.clone(), reason: reason.clone() })?;
            scores::record(tx, ScoreSource::Work, ScoreKind::Task, 0.0)?;
        }
    }
    Ok(())
}

/// Ends an attempt with no result. If it got somewhere, the next one goes on from there.
pub fn leave_undecided(tx: &Tx<'_>, attempt: &mut Attempt, reason: &str) -> Result<()> {
    settle(tx, attempt, AttemptState::Undecided, reason)?;
    if attempt.details.unfinished && !attempt.details.paths.is_empty() {
        for claim in &attempt.details.tasks {
            TaskRecord::update(tx, claim, |record| record.last_attempt = Some(attempt.id))?;
        }
    }
    let (task, reason) = (attempt.task.clone(), reason.to_owned());
    tx.emit(&WorkEvent::AttemptUndecided { task, attempt: attempt.id, reason })
}

/// Leaves an attempt `Waiting` or `Blocked`. The person is told once, not at each look.
pub fn wait_for_person(tx: &Tx<'_>, attempt: &mut Attempt, state: AttemptState, reason: &str) -> Result<()> {
    let is_news = attempt.reason.as_deref() != Some(reason);
    settle(tx, attempt, state, reason)?;
    if is_news {
        let (task, reason) = (attempt.task.clone(), reason.to_owned());
        tx.emit(&WorkEvent::TaskWaiting { task, attempt: attempt.id, reason })?;
    }
    Ok(())
}

/// Records that an attempt with a proof has landed. Its tasks that are not in `ticked` are owed
/// their tick, which [`pay_ticks`] then writes.
pub fn land(tx: &Tx<'_>, attempt: &mut Attempt, commit: Option<Oid>, ticked: &[TaskId]) -> Result<()> {
    let proof = attempt.proof.expect("nothing lands without a proof");
    (attempt.state, attempt.landed, attempt.reason, attempt.failure) =
        (AttemptState::Landed, commit, None, None);
    attempt.details.landed_at = Some(tx.now);
    attempt.ended.get_or_insert(tx.now);
    attempt.save(tx)?;
    memory::record_outcome(tx, &attempt.details.instincts, true)?;
    for claim in &attempt.details.tasks {
        let task = claim.task.id.clone();
        if ticked.contains(&task) {
            TaskRecord::forget(tx, &task)?;
        } else {
            TaskRecord::update(tx, claim, |record| record.hold = Some(Hold::TickOwed(claim.task.clone())))?;
        }
        tx.emit(&WorkEvent::TaskLanded { task, attempt: attempt.id, proof, commit: attempt.landed.clone() })?;
    }
    for FollowUp { title, body } in attempt.details.follow_ups.iter().cloned() {
        backlog::add_task(tx, &NewTask { title, body, ..NewTask::default() })?;
    }
    scores::record(tx, ScoreSource::Work, ScoreKind::Task, 10.0 / f64::from(attempt.number.max(1)))
}

/// Ticks landed tasks in sources outside git. One that cannot be reached stays owed, and counts as done.
pub fn pay_ticks(project: &Project) -> Result<()> {
    for record in project.store.read(TaskRecord::all)?.into_values() {
        let Some(Hold::TickOwed(task)) = record.hold else { continue };
        crate::host::crash_point("tick.intended");
        match backlog::write_back(project, &task, true) {
            Err(error) if *error.kind() != ErrorKind::NotFound => {
                let text =
                    format!("{} has landed, but its tick in {} must wait: {error}", task.id, task.place);
                project.store.emit(&WorkEvent::Remark { text })?;
            }
            _ => {
                crate::host::crash_point("tick.acted");
                project.store.write(|tx| TaskRecord::forget(tx, &task.id))?;
            }
        }
    }
    Ok(())
}

fn settle(tx: &Tx<'_>, attempt: &mut Attempt, state: AttemptState, reason: &str) -> Result<()> {
    (attempt.state, attempt.reason) = (state, Some(reason.to_owned()));
    attempt.ended.get_or_insert(tx.now);
    attempt.save(tx)
}
