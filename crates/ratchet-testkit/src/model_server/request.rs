//! A recorded request, readable without knowing its provider's format.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use axum::http::{HeaderMap, Uri};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub api: Api,
    /// The client's end of the connection.
    pub peer: SocketAddr,
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub(super) fn read(peer: SocketAddr, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let endings = [
            ("/chat/completions", Api::Chat),
            ("/responses", Api::Responses),
            ("/messages", Api::Anthropic),
            (":generateContent", Api::Gemini),
            (":streamGenerateContent", Api::Gemini),
            ("/api/chat", Api::Ollama),
        ];
        let (_, api) = endings.into_iter().find(|(ending, _)| uri.path().ends_with(ending))?;
        let headers = headers
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        let body = serde_json::from_slice(body).ok()?;
        Some(Self { api, peer, path: uri.path().to_owned(), headers: headers.collect(), body })
    }

    pub fn model(&self) -> &str {
        let in_path = || self.path.rsplit('/').next()?.split(':').next();
        self.body["model"].as_str().or_else(in_path).unwrap_or_default()
    }

    pub fn streams(&self) -> bool {
        self.body["stream"].as_bool().unwrap_or(self.api == Api::Ollama) || self.path.contains(":stream")
    }

    /// Codex may list its tools in the input, so every Responses request counts as offering them.
    pub fn offers_tools(&self) -> bool {
        self.api == Api::Responses || self.body["tools"].as_array().is_some_and(|tools| !tools.is_empty())
    }

    pub fn system(&self) -> String {
        let apart = ["system", "instructions", "systemInstruction"].map(|key| &self.body[key]);
        text_of(apart.into_iter().chain(self.messages().iter().filter(|message| is_system(message))))
    }

    /// The text of each message after the system prompt, tool results included.
    pub fn turns(&self) -> Vec<String> {
        self.messages()
            .iter()
            .filter(|message| !is_system(message))
            .map(|message| text_of([message]))
            .collect()
    }

    pub fn last_turn(&self) -> String {
        self.turns().pop().unwrap_or_default()
    }

    /// The system prompt and every turn.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.system(), self.turns().join("\n"))
    }

    fn messages(&self) -> &[Value] {
        ["messages", "input", "contents"]
            .iter()
            .find_map(|key| self.body[key].as_array())
            .map_or(&[], Vec::as_slice)
    }
}

fn is_system(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}

fn text_of<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    const HOLDERS: [&str; 6] = ["content", "parts", "text", "output", "functionResponse", "response"];
    let texts = values.into_iter().map(|value| match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => text_of(items),
        Value::Object(fields) => {
            text_of(HOLDERS.iter().filter_map(|key| fields.get(*key)).collect::<Vec<_>>())
        }
        _ => String::new(),
    });
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}
