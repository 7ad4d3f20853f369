//! A task's title, and the headings that it stands under.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::sheet::{range_in, span};

/// Reads as a `str`. The titles of one file share its text, since an allocation for each would be
/// most of the cost of reading a long list.
#[derive(Clone)]
pub struct Title {
    source: Arc<String>,
    range: Range<u32>,
}

impl Title {
    /// `part` is a slice of `source`.
    pub(super) fn within(source: &Arc<String>, part: &str) -> Self {
        Self { range: range_in(source, part), source: Arc::clone(source) }
    }
}

impl From<String> for Title {
    fn from(text: String) -> Self {
        Self { range: 0..text.len() as u32, source: Arc::new(text) }
    }
}

impl Deref for Title {
    type Target = str;

    fn deref(&self) -> &str {
        &self.source[span(&self.range)]
    }
}

impl PartialEq for Title {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Display for Title {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Title {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

/// A heading, label or plain bullet above some tasks. "Add tests" means little without it.
#[derive(Debug, PartialEq, Eq)]
pub struct Caption {
    pub(super) text: String,
    pub(super) above: Option<Arc<Caption>>,
}

impl Caption {
    /// "Accounts > Login".
    pub fn trail(&self) -> String {
        match &self.above {
            Some(above) => format!("{} > {}", above.trail(), self.text),
            None => self.text.clone(),
        }
    }
}
