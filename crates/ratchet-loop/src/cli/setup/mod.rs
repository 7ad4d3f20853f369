//! The commands that get a project ready.

mod doctor;
mod downloads;
mod init;
mod plan;

pub use downloads::show_downloads;
use ratchet_core::Result;

use super::output::Exit;
use super::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a commented ratchet.toml from what is found here
    Init(init::Args),
    /// Check the settings, git, the sandbox, agents, models and the project's check
    Doctor(doctor::Args),
    /// Turn a requirements document into a backlog
    Plan(plan::Args),
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        match self {
            Self::Init(args) => args.run(session),
            Self::Doctor(args) => args.run(session),
            Self::Plan(args) => args.run(session),
        }
    }
}

#[derive(clap::Args)]
struct AgentArgs {
    /// The agent: claude, codex, gemini, opencode, or a name under [models]
    #[arg(long, value_name = "NAME", conflicts_with = "agent_cmd")]
    agent: Option<String>,
    /// Any program as the agent: the prompt on standard input, a slot as its folder
    #[arg(long, value_name = "CMD")]
    agent_cmd: Option<String>,
}

impl AgentArgs {
    fn applied_to(self, project: ratchet_core::Project) -> ratchet_core::Project {
        if self.agent.is_none() && self.agent_cmd.is_none() {
            return project;
        }
        project.with_settings(|settings| {
            (settings.work.agent, settings.work.agent_cmd) = (self.agent, self.agent_cmd)
        })
    }
}
