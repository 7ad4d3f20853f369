//! The thing under test.

use std::time::Duration;

use crate::budget::Meter;
use crate::host::Cancel;
use crate::memory::Recalled;
use crate::model::{Model, Request, Role, Turn};
use crate::process::{Job, Profile, Sandbox};
use crate::suite::Case;
use crate::{Error, Project, Result, text};

const PROGRAMS_AT_ONCE: usize = 4;
const LONGEST_ANSWER: usize = 1 << 20;
/// The embedded model is slow, and seldom stops by itself once it rambles.
const EMBEDDED_TOKENS: u32 = 256;
/// The system refuses a variable of more than 128 KiB.
const LONGEST_VARIABLE: usize = 64 << 10;

pub enum Target {
    Model(Model),
    Program { line: String, sandbox: Sandbox },
}

pub struct Answer {
    pub text: String,
    pub latency: Duration,
    /// None when it is not known.
    pub cost: Option<f64>,
    /// The model had more to say. The embedded one nearly always has, so it is not counted.
    pub cut_short: bool,
}

impl Target {
    pub fn resolve(project: &Project) -> Result<Self> {
        if let Some(line) = &project.settings.learn.command {
            return Ok(Self::Program { line: line.clone(), sandbox: Sandbox::probe(project)? });
        }
        let name = usual_model(project).ok_or_else(|| {
            Error::invalid("nothing is named to be tested").with_hint(
                "pass `--model NAME` (`local` is the embedded model) or `--command CMD`, or set `learn.model`",
            )
        })?;
        Model::resolve(project, name).map(Self::Model)
    }

    /// Scores and evidence are kept under this name, so it changes with the model behind a setting.
    pub fn name(&self) -> String {
        match self {
            Self::Model(model) => model.id().to_owned(),
            Self::Program { line, .. } => text::one_line(&crate::redact::redact(line), 200),
        }
    }

    pub fn concurrency(&self) -> usize {
        match self {
            Self::Model(model) => model.concurrency(),
            Self::Program { .. } => PROGRAMS_AT_ONCE,
        }
    }

    pub fn answer(
        &self,
        project: &Project,
        case: &Case,
        recalled: &Recalled,
        meter: &Meter,
        cancel: &Cancel,
    ) -> Result<Answer> {
        let settings = &project.settings.learn;
        match self {
            Self::Model(model) => {
                let mut request = conversation(case, recalled);
                let usual = if model.is_embedded() { embedded_tokens(case) } else { request.max_tokens };
                request.max_tokens = settings.max_tokens.map_or(usual, u32::from);
                let reply = model.ask(&request, meter, cancel)?;
                let cut_short = reply.cut_short && !model.is_embedded();
                Ok(Answer { text: reply.text, latency: reply.latency, cost: reply.cost, cut_short })
            }
            Self::Program { line, sandbox } => {
                let job = Job::shell(line, &project.root)
                    .stdin(plain_prompt(case, recalled))
                    .env("RATCHET_INPUT", variable(&case.input))
                    .timeout(settings.timeout.0)
                    .output_limit(LONGEST_ANSWER)
                    .split_streams();
                let finished = sandbox.run(&job, Profile::Standard, cancel)?;
                if !finished.success() {
                    return Err(Error::system(format!("the program {}", finished.summary())));
                }
                // Its middle is gone, and with it whatever a `not-contains` looks for.
                if finished.output.len() > LONGEST_ANSWER {
                    let limit = LONGEST_ANSWER >> 20;
                    return Err(Error::invalid(format!(
                        "the program's answer is over the limit of {limit} MiB"
                    )));
                }
                let text = finished.output.trim().to_owned();
                Ok(Answer { text, latency: finished.duration, cost: None, cut_short: false })
            }
        }
    }
}

/// A token is a byte at the least, so a reply that outruns an exact answer has failed already.
fn embedded_tokens(case: &Case) -> u32 {
    const BLANKS: u32 = 4;
    case.exact_answer().map_or(EMBEDDED_TOKENS, |answer| EMBEDDED_TOKENS.min(answer.len() as u32 + BLANKS))
}

/// The model that the settings name, or leave no doubt about.
pub fn usual_model(project: &Project) -> Option<&str> {
    let models = &project.settings.models;
    let obvious = models.keys().find(|name| models.len() == 1 || *name == "main");
    project.settings.learn.model.as_ref().or(obvious).map(String::as_str)
}

/// As much of a text as an environment variable can hold.
pub fn variable(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_VARIABLE)].replace('\0', "")
}

/// Rules join the instruction. Examples are earlier turns, which even a very small model follows.
fn conversation(case: &Case, recalled: &Recalled) -> Request {
    let mut turns = Vec::new();
    for example in recalled.examples() {
        turns.extend([Turn::user(&example.input), Turn::assistant(&example.answer)]);
    }
    turns.extend(case.history.iter().cloned().chain([Turn::user(&case.input)]));
    let system = paragraphs([case.system.clone(), recalled.render_rules()]);
    Request { system, turns, temperature: Some(0.0), ..Request::default() }
}

fn plain_prompt(case: &Case, recalled: &Recalled) -> String {
    let said = |turn: &Turn| {
        format!("{}: {}", if turn.role == Role::User { "User" } else { "Assistant" }, turn.text)
    };
    let before = [case.system.clone(), recalled.render()].into_iter().chain(case.history.iter().map(said));
    paragraphs(before.chain([case.input.clone()])) + "\n"
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
