//! The output of pytest and of unittest.

use super::{Outcome, Results, bounded, count_of};

pub fn pytest(line: &str, results: &mut Results) -> Option<Outcome> {
    if let Some(ran) = pytest_summary(line) {
        results.summary(ran);
        return None;
    }
    let (first, rest) = line.split_once(' ')?;
    let (name, outcome) = match pytest_outcome(first) {
        Some(outcome) => (node_id(rest), outcome),
        None => {
            let name = node_id(line);
            (name, pytest_outcome(line[name.len()..].split_whitespace().next()?)?)
        }
    };
    let file = name.split("::").next()?;
    if !(name.contains("::") && file.contains('.') || outcome == Outcome::Failed && file.ends_with(".py")) {
        return None;
    }
    results.record(name, outcome);
    Some(outcome)
}

fn pytest_outcome(word: &str) -> Option<Outcome> {
    match word {
        "PASSED" | "XPASS" => Some(Outcome::Passed),
        "FAILED" | "ERROR" => Some(Outcome::Failed),
        "SKIPPED" | "XFAIL" => Some(Outcome::Skipped),
        _ => None,
    }
}

/// The id at the start of `text`. Only its parameters may hold spaces.
fn node_id(text: &str) -> &str {
    let space = text.find(' ').unwrap_or(text.len());
    if !text[..space].contains('[') {
        return &text[..space];
    }
    let ends = ["] - ", "] PASSED", "] FAILED", "] ERROR", "] SKIPPED", "] XFAIL", "] XPASS"];
    ends.iter().filter_map(|end| text.find(end)).min().map_or(text, |end| &text[..=end])
}

/// How many tests ran, from "=== 1 failed, 2 passed in 0.03s ===".
fn pytest_summary(line: &str) -> Option<usize> {
    let (counts, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    time.split(' ').next()?.strip_suffix('s')?.parse::<f64>().ok()?;
    let ran = count_of(counts, &["passed", "failed", "error", "errors", "xpassed"]);
    let others = count_of(counts, &["skipped", "deselected", "xfailed", "warning", "warnings"]);
    let counted = counts.starts_with(|c: char| c.is_ascii_digit()) && (ran > 0 || others > 0);
    (counted || counts == "no tests ran").then_some(ran)
}

#[derive(Default)]
pub struct Unittest {
    /// The test whose outcome is yet to come, after its docstring or its own output.
    running: Option<String>,
    /// From "Ran 3 tests", until the next line says how many of them were skipped.
    total: Option<usize>,
}

impl Unittest {
    pub fn line(&mut self, line: &str, results: &mut Results) -> Option<Outcome> {
        if let Some(rest) = line.strip_prefix("Ran ").filter(|rest| rest.contains(" in ")) {
            self.total = rest.contains(" test").then(|| count_of(rest, &["test", "tests"]));
            self.running = None;
            return None;
        }
        if ["OK", "FAILED", "NO TESTS RAN"].iter().any(|word| line.starts_with(word))
            && let Some(total) = self.total.take()
        {
            let idle = ["skipped=", "expected failures="].map(|key| number_after(line, key));
            results.summary(total.saturating_sub(idle[0]).saturating_sub(idle[1]));
            return None;
        }
        let headings = ["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "];
        if let Some(name) = headings.iter().find_map(|heading| test_id(line.strip_prefix(heading)?)) {
            results.record(&name, Outcome::Failed);
            return Some(Outcome::Failed);
        }
        if let Some(name) = test_id(line) {
            self.running = Some(name);
        }
        let outcome = match line.rsplit(" ... ").next()? {
            "ok" => Outcome::Passed,
            "FAIL" | "ERROR" | "unexpected success" => Outcome::Failed,
            said if said == "expected failure" || said.starts_with("skipped ") => Outcome::Skipped,
            _ => return None,
        };
        results.record(&self.running.take()?, outcome);
        Some(outcome)
    }
}

/// `m.Case.test_x` from "test_x (m.Case.test_x)", or from "test_x (m.Case)" before Python 3.11.
fn test_id(text: &str) -> Option<String> {
    let (method, rest) = text.split_once(" (")?;
    let (owner, _) = rest.split_once(')')?;
    let dotted =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    let owner = owner.strip_suffix(method).and_then(|owner| owner.strip_suffix('.')).unwrap_or(owner);
    (dotted(method) && dotted(owner)).then(|| format!("{}.{}", bounded(owner), bounded(method)))
}

fn number_after(line: &str, key: &str) -> usize {
    line.split_once(key).and_then(|(_, rest)| rest.split([',', ')']).next()?.parse().ok()).unwrap_or(0)
}
