//! The `[models.NAME]` settings.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;
use super::budget::Price;
use crate::word_enum;

word_enum! {
    /// Who answers.
    pub enum Provider {
        Anthropic = "anthropic",
        /// OpenAI, or any server with its chat completions API.
        OpenAi = "openai",
        DeepSeek = "deepseek",
        /// The Gemini API. The agent CLI is `gemini-cli`.
        Gemini = "gemini",
        Ollama = "ollama",
        /// The embedded model.
        Local = "local",
        Claude = "claude",
        Codex = "codex",
        GeminiCli = "gemini-cli",
        OpenCode = "opencode",
    }
}

impl Provider {
    /// The program, if this provider is an agent CLI.
    pub fn cli(self) -> Option<&'static str> {
        match self {
            Self::Claude | Self::Codex | Self::OpenCode => Some(self.as_str()),
            Self::GeminiCli => Some("gemini"),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// An API (`anthropic`, `openai`, `deepseek`, `gemini`, `ollama`), `local`, or an agent CLI
    /// (`claude`, `codex`, `gemini-cli`, `opencode`).
    pub provider: Provider,
    /// The provider's name for the model. For `local`, a Hugging Face name or a folder of weights.
    /// An agent CLI and `local` have a default.
    pub model: Option<String>,
    /// The server's address, when it is not the provider's own.
    pub base_url: Option<String>,
    /// The environment variable that holds the key. The provider's usual one serves its own address.
    /// Not needed on loopback; `""` says that a server wants no key.
    pub api_key_env: Option<String>,
    /// How long one call may take. When absent, 5 minutes.
    pub timeout: Option<Span>,
    /// How often a failed call is tried again. When absent, 3.
    pub retries: Option<u8>,
    /// The most calls at once. When absent, 8 for an API, 2 for Ollama or an agent CLI and 1 for `local`.
    pub concurrency: Option<NonZeroU32>,
    /// The most calls that start in a minute.
    pub requests_per_minute: Option<NonZeroU32>,
    /// The most tokens in a reply. When absent, it depends on the question.
    pub max_tokens: Option<NonZeroU32>,
    /// US dollars per million tokens, such as `{ input = 1.0, output = 5.0 }`. Overrides any other price.
    pub price: Option<Price>,
}

impl ModelSettings {
    pub fn of(provider: Provider) -> Self {
        Self {
            provider,
            model: None,
            base_url: None,
            api_key_env: None,
            timeout: None,
            retries: None,
            concurrency: None,
            requests_per_minute: None,
            max_tokens: None,
            price: None,
        }
    }
}
