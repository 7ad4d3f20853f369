//! Lists tasks, and makes and changes those in the store. Nothing here can complete one.

use serde::Serialize;

use super::Autopilot;
use crate::backlog::{self, Backlog, Mark, NewTask, Place, Priority, Source, TaskEdit};
use crate::redact::redact;
use crate::store::{Page, Paging};
use crate::types::TaskId;
use crate::work::{Board, Status};
use crate::{Error, Result};

/// A task, with the status words of ruflo's and Claude Code's lists.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub id: TaskId,
    pub task_id: TaskId,
    pub subject: String,
    pub status: &'static str,
    pub source: Source,
    pub priority: Priority,
    pub depends_on: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

pub struct Draft {
    pub subject: Option<String>,
    pub description: String,
    pub priority: Option<String>,
    pub check: Option<String>,
    pub after: Vec<String>,
}

pub struct Revision {
    pub status: Option<String>,
    pub priority: Option<String>,
}

const STATUS_WORDS: [&str; 8] =
    ["pending", "in_progress", "completed", "failed", "cancelled", "waiting", "parked", "skipped"];

fn status_word(board: &Board, at: usize) -> &'static str {
    match (board.statuses[at], board.task(at).mark) {
        (Status::Done, _) => "completed",
        (Status::Parked, Mark::Failed) => "failed",
        (Status::Skipped, Mark::Cancelled) => "cancelled",
        (Status::Running, _) | (Status::Open, Mark::InProgress) => "in_progress",
        (Status::Open, _) => "pending",
        (other, _) => other.as_str(),
    }
}

impl Listed {
    fn at(board: &Board, at: usize) -> Self {
        let view = board.view(at);
        Self {
            task_id: view.id.clone(),
            id: view.id,
            subject: redact(&view.title).into_owned(),
            status: status_word(board, at),
            source: view.source,
            priority: board.task(at).priority,
            depends_on: view.depends_on,
            reason: view.reason,
        }
    }

    pub(super) fn page(board: &Board, paging: Paging, wanted: impl Fn(usize) -> bool) -> Page<Self> {
        let all = || (0..board.statuses.len()).filter(|&at| !board.task(at).is_parent && wanted(at));
        let shown = all().skip(paging.offset as usize).take(paging.limit as usize);
        Page { items: shown.map(|at| Self::at(board, at)).collect(), total: all().count() as u32 }
    }
}

fn priority(word: Option<&str>) -> Result<Option<Priority>> {
    let unknown = || Error::invalid("`priority` must be low, normal, medium, high or critical");
    word.map(|word| Priority::from_word(word).ok_or_else(unknown)).transpose()
}

impl Autopilot {
    /// `statuses` is a list with commas; when absent, all tasks.
    pub fn list_tasks(&self, statuses: Option<&str>, paging: Paging) -> Result<Page<Listed>> {
        let wanted: Vec<&str> =
            statuses.map_or(STATUS_WORDS.to_vec(), |words| words.split(',').map(str::trim).collect());
        if let Some(unknown) = wanted.iter().find(|word| !STATUS_WORDS.contains(word)) {
            return Err(Error::invalid(format!("`{unknown}` is not one of {}", STATUS_WORDS.join(", "))));
        }
        let board = Board::load(&self.project)?;
        Ok(Listed::page(&board, paging, |at| wanted.contains(&status_word(&board, at))))
    }

    pub fn create_task(&self, draft: Draft) -> Result<Listed> {
        if draft.check.is_some() && !self.project.settings.sandbox.enabled {
            return Err(Error::invalid("a `check` cannot be set over MCP while the sandbox is off")
                .with_hint("leave it out, or ask the user to put the task in the backlog file"));
        }
        if !backlog::sources(&self.project)?.contains(&Source::Swarm) {
            return Err(Error::conflict(
                "the task would never be read, since `swarm-tasks` is not among the sources",
            )
            .with_hint("add it to `taskSources`"));
        }
        let known = Backlog::load(&self.project)?;
        let after = draft.after.iter().map(|id| known.position(id).map(|_| TaskId::new(id)));
        let first_line = draft.description.trim().lines().next().unwrap_or_default();
        let title = draft.subject.unwrap_or_else(|| first_line.to_owned());
        let is_all_in_title = title == draft.description.trim() && title.len() < 200;
        let task = NewTask {
            body: if is_all_in_title { String::new() } else { draft.description },
            title,
            check: draft.check.filter(|check| !check.trim().is_empty()),
            priority: priority(draft.priority.as_deref())?,
            after: after.collect::<Result<_>>()?,
            cause: None,
        };
        let id = self.project.store.write(|tx| backlog::add_task(tx, &task))?;
        let board = Board::load(&self.project)?;
        let is_it =
            |task: &backlog::Task| *task.place == Place::Store && task.id.as_str().ends_with(id.as_str());
        let at = board
            .backlog
            .tasks
            .iter()
            .position(is_it)
            .ok_or_else(|| Error::not_found(format!("{id} is gone")))?;
        Ok(Listed::at(&board, at))
    }

    pub fn update_task(&self, id: &str, revision: &Revision) -> Result<Listed> {
        let mark = revision.status.as_deref().map(|word| match Mark::from_status(word) {
            mark @ (Mark::Open | Mark::InProgress | Mark::Failed | Mark::Cancelled) => Ok(mark),
            Mark::Done => {
                Err(Error::invalid("only the gate completes a task").with_hint("call `task_complete`"))
            }
            _ => Err(Error::invalid("`status` must be pending, in_progress, failed or cancelled")),
        });
        let edit = TaskEdit { mark: mark.transpose()?, priority: priority(revision.priority.as_deref())? };
        let known = Backlog::load(&self.project)?;
        let task = &known.tasks[known.position(id)?];
        if *task.place != Place::Store {
            return Err(Error::invalid(format!(
                "{id} is kept in {}, and is the user's to change",
                task.place
            ))
            .with_hint("only tasks that `task_create` made can be updated"));
        }
        self.project.store.write(|tx| backlog::edit_task(tx, &task.id, edit))?;
        let board = Board::load(&self.project)?;
        Ok(Listed::at(&board, board.backlog.position(id)?))
    }
}
