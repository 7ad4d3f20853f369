mod dialects;
mod fields;
mod guarding;
mod markdown;
mod writing;

use std::path::Path;

use super::{Backlog, Mark};

#[track_caller]
fn parse(path: &str, text: &str) -> Backlog {
    Backlog::parse(Path::new(path), text.as_bytes()).unwrap()
}

#[track_caller]
fn error(path: &str, text: impl AsRef<[u8]>) -> String {
    let error = Backlog::parse(Path::new(path), text.as_ref()).unwrap_err();
    assert!(error.hint().is_some(), "{error}");
    error.to_string()
}

fn titles(backlog: &Backlog) -> Vec<&str> {
    backlog.tasks.iter().map(|task| &*task.title).collect()
}

fn marks(backlog: &Backlog) -> Vec<Mark> {
    backlog.tasks.iter().map(|task| task.mark).collect()
}

/// The ids that become ready together when each round finishes all that was ready, by priority.
fn rounds(backlog: &Backlog) -> String {
    let mut done: Vec<bool> = backlog.tasks.iter().map(|task| task.mark == Mark::Done).collect();
    let mut rounds = Vec::new();
    loop {
        let blockers = backlog.blockers(|at| done[at]);
        let is_ready = |&at: &usize| !done[at] && backlog.tasks[at].is_workable() && blockers[at].is_none();
        let mut ready: Vec<usize> = (0..done.len()).filter(is_ready).collect();
        if ready.is_empty() {
            return rounds.join(" | ");
        }
        ready.sort_by_key(|&at| backlog.tasks[at].priority);
        ready.iter().for_each(|&at| done[at] = true);
        rounds.push(ready.iter().map(|&at| backlog.tasks[at].id.as_str()).collect::<Vec<_>>().join(" "));
    }
}

/// The same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(4);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
