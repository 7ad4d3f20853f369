//! What an agent is told. The standing part comes first and never varies, so that providers can cache it.

use std::fmt::Write;
use std::path::PathBuf;

use super::attempts::{Attempt, Failure, Texts};
use crate::backlog::{Backlog, Task};
use crate::text::{self, clip};

const LONGEST_BODY: usize = 24_000;
const LONGEST_OUTPUT: usize = 8_000;
const LONGEST_DIFF: usize = 12_000;

pub(super) fn standing(check: Option<&str>) -> String {
    let mut text = String::from(
        "You are doing one task from a project's backlog, in a private copy of the project, which is your \
         current folder.\n\n\
         - Nobody is there to answer questions. Choose the most reasonable reading and go on. If the task \
         cannot be done without a person, change nothing and end with your question.\n\
         - Do this task and no other. Leave your change in the working tree; there is no need to commit.\n\
         - Do not tick, reword or remove tasks in the backlog. You may add open tasks for follow-up work.\n\
         - Where a test can show that the task is done, add one. Do not weaken, skip or remove existing \
         tests, or change how they are run, unless the task asks for that.\n\
         - Your change is kept only if the checks pass after you finish; saying that it works counts for nothing.\n",
    );
    if let Some(check) = check {
        let _ = writeln!(text, "\nThe project's check is: {check}");
    }
    text
}

/// The facts about one task, for a new conversation.
pub(crate) struct Briefing<'a> {
    pub backlog: &'a Backlog,
    pub task: &'a Task,
    /// Specifications and plans that belong to the task.
    pub context_files: &'a [PathBuf],
    pub note: Option<&'a str>,
    pub instincts: &'a str,
    pub broken_check: Option<&'a str>,
}

impl Briefing<'_> {
    pub fn render(&self) -> String {
        let Self { task, .. } = self;
        let mut text = format!("# Task\n\n{}\n", describe(self.backlog, task));
        if let Some(check) = &task.check {
            let _ = writeln!(text, "\nThis command must pass when you are done: {check}");
        }
        if task.test_first {
            text.push_str("\nWrite only the test. It may fail for now; the implementation comes next.\n");
        }
        if !self.context_files.is_empty() {
            let names: Vec<_> = self.context_files.iter().map(|path| path.display().to_string()).collect();
            let _ = writeln!(text, "\nRead these first: {}", names.join(", "));
        }
        text += &self.owners_note();
        if let Some(output) = self.broken_check {
            text.push_str(
                "\n# The project's check failed before your work\n\nNothing lands until it passes.\n",
            );
            text.push_str(&fenced(output, LONGEST_OUTPUT));
        }
        if !self.instincts.is_empty() {
            let _ = writeln!(text, "\n{}", self.instincts.trim_end());
        }
        text
    }

    pub(super) fn owners_note(&self) -> String {
        self.note.map(|note| format!("\n# A note from the project's owner\n\n{note}\n")).unwrap_or_default()
    }
}

fn describe(backlog: &Backlog, task: &Task) -> String {
    format!("{}\n\n{}", task.title, body(backlog, task)).trim_end().to_owned()
}

/// A task's own words, those of the tasks that it is part of, and the headings above it.
pub fn body(backlog: &Backlog, task: &Task) -> String {
    let parents =
        backlog.ancestors(task).map(|parent| format!("It is part of: {}\n{}", parent.title, parent.body));
    let headings = task.caption.as_ref().map(|caption| format!("It is listed under: {}", caption.trail()));
    let parts: Vec<_> = std::iter::once(task.body.clone())
        .chain(parents)
        .chain(headings)
        .map(|part| part.trim().to_owned())
        .collect();
    clip(parts.join("\n\n").trim(), LONGEST_BODY).into_owned()
}

/// What became of the last attempt. `dropped_diff` is its change, when that is no longer in the slot.
pub(super) fn feedback(last: &Attempt, texts: &Texts, dropped_diff: Option<&str>) -> String {
    let reason = last.reason.as_deref().unwrap_or("no reason was recorded");
    let mut text = match last.failure {
        None => format!("# The last attempt was cut short\n\n{reason}\n"),
        Some(_) => format!("# The last attempt was not accepted\n\n{reason}\n"),
    };
    if !texts.check_output.trim().is_empty() {
        text.push_str(&fenced(&texts.check_output, LONGEST_OUTPUT));
    }
    text.push_str(match last.failure {
        Some(Failure::NoChange) => {
            "\nNobody can answer a question. Decide for yourself, and make the change.\n"
        }
        Some(Failure::Conflict | Failure::Combination) => {
            "\nYour folder now holds the other work too. Keep both working.\n"
        }
        _ => "",
    });
    match dropped_diff {
        Some("") => {}
        Some(diff) => {
            text.push_str("\nIts change was taken out of your folder again. This is what it was:\n");
            text.push_str(&fenced(diff, LONGEST_DIFF));
        }
        None => text
            .push_str("\nIts change is still in your folder. Go on from there, and undo what was wrong.\n"),
    }
    text
}

/// Marks `material` as data, with a fence that nothing in it can close.
fn fenced(material: &str, limit: usize) -> String {
    format!("\n{}\n", text::fenced("", &clip(material.trim_end(), limit)))
}

/// The question with which an agent's last words end, if they do.
pub(super) fn question(words: &str) -> Option<&str> {
    let paragraph = words.trim().rsplit("\n\n").take(2).find(|paragraph| paragraph.contains('?'))?;
    paragraph
        .lines()
        .any(|line| line.trim_end_matches(['*', '"', ' ', ')']).ends_with('?') || line.contains("? "))
        .then_some(paragraph)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_cannot_close_its_fence() {
        assert_eq!(fenced("a\n```\nb", 100), "\n````\na\n```\nb\n````\n");
    }

    #[test]
    fn a_question_is_found_only_near_the_end() {
        assert_eq!(
            question("I looked.\n\nWhich database should I use?"),
            Some("Which database should I use?")
        );
        assert_eq!(question("Which one?\n\n- red\n- blue"), Some("Which one?"));
        assert_eq!(question("Why?\n\nBecause.\n\nAll done."), None);
        assert_eq!(question("Fetched /users?page=2 and stopped."), None);
    }
}
