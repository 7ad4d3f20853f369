//! `ratchet plan`.

use std::path::PathBuf;

use ratchet_core::plan::{self, PlannedTask};
use ratchet_core::{Result, text};

use super::AgentArgs;
use crate::cli::output::{BOLD, Exit, printable, table};
use crate::cli::session::Session;

#[derive(clap::Args)]
pub struct Args {
    /// The requirements document, as Markdown or plain text
    #[arg(required_unless_present = "accept")]
    file: Option<PathBuf>,
    /// The new backlog file [default: TODO.md]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add the tasks that the review at the end of `ratchet work` proposed
    #[arg(long, conflicts_with_all = ["file", "output"])]
    accept: bool,
    #[command(flatten)]
    agent: AgentArgs,
}

impl Args {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let (project, out) = (self.agent.applied_to(session.project()?), session.out);
        let Some(document) = self.file else {
            let (file, tasks) = plan::accept_proposed(&project)?;
            let added = format!("Added {} to {}.", text::count(tasks.len(), "task"), file.display());
            out.report(&serde_json::json!({ "file": file, "tasks": tasks }), |_| {
                describe(&tasks, &added, "work")
            });
            return Ok(Exit::Success);
        };
        if out.is_live() {
            out.say("Planning; an agent may take a few minutes over this.");
        }
        let on_refusal = |why: &str| out.say(format!("Sent a draft back: {}", text::one_line(why, 300)));
        let plan = plan::plan(
            &project,
            &document,
            self.output.as_deref(),
            on_refusal,
            &session.cancel_on_signal()?,
        )?;
        out.report(&plan, |plan| {
            let count = text::count(plan.tasks.len(), "task");
            let file = plan.file.display();
            let command = if plan.is_read { "work".to_owned() } else { format!("work {file}") };
            describe(&plan.tasks, &format!("Wrote {count} to {file}. Cost: {}.", plan.spend), &command)
        });
        Ok(Exit::Success)
    }
}

fn describe(tasks: &[PlannedTask], done: &str, command: &str) -> String {
    let rows = tasks.iter().map(|task| {
        let after: Vec<_> = task.depends_on.iter().map(|id| id.as_str()).collect();
        [task.id.as_str(), &task.title, &after.join(", "), task.check.as_deref().unwrap_or("-")]
            .map(|cell| text::one_line(cell, 60))
    });
    let tasks = table(["ID", "TASK", "AFTER", "CHECK"], rows);
    format!(
        "{tasks}\n{}\n{BOLD}Next:{BOLD:#} read the tasks and their checks, edit at will, then run `ratchet {}`",
        printable(done),
        printable(command)
    )
}
