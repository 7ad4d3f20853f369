//! What is found in a project, and the commented `ratchet.toml` that follows from it.

use serde::Serialize;

use super::Choices;
use crate::backlog::Backlog;
use crate::config::budget::BudgetSettings;
use crate::config::models::Provider;
use crate::evolve::{SuggestedTargets, suggest_targets};
use crate::{Project, gate};

const MOST_FILES: usize = 20_000;

#[derive(Debug, Serialize)]
pub struct Found {
    pub check: Option<String>,
    pub setup: Option<String>,
    pub agent: Option<String>,
    pub agent_cmd: Option<String>,
    /// None when the backlog cannot be read.
    pub open_tasks: Option<usize>,
    pub evolve: SuggestedTargets,
}

impl Found {
    pub(super) fn in_project(project: &Project, choices: Choices) -> Self {
        let checks = gate::detect(project);
        let on_path = || {
            Provider::ALL
                .iter()
                .filter_map(|provider| provider.cli())
                .find(|cli| project.host.which(cli).is_some())
        };
        let walk = ignore::WalkBuilder::new(&project.root).build().flatten().take(MOST_FILES);
        let files = walk
            .filter_map(|entry| Some(entry.path().strip_prefix(&project.root).ok()?.to_str()?.to_owned()));
        Self {
            check: checks.check.map(|choice| choice.command),
            setup: checks.setup.map(|choice| choice.command),
            agent: choices
                .agent
                .or_else(|| on_path().filter(|_| choices.agent_cmd.is_none()).map(String::from)),
            agent_cmd: choices.agent_cmd,
            open_tasks: Backlog::load(project)
                .ok()
                .map(|backlog| backlog.tasks.iter().filter(|task| task.is_workable()).count()),
            evolve: suggest_targets(files),
        }
    }

    pub(super) fn settings(&self) -> String {
        let check = line("check", self.check.clone(), r#""pytest -q""#);
        let setup = line("setup", self.setup.clone(), r#""uv sync""#);
        let agent = line("agent", self.agent.clone(), r#""claude""#);
        let agent_cmd = line("agent_cmd", self.agent_cmd.clone(), r#""./my-agent""#);
        let some = |files: &Vec<String>| Some(files.clone()).filter(|files| !files.is_empty());
        let main_loop = line("main_loop", some(&self.evolve.main_loop), r#"["agent/loop.py"]"#);
        let router = line("router", some(&self.evolve.router), r#"["agent/router.py"]"#);
        let BudgetSettings { run_usd, day_usd, .. } = BudgetSettings::default();
        format!(
            r#"# Settings for ratchet. All are optional; `ratchet doctor` checks them. Keys never go here.

# Must hold on every tree that lands. When absent, it is found from the project.
{check}
# Prepares a slot, the working copy in which agents and checks run.
{setup}
# Ignored files that a slot needs. They are never committed or put in a prompt.
# copy = [".env"]

[work]
# claude, codex, gemini, opencode, or the name of a model below.
{agent}
# Or any program: the prompt on standard input, the slot as its folder.
{agent_cmd}
# Models that must all say yes to a change that no check proves.
# reviewers = ["main"]
# Tasks that are worked at once.
# jobs = 1

[budget]
# US dollars for one run, and for one day.
# run_usd = {run_usd}
# day_usd = {day_usd}

# A model for reviews, `learn` and `evolve`. The providers are anthropic, openai (and
# compatible servers, with base_url), deepseek, gemini, ollama, local and the agent CLIs.
# [models.main]
# provider = "anthropic"
# model = "claude-sonnet-5-5"
# api_key_env = "ANTHROPIC_API_KEY"

[learn]
# suite = "evals.yaml"
# model = "main"

[evolve]
# logs = ["app.log"]
# model = "main"
# The files to mend when quality falls, and when API calls fail. `init` goes by their names.
{main_loop}
{router}
"#
        )
    }
}

/// The setting if it has a value, and otherwise an example in a comment.
fn line(key: &str, value: Option<impl Into<toml::Value>>, example: &str) -> String {
    value.map_or_else(|| format!("# {key} = {example}"), |value| format!("{key} = {}", value.into()))
}
