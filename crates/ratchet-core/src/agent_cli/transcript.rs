//! What is known of one run of a CLI, gathered from its events.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cli, wording};
use crate::host::Host;
use crate::process::{Ending, Finished};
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
    pub(super) reported_usd: Option<f64>,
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
            reported_usd: None,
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

    pub fn tokens(&self) -> Tokens {
        self.used
    }

    /// Whether the CLI has given its result.
    pub fn is_over(&self) -> bool {
        self.has_result
    }

    pub fn cost_usd(&self) -> Option<f64> {
        self.reported_usd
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
        self.used = Tokens {
            input: totals.input.saturating_sub(earlier.input),
            output: totals.output.saturating_sub(earlier.output),
            cache_read: totals.cache_read.saturating_sub(earlier.cache_read),
            cache_write: totals.cache_write.saturating_sub(earlier.cache_write),
        };
    }

    pub(super) fn name_session(&mut self, id: &Value) {
        if let Some(id) = id.as_str() {
            id.clone_into(&mut self.session.id);
        }
    }

    /// A tool's result goes back to the model at once, so that is when a request begins.
    pub(super) fn begin_request(&mut self) {
        (self.session.last_request, self.has_result) = (self.now, false);
    }

    pub(super) fn say(&mut self, words: &str) -> Option<String> {
        self.words = clip(words, LONGEST_WORDS).into_owned();
        Some(words.to_owned())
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
                let said = match &self.fault {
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

/// A tool call in a line: its name, and the command or file that it is about.
pub(super) fn tool_line(name: &Value, input: &Value) -> String {
    let about =
        ["command", "file_path", "filePath", "path", "pattern"].iter().find_map(|key| input[key].as_str());
    one_line(&format!("> {} {}", text(name), about.unwrap_or_default()), 300)
}
