//! The Test Anything Protocol, as node:test, bats and others print it.

use super::{Outcome, Pending, Results};

#[derive(Default)]
pub struct Tap {
    tests: Pending,
    /// Without a plan such as "1..3", a line that starts with "ok" is only a word.
    planned: bool,
}

impl Tap {
    pub fn line(&mut self, line: &str) -> Option<Outcome> {
        if let Some(plan) = line.strip_prefix("1..") {
            self.planned |= plan.split(' ').next()?.parse::<usize>().is_ok();
            return None;
        }
        let line = line.trim_start();
        // Node reports a group like a test, and it passes even when all its tests are skipped.
        if line == "type: 'suite'" {
            self.tests.0.pop_if(|(_, outcome)| *outcome != Outcome::Failed);
            return None;
        }
        let (outcome, rest) = match line.strip_prefix("not ok ") {
            Some(rest) => (Outcome::Failed, rest),
            None => (Outcome::Passed, line.strip_prefix("ok ")?),
        };
        let (title, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
        let idle = directive.get(..4).is_some_and(|word| ["skip", "todo"].contains(&&*word.to_lowercase()));
        let outcome = if idle { Outcome::Skipped } else { outcome };
        let unnumbered =
            title.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches([' ', '-']);
        self.tests.push(if unnumbered.is_empty() { title } else { unnumbered }, outcome);
        Some(outcome)
    }

    pub fn finish(&mut self, results: &mut Results) {
        if self.planned {
            self.tests.commit("", results);
            results.summary(0);
        }
    }
}
