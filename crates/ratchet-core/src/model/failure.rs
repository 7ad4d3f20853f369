//! Tells the ways in which a call fails apart.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::budget::Charge;
use crate::host::Clock;
use crate::redact::redact;
use crate::types::{Outage, OutageKind};
use crate::{Error, ErrorKind, text};

const OVERFLOW: &str = "the prompt is too long for the model";

const NO_CREDIT: &[&str] = &["insufficient_quota", "credit balance is too low", "insufficient balance"];
const QUOTA_USED: &[&str] = &["usage_limit_reached", "perday", "specified api usage limits"];
/// Gemini refuses a key with status 400.
const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid"];
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "prompt is too long",
    "context length",
    "context window",
    "context size",
    "exceeds the maximum number of tokens",
];

pub enum Failure {
    /// The provider said no, or was not reached. Nothing was billed.
    Refused(Outage),
    /// The question went out, and no whole answer came back.
    Lost(String),
    /// Asking again would change nothing.
    Final(Error),
    /// As final, and this much was spent on the way.
    Charged(Error, Charge),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl Failure {
    pub fn may_be_billed(&self) -> bool {
        match self {
            Self::Refused(_) => false,
            Self::Lost(_) | Self::Charged(..) => true,
            Self::Final(error) => *error.kind() == ErrorKind::Interrupted,
        }
    }

    /// What a response with a failing status means.
    pub fn of_response(status: StatusCode, headers: &HeaderMap, body: &str, clock: &Clock) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let message = format!("HTTP {}: {}", status.as_u16(), brief(complaint(&json).unwrap_or(body)));
        let lower = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let kind = match status.as_u16() {
            401 | 403 => OutageKind::Auth,
            402 => OutageKind::Billing,
            400 if says(BAD_KEY) => OutageKind::Auth,
            400 | 429 if says(NO_CREDIT) => OutageKind::Billing,
            400 | 429 if says(QUOTA_USED) => OutageKind::UsageLimit,
            429 => OutageKind::RateLimit,
            408 | 409 | 500.. => OutageKind::Unavailable,
            code if code == 413 || says(TOO_LONG) => return overflow(message).into(),
            _ => {
                return Error::invalid(message).with_hint("check its `model` and `base_url` settings").into();
            }
        };
        Self::Refused(Outage { kind, message, until: stated_reset(headers, &json, clock) })
    }
}

/// What a server's JSON says went wrong.
pub fn complaint(body: &Value) -> Option<&str> {
    let places = ["/error/message", "/error", "/message", "/promptFeedback/blockReason"];
    places.into_iter().find_map(|place| body.pointer(place)?.as_str())
}

/// A server's words, fit for one line of an error.
pub fn brief(said: &str) -> String {
    text::one_line(&redact(said), 300)
}

pub fn overflow(detail: String) -> Error {
    Error::invalid(OVERFLOW).with_cause(detail).with_hint("use a model with a larger context, or less input")
}

/// Whether a question was refused for its length, so that a shorter one may still be answered.
pub fn is_overflow(error: &Error) -> bool {
    *error.kind() == ErrorKind::Invalid && error.to_string().contains(OVERFLOW)
}

/// `Retry-After` in seconds or as a date, OpenAI's `retry-after-ms`, or Gemini's `retryDelay`.
fn stated_reset(headers: &HeaderMap, body: &Value, clock: &Clock) -> Option<Timestamp> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let after = |number: &str, unit: f64| {
        let wait = Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit).ok()?;
        Some(clock.after(wait.min(Duration::from_hours(7 * 24))))
    };
    let as_date = |date| Some(jiff::fmt::rfc2822::parse(date).ok()?.timestamp());
    let delay =
        || body["error"]["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str());
    header("retry-after-ms")
        .and_then(|millis| after(millis, 0.001))
        .or_else(|| header("retry-after").and_then(|value| after(value, 1.0).or_else(|| as_date(value))))
        .or_else(|| after(delay()?.strip_suffix('s')?, 1.0))
}
