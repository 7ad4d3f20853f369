//! The gate: what gets a tick, and what does not.

mod cheats;
mod flakes;
mod preflight;
mod proofs;
mod real;
mod real_setups;

use std::ops::Deref;

use ratchet_testkit::Ran;
use ratchet_testkit::model_server::{ModelServer, Step};

use crate::work::Fixture;

const CALC: &str = "def add(a, b):\n    return a + b\n\ndef double(a):\n    return a\n";
const MEND: &str =
    "printf 'def add(a, b):\\n    return a + b\\n\\ndef double(a):\\n    return a * 2\\n' > calc.py";
const TARGET: &str = "python3 -m unittest tests.test_double";
const YES: &str = "APPROVED: yes\nREASON: It does the task.";

fn unittest(name: &str, body: &str) -> String {
    format!(
        "import unittest\nimport calc\n\nclass T(unittest.TestCase):\n    def test_{name}(self):\n        {body}\n"
    )
}

fn task(check: &str) -> String {
    let check = if check.is_empty() { String::new() } else { format!("  - check: `{check}`\n") };
    format!("- [ ] Mend double\n  - id: t\n{check}")
}

/// A Python project with one green test and one red one, and one task.
struct Calc {
    fixture: Fixture,
    reviewer: Option<ModelServer>,
}

impl Deref for Calc {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl Calc {
    fn new(own_check: &str, script: &str) -> Self {
        Self::with(own_check, script, "", None)
    }

    fn with(own_check: &str, script: &str, settings: &str, review: Option<&'static str>) -> Self {
        let reviewer = review.map(|reply| ModelServer::answering(move |_| Step::text(reply)));
        let models =
            reviewer.as_ref().map(|server| format!("reviewers = ['second']\n{}", server.settings("second")));
        let work = format!("max_attempts = 1\n{}", models.unwrap_or_default());
        let fixture = Fixture::with_settings(&task(own_check), script, settings, &work);
        fixture.write(".gitignore", "__pycache__\n.env\nnode_modules\n");
        fixture.write("calc.py", CALC);
        fixture.write("tests/__init__.py", "");
        fixture.write("tests/test_add.py", unittest("add", "self.assertEqual(calc.add(1, 2), 3)"));
        fixture.write("tests/test_double.py", unittest("double", "self.assertEqual(calc.double(2), 4)"));
        Self { fixture, reviewer }
    }

    /// Commits what the test has added, and works the backlog.
    fn run(&self) -> Ran {
        self.commit_all("Add the project");
        self.work(&[])
    }

    #[track_caller]
    fn lands_as(&self, proof: &str) {
        let ran = self.run();
        assert_eq!(proofs(self), proof, "{ran}\n{}", journal(self));
        assert!(self.read("TODO.md").starts_with("- [x]"));
    }

    #[track_caller]
    fn stays_open(&self, status: &str, reason: &str) {
        let ran = self.run();
        let journal = journal(self);
        assert!(self.read("TODO.md").starts_with("- [ ]") && self.landed().is_empty(), "{ran}\n{journal}");
        assert!(journal.contains(reason), "expected {reason:?} in\n{journal}\n{ran}");
        assert_eq!(self.status_of("t"), status, "{journal}");
    }

    fn review_prompts(&self) -> Vec<String> {
        self.reviewer.as_ref().unwrap().requests().iter().map(|request| request.text()).collect()
    }
}

fn proofs(project: &Fixture) -> String {
    let trailers = project.git(&["log", "--reverse", "--format=%(trailers:key=Ratchet-Proof,valueonly)"]);
    trailers.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn journal(project: &Fixture) -> String {
    project.ratchet(&["log"]).expect(0).stdout
}
