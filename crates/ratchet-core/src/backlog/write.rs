//! Ticks a task where it is kept, outside any commit.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::document::{Document, FormerMark, change_mark};
use super::markdown::line_end;
use super::stamp::note_change;
use super::{LARGEST_FILE, Mark, Place, TaskEdit, TaskRef, edit_task, find, server, team};
use crate::host::Cancel;
use crate::process::{Job, Profile, Sandbox};
use crate::text::rewrite;
use crate::{Context, Error, Project, Result};

const FORMER_MARKS: &str = "backlog.former_marks";
const MOST_FORMER_MARKS: usize = 1000;
const BD_PATIENCE: Duration = Duration::from_secs(120);

/// Ticks or unticks a task in its own place and form. Doing it twice changes nothing more.
pub fn write_back(project: &Project, task: &TaskRef, done: bool) -> Result<()> {
    let _only_writer = project.store.lock("backlog")?;
    match &task.place {
        Place::File(path) => {
            let known: Vec<FormerMark> = project.store.state(FORMER_MARKS)?.unwrap_or_default();
            let mut former = known.clone();
            rewrite(&find::top(project).join(path), LARGEST_FILE, |bytes| {
                former.clone_from(&known);
                change_mark(path, bytes, &task.id, done, &mut former)
            })?;
            if former == known {
                return Ok(());
            }
            let newest = &former[former.len().saturating_sub(MOST_FORMER_MARKS)..];
            project.store.write(|tx| tx.set_state(FORMER_MARKS, &newest))
        }
        Place::Beads(path) => through_bd(project, path, task, done),
        Place::Team(list) => {
            let file = team::file_of(list, &task.id);
            rewrite(&file, LARGEST_FILE, |bytes| team::set_status(&file, bytes, done))
        }
        Place::Server(name) => {
            server::set_status(project, name, task.place.local_id(task.id.as_str()), done)?;
            project.store.write(note_change)
        }
        Place::Store => {
            let mark = Some(if done { Mark::Done } else { Mark::Open });
            project.store.write(|tx| edit_task(tx, &task.id, TaskEdit { mark, priority: None }))
        }
    }
}

/// Adds Markdown to the end of a backlog file, in the file's own encoding and line ends. The file is made
/// if there is none. Doing it twice changes nothing more.
pub fn append(project: &Project, file: &Path, markdown: &str) -> Result<()> {
    let _only_writer = project.store.lock("backlog")?;
    File::options()
        .create(true)
        .append(true)
        .open(file)
        .context(|| format!("cannot write {}", file.display()))?;
    rewrite(file, LARGEST_FILE, |bytes| {
        let document = Document::decode(file, bytes)?;
        let (text, line_end) = (&document.text, line_end(&document.text));
        let markdown = markdown.replace('\n', line_end);
        let gap = if text.is_empty() { 0 } else { 2 - usize::from(text.ends_with(line_end)) };
        if text.contains(&markdown) {
            return Ok(bytes.to_vec());
        }
        let longer = document.encode(&[text, &*line_end.repeat(gap), &markdown].concat());
        Document::decode(file, &longer)?.read()?;
        Ok(longer)
    })
}

fn through_bd(project: &Project, export: &Path, task: &TaskRef, done: bool) -> Result<()> {
    let bd = project.host.which("bd").ok_or_else(|| {
        Error::invalid(format!("{} is written only through `bd`, which is not on PATH", export.display()))
            .with_hint("install it with `npm install -g @beads/bd`")
    })?;
    let id = task.place.local_id(task.id.as_str());
    let run = |arguments: &[&str]| {
        let job = Job::new(&bd, &project.root).args(arguments).split_streams().timeout(BD_PATIENCE);
        let job = job.output_limit(LARGEST_FILE as usize);
        let finished = Sandbox::unconfined(project).run(&job, Profile::Standard, &Cancel::default())?;
        if finished.success() {
            Ok(finished.output)
        } else {
            Err(Error::system(format!("`bd {}` {}", arguments[0], finished.summary())))
        }
    };
    let status = if done { "closed" } else { "open" };
    run(&["update", &format!("--status={status}"), "--", id])?;
    // Newer versions of bd do not keep the file current. Only this issue's line is taken from them, since
    // the file may hold pulled changes that the database does not have yet.
    let issues = run(&["export"])?;
    let is_ours = |line: &&str| {
        line.contains(id) && serde_json::from_str::<Value>(line).is_ok_and(|issue| issue["id"] == id)
    };
    let fresh = issues
        .lines()
        .find(is_ours)
        .ok_or_else(|| Error::system(format!("`bd export` does not list {id}")))?;
    // Its exit status is no proof: it goes on past an issue that it cannot update.
    if serde_json::from_str::<Value>(fresh)?["status"] != status {
        return Err(Error::system(format!("{id} is not {status} after `bd update`")));
    }
    rewrite(&find::top(project).join(export), LARGEST_FILE, |bytes| {
        let document = Document::decode(export, bytes)?;
        let stale = document.text.lines().find(is_ours);
        Ok(stale.map_or_else(
            || bytes.to_vec(),
            |stale| document.encode(&document.text.replacen(stale, fresh, 1)),
        ))
    })
}
