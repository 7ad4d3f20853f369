//! `ratchet work` in the repositories that people really have.

mod hooks;
mod kills;
mod real;
mod repositories;

use crate::work::{Fixture, HONEST, task};

fn fixture(script: &str) -> Fixture {
    Fixture::new(&task("one"), script)
}

/// Works the backlog, after which the task must have landed once and the checkout be clean.
#[track_caller]
fn lands(project: &Fixture) {
    project.work(&[]).expect(0);
    assert_eq!(project.git(&["log", "--format=%B"]).matches("Ratchet-Task: one").count(), 1);
    assert!(project.read("TODO.md").starts_with("- [x]"));
    assert_eq!([project.read("one.txt").trim(), &project.git(&["status", "--porcelain"])], ["one", ""]);
}
