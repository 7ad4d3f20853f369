//! What the server does with one request.

use std::time::Duration;

use serde_json::Value;

use super::Fault;

/// The tokens that a reply reports. The four counts do not overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    /// What a step reports unless it is told otherwise.
    pub const USUAL: Self = Self { input: 100, output: 20, cache_read: 400, cache_write: 60 };

    pub(super) fn prompt(self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }
}

#[derive(Debug, Clone)]
pub(super) enum Action {
    Text(String),
    Tool { name: String, input: Value, namespace: Option<String> },
    Fail(Fault),
    Raw { status: u16, body: String },
    Stall,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub(super) action: Action,
    pub(super) usage: Usage,
    pub(super) headers: Vec<(String, String)>,
    pub(super) delay: Duration,
    pub(super) cut: bool,
    pub(super) at_token_limit: bool,
}

impl Step {
    fn new(action: Action) -> Self {
        Self {
            action,
            usage: Usage::USUAL,
            headers: Vec::new(),
            delay: Duration::ZERO,
            cut: false,
            at_token_limit: false,
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Action::Text(text.into()))
    }

    /// A tool call. Under the Responses API, a string as `input` makes it a custom tool call.
    pub fn tool(name: &str, input: Value) -> Self {
        Self::new(Action::Tool { name: name.to_owned(), input, namespace: None })
    }

    /// A call to a tool in one of the Responses API's namespaces.
    pub fn tool_in(namespace: &str, name: &str, input: Value) -> Self {
        Self::new(Action::Tool { name: name.to_owned(), input, namespace: Some(namespace.to_owned()) })
    }

    /// The error as the request's provider words it.
    pub fn error(fault: Fault) -> Self {
        Self::new(Action::Fail(fault))
    }

    /// Exactly this status and body, labelled as JSON.
    pub fn raw(status: u16, body: impl Into<String>) -> Self {
        Self::new(Action::Raw { status, body: body.into() })
    }

    /// Never answers.
    pub fn stall() -> Self {
        Self::new(Action::Stall)
    }

    pub fn usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        self.header("retry-after", seconds)
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Drops the connection halfway through the reply.
    pub fn cut(self) -> Self {
        Self { cut: true, ..self }
    }

    /// Says that the reply stopped because it reached the token limit.
    pub fn at_token_limit(self) -> Self {
        Self { at_token_limit: true, ..self }
    }
}
