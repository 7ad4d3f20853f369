//! One run of a check: how it ended, its tests, and the output that is worth showing.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::results::{Outcome, Reader, Results};
use crate::redact::redact;
use crate::text;

const HEAD_BYTES: usize = 4 << 10;
const TAIL_BYTES: usize = 12 << 10;
const LONGEST_LINE: usize = 2000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    /// Completes a sentence that starts with the command.
    Ended(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub exit: Exit,
    pub results: Results,
    pub output: String,
    pub duration: Duration,
    /// Another check ran at the same time.
    pub crowded: bool,
    /// What failed in it, and passed when it was run again.
    pub flaky: Vec<String>,
    /// What still fails has been run again, and need not be once more.
    pub confirmed: bool,
}

impl Run {
    pub fn new(exit: Exit, results: Results, output: String) -> Self {
        let (duration, flaky) = (Duration::ZERO, Vec::new());
        Self { exit, results, output, duration, crowded: false, flaky, confirmed: false }
    }

    /// Nothing failed, which is also so when there was nothing to run.
    pub fn is_clean(&self) -> bool {
        self.exit == Exit::Status(0) && self.results.with(Outcome::Failed).next().is_none()
    }

    pub fn passed(&self) -> bool {
        self.is_clean() && !self.results.found_none()
    }

    /// It ran to its end, and failing tests account for its status.
    pub fn has_red_tests(&self) -> bool {
        matches!(self.exit, Exit::Status(_))
            && self.results.finished
            && self.results.with(Outcome::Failed).next().is_some()
    }

    /// Completes a sentence that starts with the command.
    pub fn summary(&self) -> String {
        let failing = self.results.failing();
        match &self.exit {
            Exit::Ended(how) => how.clone(),
            _ if !failing.is_empty() => format!("fails {}", list(&failing)),
            _ if self.results.found_none() => "found no tests".into(),
            Exit::Status(0) if self.results.ran > 0 => {
                format!("passes {}", text::count(self.results.ran, "test"))
            }
            Exit::Status(0) => "passes".into(),
            Exit::Status(code) => format!("fails with exit status {code}"),
        }
    }
}

/// The first few names, for a message.
pub fn list(names: &[String]) -> String {
    crate::git::list_paths(names)
}

/// Takes output of any length. It keeps both ends, without the lines that only say that a test passed.
pub struct Listener {
    /// The slot's path, which differs between slots and must not enter a test's name.
    folder: String,
    reader: Reader,
    head: String,
    tail: VecDeque<String>,
    tail_bytes: usize,
    dropped: usize,
}

impl Listener {
    pub fn new(folder: &std::path::Path) -> Self {
        let folder = format!("{}/", folder.display());
        let (reader, head, tail) = Default::default();
        Self { folder, reader, head, tail, tail_bytes: 0, dropped: 0 }
    }

    pub fn line(&mut self, line: &str) {
        let mut line = line[..line.floor_char_boundary(LONGEST_LINE)].replace(&self.folder, "");
        if line.contains('\x1b') {
            line = line.split('\t').map(strip_ansi_escapes::strip_str).collect::<Vec<_>>().join("\t");
        }
        if self.reader.line(&line) == Some(Outcome::Passed) {
            return;
        }
        line.push('\n');
        if self.head.len() < HEAD_BYTES {
            self.head.push_str(&line);
            return;
        }
        self.tail_bytes += line.len();
        self.tail.push_back(line);
        while self.tail_bytes > TAIL_BYTES {
            self.tail_bytes -= self.tail.pop_front().map_or(0, |line| line.len());
            self.dropped += 1;
        }
    }

    pub fn finish(mut self, exit: Exit) -> Run {
        if self.dropped > 0 {
            self.head += &format!("[{} left out]\n", text::count(self.dropped, "line"));
        }
        self.head.extend(self.tail);
        Run::new(exit, self.reader.finish(), redact(&self.head).into_owned())
    }
}
