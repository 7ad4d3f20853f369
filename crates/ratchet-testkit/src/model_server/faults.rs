//! Errors, with the statuses, codes and wordings that each provider's clients look for.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::replies::Payload;
use super::{Api, Request};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    BadKey,
    RateLimit,
    /// A subscription's window or a daily quota is used up. It resets in two hours.
    UsageLimit,
    NoCredit,
    ServerError,
    Overloaded,
    /// The prompt is longer than the model's context.
    Overflow,
}

const RESET_SECONDS: u64 = 2 * 3600;

fn reset_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + RESET_SECONDS
}

impl Fault {
    pub(super) fn payload(self, request: &Request) -> Payload {
        match request.api {
            Api::Anthropic => self.anthropic(),
            Api::Chat | Api::Responses => self.openai(request),
            Api::Gemini => self.gemini(),
            Api::Ollama => {
                let (status, _, message) = self.in_openai_terms();
                Payload::json(status, &json!({ "error": message }))
            }
        }
    }

    fn anthropic(self) -> Payload {
        let (status, kind, message) = match self {
            Self::BadKey => (401, "authentication_error", "invalid x-api-key"),
            Self::RateLimit | Self::UsageLimit => {
                (429, "rate_limit_error", "This request would exceed your rate limit.")
            }
            Self::NoCredit => {
                (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")
            }
            Self::ServerError => (500, "api_error", "Internal server error"),
            Self::Overloaded => (529, "overloaded_error", "Overloaded"),
            Self::Overflow => {
                (400, "invalid_request_error", "prompt is too long: 1500000 tokens > 1000000 maximum")
            }
        };
        let mut payload =
            Payload::json(status, &json!({ "type": "error", "error": { "type": kind, "message": message } }));
        if self == Self::UsageLimit {
            let reset = reset_time().to_string();
            let window = [
                ("status", "rejected"),
                ("reset", &reset),
                ("representative-claim", "five_hour"),
                ("5h-status", "rejected"),
                ("5h-utilization", "1.0"),
                ("5h-reset", &reset),
                ("overage-status", "rejected"),
            ];
            payload.headers = headers("anthropic-ratelimit-unified", &window);
            payload.headers.push(("retry-after".to_owned(), RESET_SECONDS.to_string()));
        }
        payload
    }

    fn in_openai_terms(self) -> (u16, &'static str, &'static str) {
        match self {
            Self::BadKey => (401, "invalid_api_key", "Incorrect API key provided."),
            Self::RateLimit => (429, "rate_limit_exceeded", "Rate limit reached. Please try again in 1s."),
            Self::UsageLimit => (429, "usage_limit_reached", "The usage limit has been reached"),
            Self::NoCredit => (429, "insufficient_quota", "You exceeded your current quota."),
            Self::ServerError => (500, "server_error", "The server had an error."),
            Self::Overloaded => (503, "server_is_overloaded", "The server is overloaded."),
            Self::Overflow => {
                (400, "context_length_exceeded", "Your input exceeds the context window of this model.")
            }
        }
    }

    fn openai(self, request: &Request) -> Payload {
        let (status, code, message) = self.in_openai_terms();
        let mut error = json!({ "type": code, "code": code, "message": message });
        let mut window = Vec::new();
        match self {
            // A stream has begun by the time that the prompt is measured.
            Self::Overflow if request.api == Api::Responses && request.streams() => {
                return Payload::events(&[
                    json!({ "type": "response.created", "response": { "id": "resp_failed" } }),
                    json!({ "type": "response.failed", "response": { "id": "resp_failed", "error": error } }),
                ]);
            }
            Self::UsageLimit => {
                error["plan_type"] = json!("plus");
                error["resets_at"] = json!(reset_time());
                let reset = reset_time().to_string();
                window = headers(
                    "x-codex-primary",
                    &[("used-percent", "100"), ("window-minutes", "300"), ("reset-at", &reset)],
                );
            }
            _ => {}
        }
        Payload { headers: window, ..Payload::json(status, &json!({ "error": error })) }
    }

    fn gemini(self) -> Payload {
        let (code, status, message) = match self {
            Self::BadKey => (401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
            Self::RateLimit => {
                (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted. Please retry in 1s.")
            }
            Self::UsageLimit | Self::NoCredit => {
                (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.")
            }
            Self::ServerError => (500, "INTERNAL", "An internal error has occurred."),
            Self::Overloaded => (503, "UNAVAILABLE", "The model is overloaded."),
            Self::Overflow => (
                400,
                "INVALID_ARGUMENT",
                "The input token count (1500000) exceeds the maximum number of tokens allowed (1048576).",
            ),
        };
        let details = match self {
            Self::RateLimit => {
                json!([{ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s" }])
            }
            Self::UsageLimit | Self::NoCredit => json!([{
                "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                "violations": [{ "quotaId": "GenerateRequestsPerDayPerProjectPerModel" }],
            }]),
            _ => json!([]),
        };
        Payload::json(
            code,
            &json!({ "error": { "code": code, "status": status, "message": message, "details": details } }),
        )
    }
}

fn headers(prefix: &str, fields: &[(&str, &str)]) -> Vec<(String, String)> {
    fields.iter().map(|(name, value)| (format!("{prefix}-{name}"), (*value).to_owned())).collect()
}
