//! Finds the backlog in what an agent wrote, and says what is wrong with it.

use std::path::Path;

use crate::backlog::{Backlog, Mark, Task};
use crate::host::Cancel;
use crate::process::{Job, Profile, Sandbox};
use crate::{Error, Project, Result, text};

const MOST_TASKS: usize = 200;
const MOST_COMPLAINTS: usize = 12;

fn is_task(line: &str) -> bool {
    line.trim_start()
        .strip_prefix(['-', '*', '+'])
        .is_some_and(|rest| rest.starts_with(" [") && rest.get(3..5) == Some("] "))
}

/// The task list among an agent's words, without the talk and the code fence around it.
pub fn task_list(words: &str) -> Option<String> {
    let lines: Vec<_> = words.lines().collect();
    let (first, last) =
        (lines.iter().position(|line| is_task(line))?, lines.iter().rposition(|line| is_task(line))?);
    let body =
        lines[last + 1..].iter().take_while(|line| line.is_empty() || line.starts_with([' ', '\t'])).count();
    Some(lines[first..=last + body].join("\n").trim_end().to_owned() + "\n")
}

/// The tasks of a sound plan. Any other gives `Invalid`, in words for the agent that wrote it.
pub fn validate(project: &Project, name: &Path, markdown: &str, cancel: &Cancel) -> Result<Backlog> {
    let backlog = Backlog::parse(name, markdown.as_bytes())?;
    match backlog.tasks.len() {
        0 => return Err(Error::invalid("it holds no task of the form `- [ ] Title`")),
        1..=MOST_TASKS => {}
        _ => return Err(Error::invalid(format!("it holds more than {MOST_TASKS} tasks"))),
    }
    let mut complaints = backlog.warnings.clone();
    for task in &backlog.tasks {
        if let Some(fault) = fault(project, task, markdown, cancel)? {
            complaints.push(format!("\"{}\" {fault}", text::one_line(&task.title, 60)));
        }
    }
    complaints.truncate(MOST_COMPLAINTS);
    if complaints.is_empty() { Ok(backlog) } else { Err(Error::invalid(complaints.join("; "))) }
}

fn fault(project: &Project, task: &Task, markdown: &str, cancel: &Cancel) -> Result<Option<&'static str>> {
    let names_it = |line: &str| {
        line.split_once("id:").is_some_and(|(_, id)| id.trim_matches([' ', '`', '*']) == task.id.as_str())
    };
    Ok(match task.check.as_deref() {
        _ if task.mark != Mark::Open => Some("is not an open task"),
        _ if task.is_parent => None,
        _ if !markdown.lines().any(names_it) => Some("has no `id:`"),
        None if task.needs_person => None,
        None => Some("has no `check:`"),
        Some(check) if cannot_fail(check) => Some("has a check that cannot fail"),
        Some(check) => {
            // With -n the shell reads the line and runs none of it.
            let job = Job::new("sh", &project.root).args(["-n", "-c", check]);
            let parsed = Sandbox::unconfined(project).run(&job, Profile::Standard, cancel)?.success();
            (!parsed).then_some("has a check that is not a valid shell command")
        }
    })
}

fn cannot_fail(check: &str) -> bool {
    let always_passes = |command: &str| {
        let command = command.trim();
        matches!(command, "true" | ":" | "exit 0")
            || command.starts_with("echo") && !command.contains(['|', '&', '\'', '"', ')'])
    };
    check.rsplit("||").next().and_then(|last| last.rsplit(';').next()).is_some_and(always_passes)
}
