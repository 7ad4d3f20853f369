//! Finds the backlog in what an agent wrote, and says what is wrong with it.

use std::path::Path;

use crate::backlog::{Backlog, Mark, Task, starts_task};
use crate::host::Cancel;
use crate::process::{Job, Profile, Sandbox};
use crate::{Error, Project, Result, text};

const MOST_TASKS: usize = 200;
const MOST_COMPLAINTS: usize = 12;

/// The task list among an agent's words, without the talk and the code fence around it.
pub fn task_list(words: &str) -> Option<String> {
    let lines: Vec<_> = words.lines().collect();
    let (first, last) =
        (lines.iter().position(|line| starts_task(line))?, lines.iter().rposition(|line| starts_task(line))?);
    let body =
        lines[last + 1..].iter().take_while(|line| line.is_empty() || line.starts_with([' ', '\t'])).count();
    Some(lines[first..=last + body].join("\n").trim_end().to_owned() + "\n")
}

/// The tasks of a sound plan. Any other gives `Invalid`, in words for the agent that wrote it.
/// `present` is the project's backlog, which an id that is used twice would make unreadable.
pub fn validate(
    project: &Project,
    present: &Backlog,
    name: &Path,
    markdown: &str,
    cancel: &Cancel,
) -> Result<Backlog> {
    let backlog = Backlog::parse(name, markdown.as_bytes())?;
    match backlog.tasks.len() {
        0 => return Err(Error::invalid("it holds no task of the form `- [ ] Title`")),
        1..=MOST_TASKS => {}
        _ => return Err(Error::invalid(format!("it holds more than {MOST_TASKS} tasks"))),
    }
    let mut complaints = backlog.warnings.clone();
    for task in &backlog.tasks {
        if present.tasks.iter().any(|other| other.id == task.id) {
            complaints.push(format!("the id `{}` is in use already", task.id));
        } else if let Some(fault) = fault(project, task, markdown, cancel)? {
            complaints.push(format!("\"{}\" {fault}", text::one_line(&task.title, 60)));
        }
    }
    complaints.truncate(MOST_COMPLAINTS);
    if complaints.is_empty() { Ok(backlog) } else { Err(Error::invalid(complaints.join("; "))) }
}

fn fault(project: &Project, task: &Task, markdown: &str, cancel: &Cancel) -> Result<Option<&'static str>> {
    Ok(match task.check.as_deref() {
        _ if task.mark != Mark::Open => Some("is not an open task"),
        _ if task.is_parent => None,
        // An id that ratchet derived stands nowhere in the text.
        _ if !markdown.contains(task.id.as_str()) => Some("has no `id:`"),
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

/// A list has the status of its last command, and so has a pipeline.
fn cannot_fail(check: &str) -> bool {
    let always_passes = |pipeline: &str| {
        let (before, last) = pipeline.rsplit_once('|').unwrap_or(("", pipeline));
        let is_plain = !last.contains(['\'', '"', ')']);
        match last.split_whitespace().next() {
            Some("true" | ":" | "echo") => is_plain,
            Some("tail" | "head" | "cat" | "tee") => {
                is_plain && !before.is_empty() && !check.contains("pipefail")
            }
            _ => last.trim() == "exit 0",
        }
    };
    let last = check.rsplit("||").next().and_then(|last| last.rsplit(';').next()).unwrap_or(check);
    !last.contains('!') && last.split("&&").all(always_passes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_that_hides_its_status_cannot_fail() {
        for check in
            ["true", "pytest || true", "pytest; echo done", "pytest 2>&1 | tail -5", "echo a && exit 0"]
        {
            assert!(cannot_fail(check), "{check}");
        }
        for check in ["pytest && echo ok", "cat out.txt", "echo a | grep b", "grep -E 'a|cat x' f", "echoes"]
        {
            assert!(!cannot_fail(check), "{check}");
        }
    }
}
