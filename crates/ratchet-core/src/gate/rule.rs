//! The ratchet rule: no test that passed before may fail, and none may stop running unnoticed.

use std::collections::BTreeMap;

use super::results::{Outcome, Results, stem};
use super::run::Run;

/// What is wrong with a run, given the run before the change.
#[derive(Debug, PartialEq)]
pub enum Fault {
    /// These tests fail, and did not before.
    Tests(Vec<String>),
    /// It fails, and no test accounts for that.
    Status,
    /// It claims success, but the tests that it reported before are not there.
    NoResults,
    NoTests,
}

/// `written` says whether the change itself brings a test of that name.
pub fn fault(before: &Run, after: &Run, written: impl Fn(&str) -> bool) -> Option<Fault> {
    let (old, new) = (&before.results, &after.results);
    if after.has_red_tests() {
        // Mending a file that did not load reveals tests that never passed.
        let is_mended = |name: &String| new.of(name) != Some(Outcome::Failed);
        let mends =
            !before.is_clean() && (!before.has_red_tests() || old.with(Outcome::Failed).any(is_mended));
        let may_reveal = mends && !old.hides_passes && lost_passes(old, new).is_empty();
        let is_new = |name: &&String| match old.of(name) {
            Some(Outcome::Failed) => false,
            Some(_) => true,
            None => !may_reveal || written(name),
        };
        let broken: Vec<_> = new.with(Outcome::Failed).filter(is_new).cloned().collect();
        return (!broken.is_empty()).then_some(Fault::Tests(broken));
    }
    if new.found_none() {
        Some(Fault::NoTests)
    } else if !after.is_clean() {
        Some(Fault::Status)
    } else {
        (old.finished && old.ran > 0 && !new.finished).then_some(Fault::NoResults)
    }
}

/// The tests that ran before and no longer do. Where they have no names, one entry says how many.
pub fn lost(old: &Results, new: &Results) -> Vec<String> {
    let mut lost = lost_passes(old, new);
    lost.extend(old.with(Outcome::Failed).filter(|name| new.of(name) == Some(Outcome::Skipped)).cloned());
    if lost.is_empty() && new.ran < old.ran {
        lost.extend(old.with(Outcome::Failed).filter(|name| new.of(name).is_none()).cloned());
        if lost.is_empty() {
            lost.push(format!("{} of {} tests", old.ran - new.ran, old.ran));
        }
    }
    lost
}

/// Cases of one test are compared by number, since their parameters may hold a time or an address.
fn lost_passes(old: &Results, new: &Results) -> Vec<String> {
    let mut balance = BTreeMap::<&str, isize>::new();
    for (results, weight) in [(old, -1), (new, 1)] {
        for (name, _) in results.named.iter().filter(|(_, outcome)| **outcome != Outcome::Skipped) {
            *balance.entry(stem(name)).or_default() += weight;
        }
    }
    let is_lost = |name: &&String| match new.of(name) {
        Some(outcome) => outcome == Outcome::Skipped,
        None => !new.hides_passes && balance[stem(name)] < 0,
    };
    old.with(Outcome::Passed).filter(is_lost).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::super::run::{Exit, Listener};
    use super::*;

    /// A pytest run from a list such as "+a -b": passed, failed.
    fn run(tests: &str) -> Run {
        let mut listener = Listener::new("/slot".as_ref());
        for test in tests.split(' ') {
            listener.line(&format!(
                "{} t.py::{}",
                if test.starts_with('+') { "PASSED" } else { "FAILED" },
                &test[1..]
            ));
        }
        listener.line(&format!("{} passed in 0.1s", tests.split(' ').count()));
        listener.finish(Exit::Status(tests.contains('-').into()))
    }

    fn bare(status: i32) -> Run {
        Run::new(Exit::Status(status), Results::default(), String::new())
    }

    fn broke(name: &str) -> Option<Fault> {
        Some(Fault::Tests(vec![format!("t.py::{name}")]))
    }

    #[test]
    fn red_tests_may_stay_red_but_no_other_may_join_them() {
        assert_eq!(fault(&run("+a -b"), &run("+a -b"), |_| false), None);
        assert_eq!(fault(&run("+a -b"), &run("-a +b"), |_| false), broke("a"));
        assert_eq!(fault(&run("+a"), &run("+a -new"), |_| false), broke("new"));
    }

    #[test]
    fn a_revealed_failure_is_not_the_changes_but_one_that_it_wrote_is() {
        assert_eq!(fault(&run("+a -load"), &run("+a +b -c"), |_| false), None);
        assert_eq!(fault(&run("+a -load"), &run("+a +b -c"), |_| true), broke("c"));
        assert_eq!(fault(&run("+a -b"), &run("-load -b"), |_| false), broke("load"));
        assert_eq!(fault(&run("+a -b"), &run("+a -b -load"), |_| false), broke("load"));
    }

    #[test]
    fn without_results_the_status_decides_unless_results_were_expected() {
        assert_eq!(fault(&bare(1), &bare(0), |_| false), None);
        assert_eq!(fault(&bare(1), &bare(1), |_| false), Some(Fault::Status));
        assert_eq!(fault(&run("-a"), &bare(0), |_| false), Some(Fault::NoResults));
    }

    #[test]
    fn tests_that_stop_running_are_listed_but_renamed_cases_are_not() {
        let lost = |old, new| lost(&run(old).results, &run(new).results);
        assert_eq!(lost("+a +b", "+a +c"), ["t.py::b"]);
        assert_eq!(lost("+a -b", "+a"), ["t.py::b"]);
        assert!(lost("+a[0x1] +a[0x2]", "+a[0x3] +a[0x4]").is_empty());
    }
}
