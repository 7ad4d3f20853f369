//! What is known of one run of a CLI, gathered from its events.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cli, wording};
use crate::host::Host;
use crate::process::{Ending, Finished};
use crate::redact::redact;
use crate::text::{clip, one_line};
use crate::types::{Outage, Tokens};

const LONGEST_WORDS: usize = 256 << 10;

/// A conversation that can be resumed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    /// The size of its last request, in tokens.
    pub context: u64,
    pub cache_lifetime: Duration,
    /// When its last request began, which is when the cache's clock did.
    pub last_request: Timestamp,
    /// Some CLIs count from the conversation's start, so a resumed run subtracts these.
    pub counted: Tokens,
    pub counted_usd: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    Outage(Outage),
    Overflow(String),
    /// It stopped at the budget that it was given.
    Budget(String),
    /// The provider does not serve the model that was asked for.
    NoModel(String),
    Other(String),
}

/// How much of a subscription's window is used, from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub weekly: bool,
    pub used: f64,
    pub resets: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Transcript {
    /// The agent's last message. Nothing is ever concluded from it.
    pub words: String,
    pub fault: Option<Fault>,
    pub(super) now: Timestamp,
    pub(super) zone: TimeZone,
    pub(super) session: Session,
    /// The conversation's totals when this run began.
    pub(super) earlier: (Tokens, f64),
    /// This run's tokens, as far as they are known.
    pub(super) used: Tokens,
    /// The CLI's own figure, and the tokens that it covers.
    pub(super) reported: Option<(f64, Tokens)>,
    /// Goes up between one request and the next.
    pub(super) round: u64,
    /// It has called a tool, so another request follows or has just begun.
    pub(super) goes_on: bool,
    /// The messages whose input is counted.
    pub(super) counted_messages: HashSet<String>,
    /// The part of `used.output` that is a guess at the message being written.
    pub(super) guessed_output: u64,
    pub(super) model: Option<String>,
    pub(super) last_message: String,
    pub(super) last_recorded: String,
    pub(super) subscription: bool,
    pub(super) in_overage: bool,
    pub(super) windows: Vec<Window>,
    /// When a limit that has refused a request will lift.
    pub(super) lifts: Option<Timestamp>,
    /// It has printed an event.
    pub(super) has_begun: bool,
    pub(super) has_result: bool,
    /// The CLI would go on retrying, and that cannot help.
    pub(super) is_hopeless: bool,
}

impl Transcript {
    pub fn new(resumed: Option<&Session>, host: &Host) -> Self {
        let now = host.clock.now();
        let fresh = || Session {
            id: String::new(),
            context: 0,
            cache_lifetime: Duration::from_mins(5),
            last_request: now,
            counted: Tokens::default(),
            counted_usd: 0.0,
        };
        let session = resumed.map_or_else(fresh, |resumed| Session { last_request: now, ..resumed.clone() });
        Self {
            words: String::new(),
            fault: None,
            now,
            zone: host.var("TZ").and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system),
            earlier: (session.counted, session.counted_usd),
            session,
            used: Tokens::default(),
            reported: None,
            round: 0,
            goes_on: false,
            counted_messages: HashSet::new(),
            guessed_output: 0,
            model: None,
            last_message: String::new(),
            last_recorded: String::new(),
            subscription: false,
            in_overage: false,
            windows: Vec::new(),
            lifts: None,
            has_begun: false,
            has_result: false,
            is_hopeless: false,
        }
    }

    /// A number that changes between one request to the model and the next.
    pub fn round(&self) -> u64 {
        self.round
    }

    /// Whether another request is to follow. If not, the model may be giving its last answer.
    pub fn goes_on(&self) -> bool {
        self.goes_on && !self.has_result
    }

    pub fn session(&self) -> Option<Session> {
        // The id goes on a command line, so it must not read as an option.
        self.session.id.starts_with(|c: char| c.is_ascii_alphanumeric()).then(|| self.session.clone())
    }

    /// Takes counters that run from the conversation's start. One that is lower than before has restarted.
    pub(super) fn set_totals(&mut self, totals: Tokens) {
        let earlier =
            Some(self.earlier.0).filter(|earlier| earlier.total() <= totals.total()).unwrap_or_default();
        self.session.counted = totals;
        self.used = added(earlier, totals);
    }

    pub(super) fn name_session(&mut self, id: &Value) {
        if let Some(id) = id.as_str() {
            id.clone_into(&mut self.session.id);
        }
    }

    /// A tool's result goes back to the model at once, so that is when a request begins.
    pub(super) fn begin_request(&mut self) {
        (self.session.last_request, self.has_result) = (self.now, false);
        (self.round, self.goes_on) = (self.round + 1, true);
    }

    pub(super) fn say(&mut self, words: &str) -> Option<String> {
        (self.words, self.goes_on) = (clip(words, LONGEST_WORDS).into_owned(), false);
        Some(words.to_owned())
    }

    /// Notes a tool call, and puts it in a line: its name, and the command or file that it is about.
    pub(super) fn call_tool(&mut self, name: &str, input: &Value) -> String {
        self.goes_on = true;
        let about = ["command", "file_path", "filePath", "path", "pattern"]
            .iter()
            .find_map(|key| input[key].as_str());
        one_line(&redact(&format!("> {name} {}", about.unwrap_or_default())), 300)
    }

    /// Whether a model has said or done anything in this run.
    pub(super) fn was_answered(&self) -> bool {
        self.used.total() > 0 || !self.last_message.is_empty() || !self.words.is_empty()
    }

    /// Records an error that the CLI itself reported.
    pub(super) fn fail(&mut self, status: Option<u64>, message: &str) -> Option<String> {
        if !self.is_hopeless {
            self.fault = Some(wording::classify(status, message, self));
        }
        Some(format!("error: {message}"))
    }

    pub(super) fn give_up(&mut self, outage: Outage) {
        (self.fault, self.is_hopeless) = (Some(Fault::Outage(outage)), true);
    }

    /// Takes in how the process ended, which matters when its events did not say.
    pub(super) fn conclude(&mut self, cli: Cli, finished: &Finished) {
        match (&self.fault, finished.ending) {
            (None | Some(Fault::Other(_)), Ending::Exited(code @ 1..)) => {
                let logged = match cli {
                    Cli::Gemini => super::gemini::logged_cause(&finished.stderr),
                    Cli::OpenCode => super::opencode::logged_cause(&finished.stderr),
                    Cli::Claude | Cli::Codex => None,
                };
                let said = match &self.fault {
                    _ if let Some(cause) = logged => cause.to_owned(),
                    Some(Fault::Other(said)) => said.clone(),
                    _ => format!(
                        "exited with status {code}: {}",
                        finished.stderr.trim().lines().next_back().unwrap_or_default()
                    ),
                };
                self.fail((cli == Cli::Gemini).then(|| super::gemini::status_of(code)).flatten(), &said);
            }
            // These two sleep through a long `retry-after` without a word. Before any answer, that is the likely cause.
            (None, Ending::Silent)
                if matches!(cli, Cli::Codex | Cli::OpenCode) && self.last_message.is_empty() =>
            {
                self.fail(Some(503), "it got no answer from its provider");
            }
            _ => {}
        }
    }
}

pub(super) fn added(before: Tokens, after: Tokens) -> Tokens {
    Tokens {
        input: after.input.saturating_sub(before.input),
        output: after.output.saturating_sub(before.output),
        cache_read: after.cache_read.saturating_sub(before.cache_read),
        cache_write: after.cache_write.saturating_sub(before.cache_write),
    }
}

pub(super) fn number(value: &Value) -> u64 {
    // No true count is larger, and sums of these cannot overflow.
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn moment(epoch_seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(epoch_seconds.as_i64()?).ok()
}
