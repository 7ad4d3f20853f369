//! The form in which each API takes a question and gives its reply.

use reqwest::Url;
use serde_json::{Value, json};

use super::{Request, Role};
use crate::types::Tokens;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Chat completions.
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
}

/// What differs between the models of one dialect.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Quirks {
    /// Reasoning models refuse a temperature or a seed.
    pub no_sampling: bool,
    /// OpenAI's refuse `max_tokens`, which is all that many other servers know.
    pub max_completion_tokens: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// At the token limit, or by a filter.
    CutShort,
    /// The server gave up midway, for this reason.
    BrokenOff(String),
}

pub struct Completion {
    pub text: String,
    /// None when the server does not count.
    pub tokens: Option<Tokens>,
    pub stop: Stop,
}

impl Dialect {
    /// `base`'s path ends with a slash. Its query is kept.
    pub fn endpoint(self, base: &Url, model: &str) -> Url {
        let rest = match self {
            Self::OpenAi => "chat/completions",
            Self::Anthropic => "messages",
            Self::Gemini => &format!("models/{}:generateContent", model.trim_start_matches("models/")),
            Self::Ollama => "api/chat",
        };
        let mut url = base.clone();
        url.set_path(&format!("{}{rest}", base.path()));
        url
    }

    pub fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| match self {
            Self::OpenAi | Self::Ollama => ("authorization", format!("Bearer {key}")),
            Self::Anthropic => ("x-api-key", key.to_owned()),
            Self::Gemini => ("x-goog-api-key", key.to_owned()),
        });
        let version = (self == Self::Anthropic).then(|| ("anthropic-version", "2023-06-01".to_owned()));
        key.into_iter().chain(version).collect()
    }

    pub fn question(self, model: &str, request: &Request, quirks: Quirks) -> Value {
        let system = Some(&request.system).filter(|text| !text.is_empty());
        let turns = request.turns.iter().map(|turn| json!({"role": turn.role, "content": turn.text}));
        let messages: Vec<_> = system
            .filter(|_| self != Self::Anthropic)
            .map(|text| json!({"role": "system", "content": text}))
            .into_iter()
            .chain(turns)
            .collect();
        let most = request.max_tokens;
        let temperature = request.temperature.filter(|_| !quirks.no_sampling);
        // Gemini's seed is a signed 32-bit number.
        let seed = request.seed.filter(|_| !quirks.no_sampling).map(|seed| seed % (1 << 31));
        without_nulls(match self {
            Self::OpenAi => {
                let limit = if quirks.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
                json!({
                    "model": model, "messages": messages, "stream": false,
                    limit: most, "temperature": temperature, "seed": seed,
                })
            }
            Self::Anthropic => json!({
                "model": model, "system": system, "messages": messages, "stream": false,
                "max_tokens": most, "temperature": temperature,
            }),
            Self::Gemini => {
                let contents = request.turns.iter().map(|turn| {
                    let role = if turn.role == Role::User { "user" } else { "model" };
                    json!({"role": role, "parts": [{"text": turn.text}]})
                });
                json!({
                    "systemInstruction": system.map(|text| json!({"parts": [{"text": text}]})),
                    "contents": contents.collect::<Vec<_>>(),
                    "generationConfig": {"maxOutputTokens": most, "temperature": temperature, "seed": seed},
                })
            }
            // Unless it is told not to, Ollama drops what its context cannot hold, and answers all the same.
            Self::Ollama => json!({
                "model": model, "messages": messages, "stream": false, "truncate": false, "shift": false,
                "options": {"num_predict": most, "temperature": temperature, "seed": seed},
            }),
        })
    }

    /// None if the body holds no reply.
    pub fn completion(self, body: &Value) -> Option<Completion> {
        let (content, reason) = match self {
            Self::OpenAi => (&body["choices"][0]["message"]["content"], &body["choices"][0]["finish_reason"]),
            Self::Anthropic => (&body["content"], &body["stop_reason"]),
            Self::Gemini => {
                (&body["candidates"][0]["content"]["parts"], &body["candidates"][0]["finishReason"])
            }
            Self::Ollama => (&body["message"]["content"], &body["done_reason"]),
        };
        let text = text_of(content);
        let stop = match &*reason.as_str().unwrap_or_default().to_ascii_lowercase() {
            "" if text.is_empty() => return None,
            "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => Stop::CutShort,
            "content_filter" | "refusal" | "safety" | "recitation" if !text.is_empty() => Stop::CutShort,
            // DeepSeek, OpenRouter and vLLM give these under status 200.
            why @ ("insufficient_system_resource" | "error" | "abort") => Stop::BrokenOff(why.to_owned()),
            _ if body["done"] == false => Stop::BrokenOff("not done".to_owned()),
            _ => Stop::Finished,
        };
        Some(Completion { text, tokens: Some(self.tokens(body)).filter(|tokens| tokens.total() > 0), stop })
    }

    fn tokens(self, body: &Value) -> Tokens {
        // No true count is larger, and sums of these cannot overflow.
        let count = |path| body.pointer(path).and_then(Value::as_u64).unwrap_or(0).min(u32::MAX.into());
        let (prompt, output, cache_read, cache_write) = match self {
            Self::OpenAi => {
                let prompt = count("/usage/prompt_tokens");
                // Some servers show reasoning only in the total.
                let output = count("/usage/completion_tokens")
                    .max(count("/usage/total_tokens").saturating_sub(prompt));
                let read = count("/usage/prompt_tokens_details/cached_tokens")
                    .max(count("/usage/prompt_cache_hit_tokens"));
                (prompt, output, read, count("/usage/prompt_tokens_details/cache_write_tokens"))
            }
            Self::Anthropic => {
                let (read, write) =
                    (count("/usage/cache_read_input_tokens"), count("/usage/cache_creation_input_tokens"));
                (count("/usage/input_tokens") + read + write, count("/usage/output_tokens"), read, write)
            }
            Self::Gemini => (
                count("/usageMetadata/promptTokenCount"),
                count("/usageMetadata/candidatesTokenCount") + count("/usageMetadata/thoughtsTokenCount"),
                count("/usageMetadata/cachedContentTokenCount"),
                0,
            ),
            Self::Ollama => (count("/prompt_eval_count"), count("/eval_count"), 0, 0),
        };
        Tokens { input: prompt.saturating_sub(cache_read + cache_write), output, cache_read, cache_write }
    }
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key, without_nulls(value)))
        .collect()
}

/// The words of a string or a list of parts, without the model's reasoning.
fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["thought"] != true);
    let text: String =
        content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect();
    match text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer.trim_start()).to_owned(),
        None => text,
    }
}
