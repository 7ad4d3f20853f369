//! A question and its reply.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::redact::redact;
use crate::types::Tokens;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Turn {
    pub role: Role,
    pub text: String,
}

impl Turn {
    pub fn user(text: impl Into<String>) -> Self {
        Self { role: Role::User, text: text.into() }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self { role: Role::Assistant, text: text.into() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// Empty for none.
    pub system: String,
    /// The last one is the user's. For the embedded model alone, a last assistant turn is how its reply
    /// must begin; if that opens a code fence, the reply ends with the block.
    pub turns: Vec<Turn>,
    /// The most tokens in the reply. The budget must have room for all of them.
    pub max_tokens: u32,
    /// Left out for a model that takes none, as is `seed`.
    pub temperature: Option<f64>,
    pub seed: Option<u64>,
}

impl Default for Request {
    fn default() -> Self {
        Self { system: String::new(), turns: Vec::new(), max_tokens: 2048, temperature: None, seed: None }
    }
}

impl Request {
    pub fn new(system: impl Into<String>, question: impl Into<String>) -> Self {
        Self { system: system.into(), turns: vec![Turn::user(question)], ..Self::default() }
    }

    pub(super) fn redacted(&self) -> Self {
        let turns = self.turns.iter().map(|turn| Turn { role: turn.role, text: redact(&turn.text).into() });
        Self { system: redact(&self.system).into(), turns: turns.collect(), ..*self }
    }

    pub(super) fn estimate(&self) -> u64 {
        estimate_tokens(&self.system) + self.turns.iter().map(|turn| estimate_tokens(&turn.text)).sum::<u64>()
    }
}

/// About how many tokens `text` takes; for prose and code it errs on the high side.
pub fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(3) as u64
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub text: String,
    pub tokens: Tokens,
    /// In US dollars; None when the model has no known price.
    pub cost: Option<f64>,
    /// Of the call that answered, without queueing or retries.
    pub latency: Duration,
    /// The text stops at `max_tokens` or a filter. A reply that breaks off for any other reason is an outage.
    pub cut_short: bool,
}
