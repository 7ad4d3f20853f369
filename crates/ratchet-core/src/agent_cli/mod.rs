//! Runs an agent CLI once, and reads what it says. Each CLI's arguments and events are in a file of its own.

mod claude;
mod codex;
mod gemini;
mod home;
mod opencode;
mod opencode_login;
mod question;
mod quota;
mod record;
mod renewal;
#[cfg(test)]
mod tests;
mod transcript;
mod wording;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
pub use transcript::{Fault, Session, Transcript};

use self::home::Home;
use self::opencode_login::Logins;
use self::record::Record;
use crate::budget::{Charge, price_of};
use crate::config::budget::Price;
use crate::host::Cancel;
use crate::process::{Ending, Finished, Flow, Job, Line, Profile, Sandbox, Stream};
use crate::types::{Outage, OutageKind};
use crate::{Context, Error, ErrorKind, Project, Result, word_enum};

/// How long a CLI may stay after its result, as it does for a background command.
const LINGER: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// Set in an agent's own shell. Inherited, they make a CLI refuse to start or join its parent's conversation.
const PARENTS_VARIABLES: [&str; 11] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_TASK_LIST_ID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "OPENCODE",
];

word_enum! {
    /// In the order in which they are looked for on PATH.
    pub enum Cli {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        OpenCode = "opencode",
    }
}

impl Cli {
    fn package(self) -> &'static str {
        match self {
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Codex => "@openai/codex",
            Self::Gemini => "@google/gemini-cli",
            Self::OpenCode => "@opencode/cli",
        }
    }

    /// Takes in one event, and returns what a person would want to read of it.
    fn read(self, transcript: &mut Transcript, event: &Value) -> Option<String> {
        match self {
            Self::Claude => claude::read(transcript, event),
            Self::Codex => codex::read(transcript, event),
            Self::Gemini => gemini::read(transcript, event),
            Self::OpenCode => opencode::read(transcript, event),
        }
    }
}

/// An installed CLI, with the model that it is to use.
#[derive(Clone)]
pub struct Program {
    pub cli: Cli,
    project: Project,
    path: PathBuf,
    model: Option<String>,
    price: Option<Price>,
    version: Arc<OnceLock<String>>,
    renewal: Arc<renewal::Renewal>,
}

pub struct Call<'a> {
    pub prompt: &'a str,
    pub folder: &'a Path,
    /// Whether it may edit files and run commands.
    pub tools: bool,
    pub resume: Option<&'a Session>,
    pub budget_usd: Option<f64>,
}

impl Program {
    pub fn find(project: &Project, cli: Cli, model: Option<&str>, price: Option<Price>) -> Result<Self> {
        let path = project.host.which(cli.as_str()).ok_or_else(|| {
            Error::invalid(format!("`{cli}` is not on PATH"))
                .with_hint(format!("install it with `npm install -g {}`", cli.package()))
        })?;
        Ok(Self {
            cli,
            project: project.clone(),
            path,
            model: model.map(str::to_owned),
            price,
            version: Arc::default(),
            renewal: Arc::default(),
        })
    }

    /// Shows that it starts in the sandbox and, where it can say so for free, that it is logged in.
    pub fn probe(&self, sandbox: &Sandbox, folder: &Path, cancel: &Cancel) -> Result<()> {
        self.version(sandbox, folder, cancel)?;
        let (args, signed_out): (&[&str], _) = match self.cli {
            Cli::Claude if !claude::has_key(&self.project.host) => {
                (&["auth", "status"], r#""loggedIn": false"#)
            }
            Cli::Codex if codex::needs_login(&self.project.host) => (&["login", "status"], "Not logged in"),
            _ => return Ok(()),
        };
        let job = self.job(sandbox, folder)?.0.args(args).timeout(PROBE_TIMEOUT);
        if sandbox.run(&job, Profile::Standard, cancel)?.output.contains(signed_out) {
            return Err(self.explain(Outage::new(OutageKind::Auth, "not logged in")));
        }
        Ok(())
    }

    fn version(&self, sandbox: &Sandbox, folder: &Path, cancel: &Cancel) -> Result<&str> {
        if let Some(known) = self.version.get() {
            return Ok(known);
        }
        let job = self.job(sandbox, folder)?.0.args(["--version"]).timeout(PROBE_TIMEOUT).split_streams();
        let finished = sandbox.run(&job, Profile::Standard, cancel)?;
        if !finished.success() {
            return Err(self.broken(" --version", &finished, sandbox));
        }
        Ok(self.version.get_or_init(|| finished.output))
    }

    fn broken(&self, arguments: &str, finished: &Finished, sandbox: &Sandbox) -> Error {
        let cli = self.cli;
        let hint = sandbox.denial(&finished.stderr, Profile::Standard).map_or_else(
            || format!("try `{cli}` by hand, or update it with `npm install -g {}`", cli.package()),
            |denial| denial.to_string(),
        );
        Error::invalid(format!("`{cli}{arguments}` {}", finished.summary())).with_hint(hint)
    }

    fn bare_job(&self, folder: &Path) -> Job {
        PARENTS_VARIABLES.iter().fold(Job::new(&self.path, folder), Job::without_env)
    }

    fn job(&self, sandbox: &Sandbox, folder: &Path) -> Result<(Job, Home<'_>)> {
        let job = self.bare_job(folder);
        let home = Home::new(&self.project.host, self.cli, folder, sandbox.kind().is_some())?;
        Ok((home.furnish(job).context(|| format!("cannot prepare a home for {}", self.cli))?, home))
    }

    /// Runs it to its end. `adapt` adds limits and variables, and `watch` sees its progress and may end it.
    /// The transcript is filled in even when this fails, since what it spent counts either way.
    pub fn run(
        &self,
        call: &Call<'_>,
        adapt: impl FnOnce(Job) -> Job,
        transcript: &mut Transcript,
        mut watch: impl FnMut(&Transcript, Option<&str>) -> Flow,
        cancel: &Cancel,
    ) -> Result<Finished> {
        let (project, sandbox) = (&self.project, Sandbox::probe(&self.project)?);
        quota::require_room(project, self.cli).map_err(|error| self.in_words(error))?;
        let (job, home) = self.job(&sandbox, call.folder)?;
        let logins = (self.cli == Cli::OpenCode).then(|| Logins::of(&home)).flatten();
        if let Some(logins) = &logins {
            if logins.lack_a_place() {
                let list = job.clone().args(["auth", "list", "--standalone"]).timeout(PROBE_TIMEOUT);
                sandbox.run(&list, Profile::Standard, cancel)?;
            }
            // Another version may store them otherwise. It then says itself that it is not logged in.
            let _ = logins.lend();
        }
        let job = match self.cli {
            Cli::Claude => claude::arguments(job, call),
            Cli::Codex => codex::arguments(job, call, sandbox.kind().is_some()),
            Cli::Gemini => gemini::arguments(job, call)?,
            Cli::OpenCode => {
                opencode::arguments(job, call, &project.host, self.version(&sandbox, call.folder, cancel)?)
            }
        };
        let job = job.args(self.model.iter().flat_map(|model| ["--model", model]));
        let job = adapt(if self.cli == Cli::Codex { codex::conclude(job, call) } else { job })
            .stdin(call.prompt)
            .split_streams();
        let mut record = Record::new(self.cli, &home, transcript);
        let on_line = |line: Line<'_>| {
            transcript.now = project.now();
            let event = (line.stream == Stream::Stdout)
                .then(|| serde_json::from_str::<Value>(line.text).ok())
                .flatten();
            transcript.has_begun |= event.is_some();
            let readable =
                event.map_or_else(|| Some(line.text.to_owned()), |event| self.cli.read(transcript, &event));
            if line.stream == Stream::Stdout {
                record.catch_up(transcript);
            }
            if transcript.in_overage && !project.settings.budget.allow_overage {
                transcript.give_up(quota::overage(transcript));
            }
            match watch(transcript, readable.as_deref()) {
                Flow::Continue if transcript.is_hopeless => Flow::Stop,
                Flow::Continue if transcript.has_result => Flow::Done(LINGER),
                flow => flow,
            }
        };
        let finished =
            self.with_fresh_login(&sandbox, || sandbox.stream(&job, Profile::Standard, cancel, on_line));
        record.catch_up(transcript);
        let _ = logins.map(|logins| logins.take_back());
        quota::remember(project, self.cli, transcript)?;
        let finished = finished?;
        transcript.conclude(self.cli, &finished);
        match &transcript.fault {
            Some(Fault::NoModel(why)) => {
                return Err(Error::invalid(format!("{} cannot use its model: {why}", self.cli))
                    .with_hint("correct `model` in ratchet.toml, or in the CLI's own settings"));
            }
            // No model has seen the task, so this is no verdict on it.
            Some(Fault::Other(why)) if !transcript.was_answered() => {
                let cannot_start = !transcript.has_begun && matches!(finished.ending, Ending::Exited(1..128));
                if cannot_start && call.resume.is_none() {
                    return Err(self.broken("", &finished, &sandbox));
                }
                transcript.give_up(Outage::new(OutageKind::Unavailable, why.clone()));
            }
            _ => {}
        }
        Ok(finished)
    }

    /// What the run has cost so far: the CLI's own figure, and the model's price for the tokens since.
    pub fn charge(&self, transcript: &Transcript) -> Charge {
        let model = transcript.model.as_deref().or(self.model.as_deref()).unwrap_or_default();
        let mut listed = price_of(&self.project.settings.budget, model);
        if self.cli == Cli::Claude {
            listed = claude::likely_price(listed, model, transcript);
        }
        let tokens = transcript.used;
        let at = |price: Price| price.cost(tokens);
        // OpenCode gives 0 for a model whose price it does not know.
        let reported = transcript.reported.filter(|(usd, _)| *usd > 0.0).map(|(usd, covered)| {
            usd + listed.map_or(0.0, |price| price.cost(transcript::added(covered, tokens)))
        });
        let nothing_used = (tokens.total() == 0 && transcript.fault.is_some()).then_some(0.0);
        let usd = self.price.map(at).or(reported).or(listed.map(at)).or(nothing_used);
        Charge { tokens, usd, notional: transcript.subscription }
    }

    /// An outage as an error that names the CLI and the next step.
    pub fn explain(&self, outage: Outage) -> Error {
        self.in_words(outage.into())
    }

    fn in_words(&self, error: Error) -> Error {
        let (ErrorKind::Outage(outage), cli) = (error.kind(), self.cli) else { return error };
        let named = Error::from(Outage { message: format!("{cli}: {}", outage.message), ..outage.clone() });
        match outage.kind {
            OutageKind::Auth => {
                named.with_hint(format!("run `{cli}` by hand and log in, or correct its API key"))
            }
            OutageKind::Billing => named.with_hint("add credit to the account, or choose another agent"),
            _ => named,
        }
    }
}

/// Forgets the private homes of CLIs, with their conversations, that were last used before `before`.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    home::prune(&project.host, before)
}
