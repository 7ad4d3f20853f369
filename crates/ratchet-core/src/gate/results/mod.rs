//! Per-test results, read from a check's output line by line.
//!
//! Every format is tried on every line, because a script may call any runner, or several.

mod go;
pub mod junit;
mod python;
mod rust;
mod tap;
#[cfg(test)]
mod tests;
mod ticks;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::redact::redact;

/// Passes beyond this many are counted but not named.
const MOST_NAMES: usize = 100_000;
const LONGEST_NAME: usize = 300;

/// In rising order of weight: a test that is reported twice keeps the heavier outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    Skipped,
    Passed,
    Failed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub named: BTreeMap<String, Outcome>,
    /// How many tests passed or failed.
    pub ran: usize,
    /// A runner printed its closing summary.
    pub finished: bool,
    /// Some tests passed without being named.
    pub hides_passes: bool,
}

impl Results {
    pub fn with(&self, wanted: Outcome) -> impl Iterator<Item = &String> {
        self.named.iter().filter(move |(_, outcome)| **outcome == wanted).map(|(name, _)| name)
    }

    pub fn of(&self, name: &str) -> Option<Outcome> {
        self.named.get(name).copied()
    }

    pub fn failing(&self) -> Vec<String> {
        self.with(Outcome::Failed).cloned().collect()
    }

    /// A runner ran to its end, and ran no test.
    pub fn found_none(&self) -> bool {
        self.finished && self.ran == 0
    }

    fn record(&mut self, name: &str, outcome: Outcome) {
        let room = if outcome == Outcome::Failed { 2 * MOST_NAMES } else { MOST_NAMES };
        let name = redact(bounded(name.trim()));
        if let Some(known) = self.named.get_mut(&*name) {
            *known = outcome.max(*known);
        } else if self.named.len() < room {
            self.named.insert(name.into_owned(), outcome);
        } else {
            self.hides_passes = true;
        }
    }

    /// Notes a runner's closing line.
    fn summary(&mut self, ran: usize) {
        self.ran = self.ran.saturating_add(ran);
        self.finished = true;
    }

    fn settle(mut self) -> Self {
        let named = self.named.values().filter(|outcome| **outcome != Outcome::Skipped).count();
        self.hides_passes |= self.ran > named;
        self.ran = self.ran.max(named);
        self
    }
}

fn bounded(name: &str) -> &str {
    &name[..name.floor_char_boundary(LONGEST_NAME)]
}

/// The name without the parameters or the number that tell a test's cases apart.
pub fn stem(name: &str) -> &str {
    let name = name.split_once(REPEAT).map_or(name, |(first, _)| first);
    name.split_once('[').filter(|_| name.ends_with(']')).map_or(name, |(first, _)| first)
}

/// Joins a title to its number, from the second test with that title on.
pub const REPEAT: &str = " №";
/// Joins a file, package or binary to the name that its runner gives a test.
pub const WITHIN: &str = " › ";

/// Lines that look like results, held back until a later line shows that they are.
#[derive(Default)]
struct Pending(Vec<(String, Outcome)>);

impl Pending {
    fn push(&mut self, name: &str, outcome: Outcome) {
        if self.0.len() < MOST_NAMES || (outcome == Outcome::Failed && self.0.len() < 2 * MOST_NAMES) {
            self.0.push((bounded(name.trim()).to_owned(), outcome));
        }
    }

    /// Records them, numbering titles that repeat.
    fn commit(&mut self, prefix: &str, results: &mut Results) {
        let mut seen = HashMap::new();
        for (name, outcome) in self.0.drain(..) {
            match *seen.entry(name.clone()).and_modify(|times| *times += 1).or_insert(1) {
                1 => results.record(&format!("{prefix}{name}"), outcome),
                times => results.record(&format!("{prefix}{name}{REPEAT}{times}"), outcome),
            }
        }
    }
}

/// The sum of the numbers that stand before one of `words`, as in "3 passed, 1 failed".
fn count_of(summary: &str, words: &[&str]) -> usize {
    let parts: Vec<_> = summary.split([' ', ',', ';']).filter(|part| !part.is_empty()).collect();
    let counted = parts.windows(2).filter(|pair| words.contains(&pair[1]));
    counted.filter_map(|pair| pair[0].parse().ok()).fold(0, usize::saturating_add)
}

#[derive(Default)]
pub struct Reader {
    results: Results,
    libtest: rust::Libtest,
    unittest: python::Unittest,
    go: go::GoTest,
    tap: tap::Tap,
    ticks: ticks::Ticks,
}

impl Reader {
    /// Takes one line with no colours, and says what it tells of a test.
    pub fn line(&mut self, line: &str) -> Option<Outcome> {
        let (line, results) = (line.trim_end(), &mut self.results);
        self.libtest
            .line(line, results)
            .or_else(|| rust::nextest(line, results))
            .or_else(|| python::pytest(line, results))
            .or_else(|| self.unittest.line(line, results))
            .or_else(|| self.go.line(line, results))
            .or_else(|| self.tap.line(line))
            .or_else(|| self.ticks.line(line, results))
    }

    pub fn finish(mut self) -> Results {
        self.tap.finish(&mut self.results);
        self.results.settle()
    }
}
