//! Tasks kept in the store.

use jiff::Timestamp;
use rusqlite::OptionalExtension;

use super::sheet::{Rigour, Sheet, Spot};
use super::stamp::note_change;
use super::{Mark, Place, Priority, Task};
use crate::redact::redact;
use crate::store::{Json, Millis, Tx};
use crate::text::one_line;
use crate::types::TaskId;
use crate::{Error, Project, Result};

const PREFIX: &str = "task-";
const LONGEST_TITLE: usize = 300;
const LARGEST_TASK: usize = 64 << 10;

#[derive(Debug, Clone, Default)]
pub struct NewTask {
    pub title: String,
    pub body: String,
    pub check: Option<String>,
    pub priority: Option<Priority>,
    pub after: Vec<TaskId>,
    /// What it is for, such as a failure's fingerprint. While one with this cause is unfinished, no other is made.
    pub cause: Option<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct TaskEdit {
    pub mark: Option<Mark>,
    pub priority: Option<Priority>,
}

pub fn add_task(tx: &Tx<'_>, task: &NewTask) -> Result<TaskId> {
    let title = one_line(&redact(&task.title), LONGEST_TITLE);
    let is_cut = task.title.chars().nth(LONGEST_TITLE).is_some() && !task.body.contains(&task.title);
    let body = if is_cut { &format!("{}\n\n{}", task.title, task.body) } else { &task.body };
    if title.is_empty() {
        return Err(Error::invalid("a task needs a title"));
    }
    if body.len() + task.check.as_ref().map_or(0, String::len) > LARGEST_TASK {
        return Err(Error::invalid("a task may hold at most 64 KiB").with_hint("put the details in a file"));
    }
    let mut same_cause =
        tx.prepare_cached("SELECT number FROM stored_tasks WHERE cause = ? AND mark != 'done'")?;
    let number = match same_cause.query_row([&task.cause], |row| row.get(0)).optional()? {
        Some(number) => number,
        None => {
            note_change(tx)?;
            tx.prepare_cached(
                "INSERT INTO stored_tasks (changed_at, title, body, mark, own_check, priority, after, cause)
                 VALUES (?, ?, ?, 'open', ?, ?, ?, ?)",
            )?
            .insert((
                Millis(tx.now),
                title,
                redact(body),
                task.check.as_deref().map(redact),
                task.priority.unwrap_or(Priority::NORMAL).0,
                Json(&task.after),
                &task.cause,
            ))?
        }
    };
    Ok(TaskId::new(format!("{PREFIX}{number}")))
}

pub fn edit_task(tx: &Tx<'_>, id: &TaskId, edit: TaskEdit) -> Result<()> {
    let number = id.as_str().rsplit_once(PREFIX).and_then(|(_, number)| number.parse::<i64>().ok());
    let mut update = tx.prepare_cached(
        "UPDATE stored_tasks SET changed_at = ?, mark = coalesce(?, mark), priority = coalesce(?, priority)
         WHERE number = ?",
    )?;
    match update.execute((Millis(tx.now), edit.mark, edit.priority.map(|priority| priority.0), number))? {
        0 => Err(Error::not_found(format!("the store has no task {id}"))),
        _ => note_change(tx),
    }
}

pub(super) fn read(project: &Project) -> Result<Sheet> {
    project.store.read(|db| {
        let mut sheet = Sheet::new(Place::Store);
        let mut query = db.prepare_cached(
            "SELECT number, title, mark, body, own_check, priority, after FROM stored_tasks ORDER BY number",
        )?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let id = format!("{PREFIX}{}", row.get::<_, i64>(0)?);
            let mut task = Task::new(&sheet.place, 0, id, row.get::<_, String>(1)?, row.get(2)?);
            (task.body, task.check, task.priority) = (row.get(3)?, row.get(4)?, Priority(row.get(5)?));
            let index = sheet.push(task, Spot::ELSEWHERE)?;
            // What it came after may have been pruned, or be in a file that is not read this time.
            row.get::<_, Json<Vec<String>>>(6)?
                .0
                .into_iter()
                .for_each(|target| sheet.link(index, target, Rigour::MayDangle));
        }
        Ok(sheet)
    })
}

/// Forgets tasks that were finished or cancelled before `before`.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    project.store.write(|tx| {
        let old = "DELETE FROM stored_tasks WHERE changed_at < ? AND mark IN ('done', 'cancelled')";
        if tx.execute(old, [Millis(before)])? > 0 { note_change(tx) } else { Ok(()) }
    })
}
