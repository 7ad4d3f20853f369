//! The autopilot commands.

use std::fmt::Write as _;
use std::io::{Read, Write};
use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ratchet_core::install::{self, Direction, HostAgent, Report, Scope};
use ratchet_core::{Context, Result, autopilot};
use serde_json::json;

use super::output::{Exit, WARN};
use super::session::Session;

/// The hook's input holds the agent's last message, which can be long.
const LARGEST_HOOK_INPUT: u64 = 64 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the autopilot, tasks, lessons and fixes over MCP, on standard input and output
    Mcp,
    /// Answer a hook of Claude Code, Codex or Gemini CLI
    #[command(subcommand)]
    Hook(Hook),
    /// Register the MCP server, the Stop hook and the skills with an agent
    Install(Install),
}

#[derive(clap::Subcommand)]
pub enum Hook {
    /// Keep the conversation going while the autopilot is on and a task is ready
    Stop,
}

#[derive(clap::Args)]
pub struct Install {
    /// The agent to register with
    #[arg(value_parser = PossibleValuesParser::new(HostAgent::ALL.iter().map(|agent| agent.as_str()))
        .try_map(|name| name.parse::<HostAgent>()))]
    agent: HostAgent,
    /// Use your own settings, for all projects, and not this project's (Codex always does)
    #[arg(long)]
    user: bool,
    /// Take out what `install` put in
    #[arg(long, alias = "uninstall")]
    undo: bool,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        match self {
            Self::Mcp => crate::mcp::serve(session.host.clone(), &session.cancel_on_signal()?)?,
            Self::Hook(Hook::Stop) => answer_stop(session),
            Self::Install(arguments) => arguments.run(session)?,
        }
        Ok(Exit::Success)
    }
}

/// It never fails: to these agents, exit status 2 means "do not stop".
fn answer_stop(session: &Session) {
    let decide = || {
        let mut input = Vec::new();
        std::io::stdin()
            .take(LARGEST_HOOK_INPUT)
            .read_to_end(&mut input)
            .context(|| "cannot read the hook's input")?;
        let event = serde_json::from_slice(&input).context(|| "the hook's input is not a stop event")?;
        autopilot::on_stop(session.host.clone(), &event)
    };
    let answer = match decide() {
        Ok(Some(reason)) => json!({ "decision": "block", "reason": reason }),
        Ok(None) => json!({}),
        Err(error) => json!({ "systemMessage": format!("ratchet lets the conversation stop: {error}") }),
    };
    let _ = writeln!(std::io::stdout(), "{answer}");
}

impl Install {
    fn run(self, session: &Session) -> Result<()> {
        let host = &session.host;
        let scope =
            if self.user { Scope::User } else { Scope::Project(ratchet_core::Project::root_of(host)) };
        // A bare name suits settings that are shared through git; a path serves when there is none.
        let program = match host.which("ratchet") {
            Some(_) => "ratchet".to_owned(),
            None => std::env::current_exe().context(|| "cannot tell where ratchet is")?.display().to_string(),
        };
        let direction = if self.undo { Direction::Undo } else { Direction::Install };
        let report = install::apply(host, self.agent, &scope, &program, direction)?;
        session.out.report(&report, |report| describe(report, &host.cwd));
        Ok(())
    }
}

fn describe(report: &Report, cwd: &Path) -> String {
    let mut text = String::new();
    let kept = format!("{WARN}kept your own{WARN:#}");
    for (verb, files) in [("wrote", &report.written), ("removed", &report.removed), (&*kept, &report.kept)] {
        for file in files {
            let _ = writeln!(text, "{verb} {}", file.strip_prefix(cwd).unwrap_or(file).display());
        }
    }
    if report.written.is_empty() && report.removed.is_empty() {
        text.push_str("Nothing needed changing.\n");
    }
    text + &report.next_step.map(|step| format!("\n{step}")).unwrap_or_default()
}
