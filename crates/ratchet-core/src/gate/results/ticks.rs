//! The lists of ticks and crosses that jest, vitest, mocha and node:test's `spec` reporter print.
//!
//! Any script may print a tick, so they count only once a runner's summary follows.

use super::{Outcome, Pending, Results, WITHIN, bounded, count_of};

#[derive(Default)]
pub struct Ticks {
    tests: Pending,
    /// Mocha's "1) title", which is a failure only if its summary counts some.
    numbered: Pending,
    /// The file that jest is listing.
    file: String,
    /// Jest's last file failed, and no cross has said why yet.
    failed_file: Option<String>,
    /// What follows repeats the failures that were listed already.
    repeating: bool,
    mocha_summary: bool,
}

impl Ticks {
    pub fn line(&mut self, line: &str, results: &mut Results) -> Option<Outcome> {
        let text = line.trim_start();
        let (mark, rest) = text.split_once(' ')?;
        let rest = rest.trim_start();
        let outcome = match mark {
            "✓" | "✔" | "√" if rest.contains(" # ") => Outcome::Skipped,
            "✓" | "✔" | "√" => Outcome::Passed,
            "✕" | "×" | "✖" if !self.repeating => Outcome::Failed,
            "○" | "↓" | "﹣" => Outcome::Skipped,
            "PASS" | "FAIL" => return self.file(mark, rest, line.starts_with(' ')),
            _ => return self.other(mark, rest, results),
        };
        // Unless it is verbose, vitest ticks whole files: "a.test.js (3 tests)".
        if rest.contains(" tests)") || rest.contains(" test)") || rest.contains(" tests | ") {
            return Some(outcome);
        }
        if outcome == Outcome::Failed {
            self.failed_file = None;
        }
        self.mocha_summary = false;
        let title = rest.strip_prefix("skipped ").filter(|_| mark == "○").unwrap_or(rest);
        let title = untimed(title.split(" # ").next()?);
        self.tests.push(&format!("{}{title}", self.file), outcome);
        Some(outcome)
    }

    fn file(&mut self, mark: &str, rest: &str, indented: bool) -> Option<Outcome> {
        // Vitest repeats each failure as "FAIL  file > title", and a file that did not load as "file [ file ]".
        if indented && mark == "FAIL" && (rest.contains(" > ") || rest.ends_with(" ]")) {
            let name = rest.split(" [ ").next()?;
            if !self.tests.0.iter().rev().take(10_000).any(|(known, _)| known == name) {
                self.tests.push(name, Outcome::Failed);
            }
            return Some(Outcome::Failed);
        }
        self.close_file();
        let path = bounded(rest.split(" (").next()?);
        self.file = format!("{path}{WITHIN}");
        self.failed_file = (mark == "FAIL").then(|| path.to_owned());
        None
    }

    fn close_file(&mut self) {
        self.file.clear();
        if let Some(path) = self.failed_file.take() {
            self.tests.push(&path, Outcome::Failed);
        }
    }

    fn other(&mut self, first: &str, rest: &str, results: &mut Results) -> Option<Outcome> {
        let second = rest.split(' ').next()?;
        match (first, second, first.parse::<usize>()) {
            ("Summary", "of", _) => {
                // Jest goes on to repeat the failing files, without their tests.
                self.close_file();
                self.tests.commit("", results);
                self.repeating = true;
            }
            ("Tests:" | "Tests", ..)
                if rest.ends_with("total") || rest.ends_with(')') || rest == "no tests" =>
            {
                self.close_file();
                if std::mem::take(&mut self.repeating) {
                    self.tests.0.clear();
                }
                self.summary(count_of(rest, &["passed", "failed"]), results);
            }
            ("No", ..) if rest.starts_with("tests found") || rest.starts_with("test files found") => {
                results.summary(0);
            }
            ("ℹ", "pass" | "fail", _) => {
                self.repeating = true;
                self.summary(rest.rsplit(' ').next()?.parse().ok()?, results);
            }
            (_, "passing", Ok(passed)) if rest.ends_with(')') => {
                self.mocha_summary = true;
                self.summary(passed, results);
            }
            (_, "failing", Ok(failed)) if self.mocha_summary => {
                self.tests.0.append(&mut self.numbered.0);
                self.summary(failed, results);
            }
            _ if !self.mocha_summary && first.strip_suffix(')')?.parse::<usize>().is_ok() => {
                self.numbered.push(rest, Outcome::Failed);
            }
            _ => {}
        }
        None
    }

    fn summary(&mut self, ran: usize, results: &mut Results) {
        self.tests.commit("", results);
        results.summary(ran);
    }
}

/// The title without " (12 ms)" or " 12ms".
fn untimed(title: &str) -> &str {
    let is_time = |text: &str| text.strip_suffix("ms").is_some_and(|time| time.trim().parse::<f64>().is_ok());
    let bracketed = title.strip_suffix(')').and_then(|title| title.rsplit_once(" ("));
    [bracketed, title.rsplit_once(' ')]
        .into_iter()
        .flatten()
        .find(|(_, time)| is_time(time))
        .map_or(title, |cut| cut.0)
}
