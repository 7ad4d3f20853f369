//! The commands that work a backlog, show what happened, and take a person's say.

mod control;
mod report;
mod run;
mod show;
mod status;
pub mod summary;

use std::path::PathBuf;

use ratchet_core::types::LoopKind;
use ratchet_core::work::Status;
use ratchet_core::{Project, Result, backlog};

use super::output::{BAD, DIM, Exit, GOOD, WARN};
use super::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Work through the backlog, and tick each task only on proof
    Work(run::Args),
    /// List the tasks as ratchet reads them
    Tasks {
        /// Backlog files; by default the usual names are found
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Predict the next action, with its reason
    Next,
    /// Show what is running, what needs you and what today has cost
    Status,
    /// Print the journal
    Log(report::LogArgs),
    /// Show one task, attempt or fix, with its prompt, diff and evidence
    Show {
        /// A task's id, `attempt-N` or `fix-N`
        id: String,
    },
    /// Accept a task's change or a fix on your own word; the project's check must still hold
    Approve {
        /// A task's id, `attempt-N` or `fix-N`
        id: String,
    },
    /// Open a parked, waiting or skipped task again, with fresh attempts
    Retry {
        /// A task's id
        id: String,
        /// An answer or advice for the agent
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Leave a task undone, and let the tasks behind it go ahead
    Skip {
        /// A task's id
        id: String,
    },
    /// Revert a landed task or fix with a new commit
    Undo {
        /// A task's id, `attempt-N` or `fix-N`
        id: String,
    },
    /// Stop the running loops, whichever process runs them
    Stop {
        /// Only this one: work, learn or evolve
        #[arg(value_name = "LOOP")]
        only: Option<LoopKind>,
    },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        if let Self::Work(_) = self {
            Project::require_git_around(&session.host)?;
        }
        let (project, out) = (session.project()?, session.out);
        match self {
            Self::Work(args) => return run::work(session, project, args),
            Self::Tasks { files } => report::tasks(&backlog::only_files(project, &files), out),
            Self::Next => report::next(&project, out),
            Self::Status => return status::status(&project, out),
            Self::Log(args) => report::log(session, &project, &args),
            Self::Show { id } => show::show(&project, out, &id),
            Self::Approve { id } => return control::approve(session, &project, &id),
            Self::Retry { id, note } => control::retry(&project, out, &id, note),
            Self::Skip { id } => control::skip(&project, out, &id),
            Self::Undo { id } => control::undo(session, &project, &id),
            Self::Stop { only } => control::stop(&project, out, only),
        }?;
        Ok(Exit::Success)
    }
}

fn styled(status: Status) -> String {
    let style = match status {
        Status::Done => GOOD,
        Status::Parked => BAD,
        Status::Waiting | Status::Running => WARN,
        Status::Skipped => DIM,
        Status::Open => anstyle::Style::new(),
    };
    format!("{style}{status}{style:#}")
}
