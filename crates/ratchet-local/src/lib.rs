//! Small language and sentence models that run inside the process, on the CPU.
//!
//! [`Chat`] answers a conversation and [`Embedder`] turns texts into vectors. Both load from a
//! [`Source`]: a name on Hugging Face, or a folder.

mod bert;
mod chat;
mod embedder;
mod error;
mod files;
mod hub;
mod llama;
#[cfg(test)]
mod tests;

pub use chat::{Chat, Ending, Options, Reply, Role, Turn};
pub use embedder::Embedder;
pub use error::{Error, Result};
pub use files::Source;
pub use hub::{Download, Hub};
