//! Changes a slot: an agent CLI, any command, or a model whose edits are applied.

mod builtin;
mod cli;
mod command;
mod output;

use std::fmt;
use std::path::Path;
use std::time::Duration;

pub use crate::agent_cli::Session;
use crate::agent_cli::{Cli, Program};
use crate::budget::{Charge, Meter};
use crate::host::Cancel;
use crate::model::Model;
use crate::process::{Ending, Job, Sandbox};
use crate::slot::Workplace;
use crate::{Error, Project, Result, text};

/// Cheap to clone.
#[derive(Clone)]
pub struct Agent {
    project: Project,
    name: String,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Cli(Box<Program>),
    Builtin(Model),
    Command(String),
}

pub struct Request<'a> {
    pub place: &'a Workplace,
    pub task_id: &'a str,
    pub title: &'a str,
    /// What every task is told, for an agent with tools. It is empty when a conversation is resumed.
    pub standing: &'a str,
    /// The task, and what became of the last attempt.
    pub prompt: &'a str,
    /// The task's own words and the last check's output alone, for a model that a whole prompt would confuse.
    pub task: &'a str,
    pub failure: Option<&'a str>,
    pub resume: Option<&'a Session>,
    pub timeout: Duration,
    /// How long a CLI may print nothing. A command may be as quiet as it likes.
    pub silence: Duration,
    /// Gets a bounded, redacted copy of what it prints, as it comes.
    pub output: Option<&'a Path>,
}

/// What came of a run. None of it says whether the task is done.
#[derive(Debug, Default)]
pub struct Report {
    /// None when it ended by itself and without complaint.
    pub mishap: Option<Mishap>,
    pub words: String,
    pub session: Option<Session>,
    pub charge: Charge,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mishap {
    /// The watchdog ended it, so its change may be half done.
    CutOff(String),
    Failed(String),
}

impl fmt::Display for Mishap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::CutOff(what) | Self::Failed(what)) = self;
        write!(f, "the agent {what}")
    }
}

impl Mishap {
    fn of(ending: Ending) -> Option<Self> {
        match ending {
            Ending::Exited(0) | Ending::Lingered => None,
            Ending::Exited(code) => Some(Self::Failed(format!("exited with status {code}"))),
            Ending::TimedOut => Some(Self::CutOff("ran out of time (`work.attempt_timeout`)".to_owned())),
            Ending::Silent => Some(Self::CutOff("went silent (`work.silence_timeout`)".to_owned())),
            other => Some(Self::CutOff(other.to_string())),
        }
    }
}

impl Agent {
    /// The agent that the settings name, or else the first CLI on PATH.
    pub fn configured(project: &Project) -> Result<Self> {
        let work = &project.settings.work;
        let on_path =
            || Cli::ALL.iter().map(|cli| cli.as_str()).find(|name| project.host.which(name).is_some());
        match (&work.agent_cmd, work.agent.as_deref()) {
            (Some(_), Some(_)) => Err(Error::invalid("both `work.agent` and `work.agent_cmd` are set").with_hint("remove one")),
            (Some(line), None) => Ok(Self { project: project.clone(), name: text::one_line(line, 60), kind: Kind::Command(line.clone()) }),
            (None, name) => Self::resolve(project, name.or_else(on_path).ok_or_else(|| {
                Error::invalid("found no agent: none of claude, codex, gemini and opencode is on PATH")
                    .with_hint("install one, name a model under [models] with `--agent`, or give any program with `--agent-cmd`")
            })?),
        }
    }

    /// A name under `[models]`, a CLI's name, or `local`.
    pub fn resolve(project: &Project, name: &str) -> Result<Self> {
        let kind = match (project.settings.models.get(name), name.parse()) {
            (None, Ok(cli)) => Kind::Cli(Program::find(project, cli, None, None)?.into()),
            (Some(entry), _) if let Some(cli) = entry.provider.cli() => {
                Kind::Cli(Program::find(project, cli.parse()?, entry.model.as_deref(), entry.price)?.into())
            }
            _ => Kind::Builtin(Model::resolve(project, name)?),
        };
        Ok(Self { project: project.clone(), name: name.to_owned(), kind })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Itself, afresh, where that is a model fit to review.
    pub fn default_reviewer(&self) -> Option<Model> {
        match &self.kind {
            Kind::Command(_) => None,
            _ => Model::resolve(&self.project, &self.name).ok().filter(Model::can_review),
        }
    }

    /// Finds out, spending nothing, whether it can run in that slot.
    pub fn probe(&self, folder: &Path, cancel: &Cancel) -> Result<()> {
        match &self.kind {
            Kind::Cli(program) => program.probe(&Sandbox::probe(&self.project)?, folder, cancel),
            Kind::Builtin(_) => Ok(()),
            Kind::Command(line) => command::probe(&self.project, line, folder),
        }
    }

    /// Runs it in the slot, and meters what it spends whatever comes of it.
    /// A provider's failure is `Outage`, and a spent budget `Limit`; the slot may have been changed even so.
    pub fn run(&self, request: &Request<'_>, meter: &Meter, cancel: &Cancel) -> Result<Report> {
        match &self.kind {
            Kind::Cli(program) => cli::run(&self.project, program, request, meter, cancel),
            Kind::Command(line) => command::run(&self.project, line, request, meter, cancel),
            Kind::Builtin(model) => {
                let Request { standing, task, prompt, failure, .. } = *request;
                let work =
                    builtin::Assignment { folder: &request.place.dir, standing, task, prompt, failure };
                let outcome = builtin::run(&self.project, model, &work, meter, cancel)?;
                output::OutputFile::open(request.output).add(&outcome.words);
                Ok(Report {
                    mishap: outcome
                        .problem
                        .map(|problem| Mishap::Failed(format!("gave no usable edit: {problem}"))),
                    words: outcome.words,
                    session: None,
                    charge: Charge { tokens: outcome.tokens, usd: outcome.cost, notional: false },
                })
            }
        }
    }
}

impl Request<'_> {
    /// All that an agent with tools is told, with no secret in it.
    pub fn whole_prompt(&self) -> String {
        crate::redact::redact(format!("{}\n{}", self.standing, self.prompt).trim_start()).into_owned()
    }

    fn equip(&self, job: Job) -> Job {
        // The environment cannot hold a NUL, nor a very long value.
        let title = text::one_line(self.title, 2000);
        self.place
            .admit(job)
            .env("RATCHET_TASK_ID", self.task_id)
            .env("RATCHET_TASK_TITLE", title)
            .timeout(self.timeout)
    }
}
