//! A person's say about a task. It is a change in the store, which a running loop picks up.

use jiff::Timestamp;

use super::attempts::{self, Attempt, AttemptState, Claim};
use super::board::{Board, Status};
use super::events::WorkEvent;
use super::record::{Hold, TaskRecord};
use super::shop::Shop;
use super::{outcome, queue, recovery};
use crate::driver::{self, Loop, Patience, Step};
use crate::host::Cancel;
use crate::store::Tx;
use crate::types::{Answer, LoopKind, Proof};
use crate::{Error, ErrorKind, Project, Result};

const LONGEST_NOTE: usize = 16_000;
/// Stands for the agent when a person approves a task that no agent has changed anything for.
const PERSON: &str = "a person";

/// Opens a task again with fresh attempts. `note` goes into its prompts from now on.
pub fn retry(project: &Project, id: &str, note: Option<String>) -> Result<Answer> {
    if note.as_ref().is_some_and(|note| note.len() > LONGEST_NOTE) {
        return Err(Error::invalid(format!("a note may have at most {LONGEST_NOTE} bytes"))
            .with_hint("put longer advice in a file in the repository, and name that"));
    }
    let note =
        note.filter(|note| !note.trim().is_empty()).map(|note| crate::redact::redact(&note).into_owned());
    let (board, at) = find(project, id, &[Status::Done, Status::Running])?;
    project.store.write(|tx| {
        let refused = withdraw(tx, &board, at, "a person asked for another try")?;
        TaskRecord::update(tx, &board.task(at).into(), |record| {
            (record.hold, record.failures, record.collisions, record.released) = (None, 0, 0, true);
            record.last_attempt = refused.or(record.last_attempt);
            record.note = note.or(record.note.take());
        })?;
        tx.emit(&WorkEvent::TaskRetried { task: board.task(at).id.clone() })
    })?;
    let next = if is_running(project)? {
        "The running loop will take it up."
    } else {
        "`ratchet work` will take it up."
    };
    Ok(Answer::ok(format!("{id} is open again. {next}")))
}

/// Leaves a task undone and its box open, and lets the tasks behind it go ahead.
pub fn skip(project: &Project, id: &str) -> Result<Answer> {
    let (board, at) = find(project, id, &[Status::Done])?;
    project.store.write(|tx| {
        withdraw(tx, &board, at, "a person skipped the task")?;
        TaskRecord::update(tx, &board.task(at).into(), |record| record.hold = Some(Hold::Skipped))?;
        tx.emit(&WorkEvent::TaskSkipped { task: board.task(at).id.clone() })
    })?;
    Ok(Answer::ok(format!("{id} is skipped. `ratchet retry {id}` opens it again.")))
}

/// Takes a person's word as the proof. The change, if there is one, must still pass the project's check.
///
/// `wanted` names one of the task's attempts; otherwise it is the one that waits, or that parked the task.
pub fn approve(project: &Project, id: &str, wanted: Option<i64>, cancel: &Cancel) -> Result<Answer> {
    let (board, at) = find(project, id, &[Status::Done, Status::Running])?;
    let task = board.task(at);
    let parked_by = board
        .record(at)
        .and_then(|record| record.last_attempt)
        .filter(|_| board.statuses[at] == Status::Parked);
    let chosen = wanted.or(board.live_attempt(at).map(|attempt| attempt.id)).or(parked_by);
    if chosen.is_none() && board.statuses[at] == Status::Open {
        return Err(Error::conflict(format!("{id} has no change that waits for approval"))
            .with_hint("if you did it yourself, tick its box; otherwise run `ratchet work`"));
    }
    let attempt = project.store.write(|tx| {
        let earlier = chosen.map(|chosen| attempts::get(tx, chosen)).transpose()?;
        let mut attempt = match earlier {
            Some(earlier) if !matches!(earlier.state, AttemptState::Landed | AttemptState::Undone) => earlier,
            // A change that was undone comes back as a new attempt, and the record of the old one stays.
            earlier => {
                let mut attempt = Attempt::begin(tx, &[task], board.next_attempt_number(at), PERSON)?;
                attempt.details.candidate = earlier.and_then(|earlier| earlier.details.candidate);
                attempt
            }
        };
        if board.live_attempt(at).is_some_and(|live| live.id != attempt.id) {
            withdraw(tx, &board, at, "a person approved another attempt")?;
        }
        attempt
            .details
            .tasks
            .iter_mut()
            .filter(|claim| claim.task.id == task.id)
            .for_each(|claim| *claim = Claim::from(task));
        for claim in &attempt.details.tasks {
            TaskRecord::update(tx, claim, |record| record.hold = None)?;
        }
        attempt.proof =
            attempt.proof.filter(|_| attempt.state == AttemptState::Blocked).or(Some(Proof::Approved));
        (attempt.state, attempt.reason, attempt.failure) = (AttemptState::Queued, None, None);
        tx.emit(&WorkEvent::TaskApproved { task: task.id.clone() })?;
        if attempt.is_ours() {
            attempt.save(tx)?
        } else {
            outcome::land(tx, &mut attempt, None, &[])?
        }
        Ok(attempt)
    })?;
    if !attempt.is_ours() {
        outcome::pay_ticks(project)?;
        return Ok(Answer::ok(format!("{id} is ticked.")));
    }
    land_now(project, &attempt, cancel)
}

/// Lands an approved attempt, or leaves that to the loop if it is running.
fn land_now(project: &Project, attempt: &Attempt, cancel: &Cancel) -> Result<Answer> {
    struct LandQueued<'a>(&'a Project);

    impl Loop for LandQueued<'_> {
        const KIND: LoopKind = LoopKind::Work;

        fn step(&mut self, _: Timestamp, cancel: &Cancel) -> Result<Step> {
            let shop = Shop::open(self.0)?;
            recovery::reconcile(&shop)?;
            // Others may approve while this holds the loop's lock, and are told that it will land theirs.
            loop {
                let mut queued = recovery::in_state(&shop, AttemptState::Queued)?;
                queued.retain(|attempt| shop.owns(attempt));
                if queued.is_empty() {
                    return Ok(Step::Done);
                }
                queue::land_batch(&shop, queued, cancel)?;
            }
        }
    }

    let id = &attempt.task;
    let project = &project.clone().with_settings(|settings| {
        settings.work.branch = attempt.details.branch.clone().or(settings.work.branch.take());
        settings.check = attempt.details.check.clone().or(settings.check.take());
    });
    match driver::drive(project, &mut LandQueued(project), Patience::Attended, cancel) {
        Err(error) if *error.kind() == ErrorKind::Conflict && is_running(project)? => {
            return Ok(Answer::ok(format!("{id} is approved. The running loop will land it.")));
        }
        other => other?,
    }
    let after = project.store.read(|db| attempts::get(db, attempt.id))?;
    Ok(match (after.state, after.landed) {
        (AttemptState::Landed, Some(commit)) => Answer::ok(format!("{id} landed as {}.", commit.short())),
        (AttemptState::Landed, None) => Answer::ok(format!("{id} landed, as a tick alone.")),
        _ => Answer {
            ok: false,
            message: format!("{id} has not landed: {}", after.reason.unwrap_or_default()),
        },
    })
}

fn find(project: &Project, id: &str, refused: &[Status]) -> Result<(Board, usize)> {
    let board = Board::load(project)?.holding(project, id)?;
    let at = board.backlog.position(id)?;
    let status = board.statuses[at];
    if refused.contains(&status) {
        let hint = if status == Status::Done {
            "`ratchet undo` takes a landed task back"
        } else {
            "wait for it, or skip it"
        };
        return Err(Error::conflict(format!("{id} is {status}")).with_hint(hint));
    }
    if board.task(at).is_parent {
        return Err(
            Error::invalid(format!("{id} is done when its subtasks are")).with_hint("name one of them")
        );
    }
    Ok((board, at))
}

/// Ends the task's attempt if no worker has it, and returns its id.
fn withdraw(tx: &Tx<'_>, board: &Board, at: usize, reason: &str) -> Result<Option<i64>> {
    let Some(live) = board.live_attempt(at).filter(|_| board.statuses[at] != Status::Running) else {
        return Ok(None);
    };
    outcome::leave_undecided(tx, &mut live.clone(), reason).map(|()| Some(live.id))
}

fn is_running(project: &Project) -> Result<bool> {
    project.store.is_locked(LoopKind::Work.as_str())
}
