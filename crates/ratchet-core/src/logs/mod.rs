//! Reads logs, and groups the failures that they show by a stable fingerprint.
//!
//! Log text is hostile: memory is bounded whatever it holds, and all that is kept of it is redacted.

mod classify;
mod digest;
mod files;
mod fingerprint;
mod frame;
mod journald;
mod json;
mod line;
mod records;
mod scan;
mod score;
#[cfg(test)]
mod tests;
mod trace;

pub use digest::{Digest, Failure, Origin};
pub use files::{Positions, named_files, read_whole};
pub use frame::Frame;
pub use journald::{JOURNALD, read_journal};
pub use scan::Scanner;

crate::word_enum! {
    pub enum FailureKind {
        /// An exception or a panic, with its stack trace.
        Crash = "crash",
        /// A failing test.
        Test = "test",
        Error = "error",
        Timeout = "timeout",
        /// An empty response.
        Empty = "empty",
        /// A call to another service was refused or failed.
        Api = "api",
        Slow = "slow",
        /// A retry storm.
        Retry = "retry",
    }
}

/// The failures in a command's output.
pub fn digest_text(text: &str, score_field: Option<&str>) -> Digest {
    let mut scanner = Scanner::new(score_field);
    scanner.feed(text.as_bytes());
    scanner.finish()
}
