//! `ratchet init`.

use ratchet_core::git::list_paths;
use ratchet_core::setup::{self, Choices, Initialised};
use ratchet_core::{Result, text};

use super::AgentArgs;
use crate::cli::output::{BOLD, Exit, printable};
use crate::cli::session::Session;

#[derive(clap::Args)]
pub struct Args {
    /// Where there is no commit yet, run `git init` and make the first one without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    agent: AgentArgs,
}

impl Args {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let choices = Choices { agent: self.agent.agent, agent_cmd: self.agent.agent_cmd };
        let done = setup::init(&session.host, choices, |question| self.yes || session.out.confirm(question))?;
        session.out.report(&done, describe);
        Ok(Exit::Success)
    }
}

fn describe(done: &Initialised) -> String {
    let found = &done.found;
    let mut lines = Vec::new();
    if done.written {
        let agent = found.agent_cmd.as_deref().or(found.agent.as_deref());
        lines.push("Wrote ratchet.toml.".to_owned());
        lines.push(format!(
            "  check  {}",
            found.check.as_deref().unwrap_or("none yet; it is looked for after each landing")
        ));
        lines.extend(found.setup.iter().map(|setup| format!("  setup  {setup}")));
        lines.push(format!(
            "  agent  {}",
            agent.unwrap_or("none on PATH; set `work.agent` or `work.agent_cmd`")
        ));
    } else {
        lines.push("ratchet.toml exists, and is left as it is.".to_owned());
    }
    if let Some(commit) = &done.first_commit {
        lines.push(format!("Made the first commit, of {}.", text::count(commit.files, "file")));
        if !commit.left_out.is_empty() {
            lines
                .push(format!("  Left out as secret, large or not a file: {}", list_paths(&commit.left_out)));
        }
    }
    let next = match found.open_tasks {
        _ if !done.has_commit => {
            "`ratchet work` needs a commit; `ratchet init --yes` makes the first".to_owned()
        }
        None => "`ratchet tasks` says why the backlog cannot be read".to_owned(),
        Some(0) => "write tasks in TODO.md, or run `ratchet plan PRD.md`; then `ratchet work`".to_owned(),
        Some(open) => format!("`ratchet work` starts on {}", text::count(open, "open task")),
    };
    format!("{}\n{BOLD}Next:{BOLD:#} {next}", printable(&lines.join("\n")))
}
