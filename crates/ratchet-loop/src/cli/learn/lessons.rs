//! `lessons`.

use std::path::PathBuf;

use ratchet_core::memory::{self, Lesson, LessonId, NewLesson};
use ratchet_core::text::{count, one_line};
use ratchet_core::{Project, Result};

use super::{Import, Listing, export_json};
use crate::cli::output::{Output, printable, table};

#[derive(clap::Args)]
pub struct Lessons {
    #[command(flatten)]
    listing: Listing,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the lessons, the most frequent first (the default)
    List(Listing),
    /// Show one lesson in full
    Show { id: LessonId },
    /// Add a lesson, whose fix becomes a rule on trial
    Add {
        /// What went wrong
        #[arg(long, value_name = "TEXT")]
        issue: String,
        /// Why it went wrong
        #[arg(long, value_name = "TEXT")]
        cause: Option<String>,
        /// What to do next time
        #[arg(long, value_name = "TEXT")]
        fix: String,
        /// The language or framework that it concerns
        #[arg(long, value_name = "NAME")]
        stack: Option<String>,
        /// Words to find and group it by, with commas between them
        #[arg(long, alias = "tag", value_name = "WORDS", value_delimiter = ',')]
        tags: Vec<String>,
    },
    /// Delete a lesson, and withdraw the instincts that rest on it alone
    Delete { id: LessonId },
    /// Add the lessons and instincts of an export
    Import(Import),
    /// Write all of memory as JSON
    Export {
        /// The file to write [default: standard output]
        file: Option<PathBuf>,
    },
}

impl Lessons {
    pub fn run(self, project: &Project, out: Output) -> Result<()> {
        match self.action.unwrap_or(Action::List(self.listing)) {
            Action::List(listing) => {
                let none = "No lessons yet. `ratchet learn` and `ratchet work` write them; `ratchet lessons add` takes yours.";
                listing.show(out, |paging| memory::lessons(project, paging), none, list)?;
            }
            Action::Show { id } => out.report(&memory::lesson(project, id)?, describe),
            Action::Add { issue, cause, fix, stack, tags } => {
                let new = NewLesson {
                    issue,
                    cause: cause.unwrap_or_default(),
                    fix,
                    stack: stack.unwrap_or_default(),
                    tags,
                };
                out.report(&memory::add_lesson(project, new)?, |lesson| match lesson.occurrences {
                    1 => format!("Added {}.", lesson.id),
                    times => format!("{} says the same; it has now been learned {times} times.", lesson.id),
                });
            }
            Action::Delete { id } => {
                let withdrawn = memory::delete_lesson(project, id)?;
                out.report(&serde_json::json!({ "deleted": id, "withdrawn": withdrawn }), |_| {
                    format!("Deleted {id} and withdrew {}.", count(withdrawn.len(), "instinct"))
                });
            }
            Action::Import(import) => import.run(project, out)?,
            Action::Export { file } => export_json(project, out, file)?,
        }
        Ok(())
    }
}

fn list(lessons: &[Lesson]) -> String {
    let row = |lesson: &Lesson| {
        [
            lesson.id.to_string(),
            lesson.occurrences.to_string(),
            one_line(&lesson.issue, 40),
            one_line(&lesson.fix, 70),
        ]
    };
    table(["ID", "SEEN", "ISSUE", "FIX"], lessons.iter().map(row))
}

fn describe(lesson: &Lesson) -> String {
    let Lesson { id, issue, cause, fix, occurrences, .. } = lesson;
    let source = lesson.scope.as_ref().map(|suite| format!(" from {suite}")).unwrap_or_default();
    printable(&format!(
        "{id}, learned {}{source}\nIssue: {issue}\nCause: {cause}\nFix:   {fix}",
        count(occurrences, "time")
    ))
}
