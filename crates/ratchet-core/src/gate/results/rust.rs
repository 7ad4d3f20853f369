//! The output of `cargo test` and of `cargo nextest run`.

use super::{Outcome, Results, WITHIN, bounded, count_of};

#[derive(Default)]
pub struct Libtest {
    /// The test binary, since two may hold tests of one name.
    binary: String,
    /// Documentation tests are named by line, which any edit moves, so they are numbered instead.
    doc_tests: super::Pending,
}

impl Libtest {
    pub fn line(&mut self, line: &str, results: &mut Results) -> Option<Outcome> {
        if let Some(binary) = binary_of(line) {
            self.binary = format!("{}{WITHIN}", bounded(binary));
            return None;
        }
        // Indented, it is the captured output of a test that nextest counts itself.
        if let Some(summary) = line.strip_prefix("test result: ") {
            self.doc_tests.commit("", results);
            results.summary(count_of(summary, &["passed", "failed"]));
            return None;
        }
        let (name, outcome) = match line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ")) {
            Some((name, "ok")) => (name, Outcome::Passed),
            Some((name, "FAILED")) => (name, Outcome::Failed),
            Some((name, said)) if said.starts_with("ignored") => (name, Outcome::Skipped),
            Some(_) => return None,
            None => (line.strip_suffix(" --- FAILED")?, Outcome::Failed),
        };
        match name.split_once("(line ") {
            Some((item, _)) => self.doc_tests.push(item, outcome),
            None => results
                .record(&format!("{}{}", self.binary, name.trim_end_matches(" - should panic")), outcome),
        }
        Some(outcome)
    }
}

/// `core` from "Running unittests src/lib.rs (target/debug/deps/core-1f2e)".
fn binary_of(line: &str) -> Option<&str> {
    let path = line.trim_start().strip_prefix("Running ")?.strip_suffix(')')?.rsplit_once('/')?.1;
    Some(path.rsplit_once('-')?.0)
}

pub fn nextest(line: &str, results: &mut Results) -> Option<Outcome> {
    let (status, rest) = line.strip_prefix(' ')?.trim_start().split_once(" [")?;
    let (time, rest) = rest.split_once("] ")?;
    if !(time.ends_with('s') || time.trim().is_empty()) {
        return None;
    }
    let outcome = match status {
        "Summary" => {
            results.summary(count_of(rest, &["passed", "failed", "timed"]));
            return None;
        }
        "PASS" | "LEAK" => Outcome::Passed,
        "SKIP" => Outcome::Skipped,
        "FAIL" | "TIMEOUT" | "ABORT" | "LEAK-FAIL" => Outcome::Failed,
        signal if signal.starts_with("SIG") => Outcome::Failed,
        retry if retry.starts_with("TRY ") && retry.ends_with(" PASS") => Outcome::Passed,
        // A failed try counts if it was the last, and the summary is followed by those alone.
        retry if retry.starts_with("TRY ") && results.finished && !rest.starts_with("(─") => {
            Outcome::Failed
        }
        _ => return None,
    };
    let rest = rest.split_once(") ").filter(|_| rest.starts_with('(')).map_or(rest, |(_, rest)| rest);
    let (binary, name) = rest.trim().split_once(' ')?;
    results.record(&format!("{binary}{WITHIN}{}", name.trim()), outcome);
    Some(outcome)
}
