//! The output of `go test`, which names a package only after its tests.

use super::{Outcome, Pending, Results, WITHIN};

#[derive(Default)]
pub struct GoTest {
    tests: Pending,
    verbose: bool,
}

impl GoTest {
    pub fn line(&mut self, line: &str, results: &mut Results) -> Option<Outcome> {
        if line.starts_with("=== RUN ") {
            self.verbose = true;
            return Some(Outcome::Passed);
        }
        if let Some((status, rest)) =
            line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": "))
        {
            let outcome = match status {
                "PASS" => Outcome::Passed,
                "FAIL" => Outcome::Failed,
                "SKIP" => Outcome::Skipped,
                _ => return None,
            };
            self.tests.push(rest.split(' ').next()?, outcome);
            return Some(outcome);
        }
        let (status, rest) = line.split_once('\t')?;
        let outcome = match status {
            "ok  " if !rest.ends_with("[no tests to run]") => Outcome::Passed,
            "ok  " | "?   " => Outcome::Skipped,
            "FAIL" => Outcome::Failed,
            _ => return None,
        };
        let package = rest.split(['\t', ' ']).next()?;
        // The package stands for its tests where none of them accounts for its outcome.
        let unexplained = match outcome {
            Outcome::Failed => self.tests.0.iter().all(|(_, test)| *test != Outcome::Failed),
            Outcome::Passed => self.tests.0.is_empty(),
            Outcome::Skipped => false,
        };
        if unexplained {
            results.record(package, outcome);
        }
        results.hides_passes |= !self.verbose && !self.tests.0.is_empty();
        self.tests.commit(&format!("{package}{WITHIN}"), results);
        results.summary(0);
        Some(outcome)
    }
}
