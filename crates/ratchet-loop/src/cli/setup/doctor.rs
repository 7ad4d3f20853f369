//! `ratchet doctor`.

use ratchet_core::setup::{self, Depth, Finding, Health};
use ratchet_core::{Result, text};

use super::AgentArgs;
use crate::cli::output::{BAD, DIM, Exit, GOOD, WARN, printable, table};
use crate::cli::session::Session;

#[derive(clap::Args)]
pub struct Args {
    /// Also ask each model one short question, which costs a few tokens
    #[arg(long)]
    ask: bool,
    /// Also run `setup` and the check in a slot, which takes as long as they do
    #[arg(long)]
    run_check: bool,
    #[command(flatten)]
    agent: AgentArgs,
}

impl Args {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let project = session.project().map(|project| self.agent.applied_to(project));
        let depth = Depth { ask_models: self.ask, run_check: self.run_check };
        let findings = setup::doctor(project, depth, &session.cancel_on_signal()?)?;
        session.out.report(&findings[..], describe);
        Ok(if problems(&findings) == 0 { Exit::Success } else { Exit::Invalid })
    }
}

fn problems(findings: &[Finding]) -> usize {
    findings.iter().filter(|finding| finding.health == Health::Problem).count()
}

fn describe(findings: &[Finding]) -> String {
    let rows = findings.iter().flat_map(|Finding { name, health, detail, hint }| {
        let style = match health {
            Health::Ok => GOOD,
            Health::Warning => WARN,
            Health::Problem => BAD,
        };
        let hint = hint
            .iter()
            .map(|hint| [String::new(), String::new(), format!("{DIM}{}{DIM:#}", printable(hint))]);
        std::iter::once([printable(name), format!("{style}{health}{style:#}"), printable(detail)]).chain(hint)
    });
    let verdict = match problems(findings) {
        0 => "No problems.".to_owned(),
        count => format!("{} to mend.", text::count(count, "problem")),
    };
    format!("{}\n{verdict}", table(["PART", "STATE", "DETAIL"], rows))
}
