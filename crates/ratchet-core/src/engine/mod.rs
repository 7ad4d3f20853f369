//! Operations that span the loops.

mod attend;
mod overview;
mod retention;
mod supervisor;

use std::time::{Duration, Instant};

pub use attend::attend;
pub use overview::{Overview, overview};
pub use retention::prune_if_due;
use serde::Serialize;
pub use supervisor::{Supervisor, configured_loops};

use crate::evolve::{self, Fix, FixDetail, FixResult};
use crate::host::Cancel;
use crate::types::{Answer, LoopKind};
use crate::work::{self, AttemptDetail, Board, TaskDetail};
use crate::{Error, Project, Result, driver};

/// Long enough for an agent to be asked, then told, to end, and for a landing to finish.
const STOP_PATIENCE: Duration = Duration::from_secs(60);

/// What an id that a person typed names.
enum Named<'a> {
    Task(&'a str),
    Attempt(i64),
    Fix(&'a str),
}

impl<'a> Named<'a> {
    fn parse(id: &'a str) -> Self {
        let numbered = |prefix| id.strip_prefix(prefix)?.parse().ok();
        let fix = || numbered(evolve::FIX_PREFIX).map(|_| Self::Fix(id));
        numbered("attempt-").map(Self::Attempt).or_else(fix).unwrap_or(Self::Task(id))
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Shown {
    Task(Box<TaskDetail>),
    Attempt(Box<AttemptDetail>),
    Fix(Box<FixDetail>),
}

pub fn show(project: &Project, id: &str) -> Result<Shown> {
    Ok(match Named::parse(id) {
        Named::Task(id) => Shown::Task(work::task_detail(project, Board::load(project)?, id)?.into()),
        Named::Attempt(id) => Shown::Attempt(work::attempt_detail(project, id)?.into()),
        Named::Fix(id) => Shown::Fix(evolve::show(project, id)?.into()),
    })
}

pub fn approve(project: &Project, id: &str, cancel: &Cancel) -> Result<Answer> {
    match Named::parse(id) {
        Named::Task(id) => work::approve(project, id, None, cancel),
        Named::Attempt(id) => work::approve(project, &task_of(project, id)?, Some(id), cancel),
        Named::Fix(id) => evolve::approve(project, id, cancel).map(|fix| answer(&fix, FixResult::Rejected)),
    }
}

pub fn undo(project: &Project, id: &str, cancel: &Cancel) -> Result<Answer> {
    match Named::parse(id) {
        Named::Task(id) => work::undo(project, id, None, cancel),
        Named::Attempt(id) => work::undo(project, &task_of(project, id)?, Some(id), cancel),
        Named::Fix(id) => evolve::undo(project, id, cancel).map(|fix| answer(&fix, FixResult::Applied)),
    }
}

fn answer(fix: &Fix, unwanted: FixResult) -> Answer {
    Answer { ok: fix.result != unwanted, message: format!("{} is {}: {}", fix.id, fix.result, fix.reason) }
}

fn task_of(project: &Project, attempt: i64) -> Result<String> {
    Ok(project.store.read(|db| work::attempts::get(db, attempt))?.task.to_string())
}

/// Stops one loop or all, whichever process runs them, and waits until they have. Returns those that ran.
pub fn stop(project: &Project, only: Option<LoopKind>) -> Result<Vec<LoopKind>> {
    let mut asked = Vec::new();
    for &name in LoopKind::ALL.iter().filter(|name| only.is_none_or(|only| only == **name)) {
        asked.extend(driver::request_stop(&project.store, name)?.then_some(name));
    }
    let deadline = Instant::now() + STOP_PATIENCE;
    for &name in &asked {
        // Asking again covers a loop that had its lock but had not begun to listen.
        while driver::request_stop(&project.store, name)? {
            if Instant::now() > deadline {
                return Err(Error::conflict(format!("the {name} loop was asked to stop, and has not yet"))
                    .with_hint("`ratchet status` names its process; killing that is safe"));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    Ok(asked)
}
