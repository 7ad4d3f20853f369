//! The one parser and applier of the edits that models write.
//!
//! A reply that cannot be used gives `Invalid`, with a message that is fit to send back to the model.

mod apply;
mod definitions;
mod files;
mod language;
mod layout;
mod parse;
mod replace;
mod splice;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use apply::{FileChange, changes};
pub use definitions::{Function, functions};
pub use files::{apply, read_inside};
pub use language::Language;
pub use parse::parse;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Proposal {
    /// What followed the first `DESCRIPTION:`.
    pub description: Option<String>,
    pub edits: Vec<Edit>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    /// As the model wrote it. When absent, it is found among the files that the model was shown.
    pub file: Option<PathBuf>,
    pub change: Change,
}

/// Its texts have `\n` between lines and none at the end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// `find` must be in the file exactly once. An empty one makes a new file.
    Replace {
        find: String,
        replace: String,
    },
    /// The file's whole new content.
    Whole(String),
    /// A bare code block: a whole file, or functions that replace their namesakes.
    Code {
        text: String,
        language: Option<Language>,
    },
    Delete,
}
