//! What can go wrong, each with its next step.

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The name is malformed, or the hub does not offer such a model or file.
    #[error("cannot find the model {model}: {why}")]
    NotFound { model: String, why: String },
    /// The hub is out of reach; a later try may work.
    #[error("cannot download {model}: {why}")]
    Download { model: String, why: String },
    #[error("cannot read {}: {why}", path.display())]
    Unreadable { path: PathBuf, why: String },
    #[error("this model is not supported: {0}")]
    Unsupported(String),
    #[error("the prompt leaves no room for a reply in the model's context of {limit} tokens")]
    ContextFull { limit: usize },
    #[error("the model failed: {0}")]
    Failed(String),
    /// A callback returned `false`.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// What the user can do about it.
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::NotFound { .. } => Some(
                "Give a Hugging Face name as OWNER/NAME, or a folder. A private or gated model needs HF_TOKEN.",
            ),
            Self::Download { .. } => Some(
                "Check the network, HF_ENDPOINT and HF_HUB_OFFLINE, or give a folder that holds the model.",
            ),
            Self::Unreadable { .. } => Some(
                "A model's folder holds config.json, tokenizer.json and model.safetensors. \
                 If one is damaged, delete the model's folder and download it again.",
            ),
            Self::Unsupported(_) => {
                Some("Use the default model, or run this one in a server such as Ollama.")
            }
            Self::ContextFull { .. } => Some("Shorten the prompt, or use a model with a larger context."),
            Self::Failed(_) | Self::Cancelled => None,
        }
    }

    pub(crate) fn unreadable(path: &Path, why: impl Display) -> Self {
        Self::Unreadable { path: path.to_owned(), why: why.to_string() }
    }

    pub(crate) fn failed(why: impl Display) -> Self {
        Self::Failed(why.to_string())
    }
}
