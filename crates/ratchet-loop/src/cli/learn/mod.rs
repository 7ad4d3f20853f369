//! `eval`, `learn`, `lessons` and `instincts`.

mod instincts;
mod lessons;
mod runs;

use std::path::PathBuf;

use ratchet_core::store::{Page, Paging};
use ratchet_core::text::count;
use ratchet_core::{Project, Result, memory};
use serde::Serialize;

use super::output::{Exit, Output};
use super::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Score a suite once
    Eval(runs::Eval),
    /// Run learning cycles: score a suite, explain its failures, and test the lessons
    Learn(runs::Learn),
    /// List, add, delete, import and export lessons
    Lessons(lessons::Lessons),
    /// List, add, delete, import and export instincts; see and undo changes to memory
    Instincts(instincts::Instincts),
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        match self {
            Self::Eval(command) => command.run(session),
            Self::Learn(command) => command.run(session),
            Self::Lessons(command) => command.run(&session.project()?, session.out).map(|()| Exit::Success),
            Self::Instincts(command) => command.run(&session.project()?, session.out).map(|()| Exit::Success),
        }
    }
}

#[derive(clap::Args, Clone, Copy)]
struct Listing {
    /// Show at most this many [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Skip this many
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: u32,
}

impl Listing {
    /// Prints one page: its items under `--json`, else their table and how many are left out.
    fn show<T: Serialize>(
        self,
        out: Output,
        fetch: impl FnOnce(Paging) -> Result<Page<T>>,
        when_empty: &str,
        table: impl FnOnce(&[T]) -> String,
    ) -> Result<()> {
        let usual = if out.json { Paging::ALL.limit } else { 50 };
        let Page { items, total } =
            fetch(Paging { offset: self.offset, limit: self.limit.unwrap_or(usual) })?;
        out.report(&items[..], |items| match items.len() as u32 {
            _ if total == 0 => when_empty.to_owned(),
            shown if shown == total => table(items),
            shown => format!("{}{shown} of {total}; see more with --limit or --offset", table(items)),
        });
        Ok(())
    }
}

#[derive(clap::Args)]
struct Import {
    /// A file that `export` wrote
    file: PathBuf,
}

impl Import {
    fn run(self, project: &Project, out: Output) -> Result<()> {
        out.report(&memory::import_file(project, &self.file)?, |added| {
            let (lessons, instincts) = (count(added.lessons, "lesson"), count(added.instincts, "instinct"));
            let unproven = match added.unproven {
                0 => String::new(),
                some => {
                    format!(" The file calls {} proven without the evidence for it.", count(some, "instinct"))
                }
            };
            format!("Imported {lessons} and {instincts}; {} were here already.{unproven}", added.skipped)
        });
        Ok(())
    }
}

/// Writes all of memory as JSON, to `file` or to standard output.
fn export_json(project: &Project, out: Output, file: Option<PathBuf>) -> Result<()> {
    let Some(file) = file else {
        Output { json: true }.report(&memory::export(project)?, |_| String::new());
        return Ok(());
    };
    let archive = memory::export_file(project, &file)?;
    let (lessons, instincts) = (archive.lessons.len(), archive.instincts.len());
    out.report(
        &serde_json::json!({ "file": file.to_string_lossy(), "lessons": lessons, "instincts": instincts }),
        |_| {
            format!(
                "Wrote {} and {} to {}.",
                count(lessons, "lesson"),
                count(instincts, "instinct"),
                file.display()
            )
        },
    );
    Ok(())
}
