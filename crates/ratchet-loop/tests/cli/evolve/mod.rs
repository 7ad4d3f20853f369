//! The evolve loop through the binary, with real git, the real sandbox and a scripted model.

mod gates;
mod logs;
mod probation;
mod real;
mod service;
mod system_logs;

use std::ops::Deref;

use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{ModelServer, Step};
use serde_json::Value;

const APP: &str = "import sys


def average(values):
    total = sum(values)
    count = len(values)
    return totl / count


print(average([int(word) for word in sys.argv[1:]] or [1, 2]))
";
const REPLAY: &str = "replay = 'python3 app.py'";
const YES: &str = "APPROVED: yes\nREASON: it uses the right name";

fn fix(description: &str, find: &str, replace: &str) -> Step {
    Step::text(format!("FILE: app.py\nDESCRIPTION: {description}\nFIND:\n{find}\nREPLACE:\n{replace}\nEND"))
}

fn good_fix() -> Step {
    fix("Use the variable that was assigned", "    return totl / count", "    return total / count")
}

/// A repository whose program has crashed once into app.log.
struct Crashed {
    env: TestEnv,
    model: ModelServer,
    reviewer: ModelServer,
}

impl Deref for Crashed {
    type Target = TestEnv;

    fn deref(&self) -> &TestEnv {
        &self.env
    }
}

impl Crashed {
    fn new(settings: &str, fixes: impl IntoIterator<Item = Step>) -> Self {
        Self::reviewed(settings, fixes, [Step::text(YES)])
    }

    fn reviewed(
        settings: &str,
        fixes: impl IntoIterator<Item = Step>,
        reviews: impl IntoIterator<Item = Step>,
    ) -> Self {
        let crashed = Self::with(&[("app.py", APP)], settings, fixes, reviews);
        crashed.run("python3 app.py");
        crashed
    }

    fn with(
        files: &[(&str, &str)],
        settings: &str,
        fixes: impl IntoIterator<Item = Step>,
        reviews: impl IntoIterator<Item = Step>,
    ) -> Self {
        let (env, model, reviewer) = (crate::env(), ModelServer::script(fixes), ModelServer::script(reviews));
        files.iter().for_each(|(path, text)| env.write(path, text));
        env.write(".gitignore", "*.log\ntarget\n");
        let reviewers = if settings.contains("reviewers") { "" } else { "reviewers = ['second']" };
        let models = format!("{}\n{}", model.settings("main"), reviewer.settings("second"));
        env.write(
            "ratchet.toml",
            format!("[evolve]\nlogs = ['app.log']\nmodel = 'main'\n{reviewers}\n{settings}\n{models}"),
        );
        env.commit_all("Start");
        Self { env, model, reviewer }
    }

    /// Runs a command as the service would run, with its output going to the log.
    fn run(&self, command: &str) {
        self.command("sh").args(["-c", &format!("{command} >>app.log 2>&1")]).status().unwrap();
    }

    fn log(&self, text: &str) {
        self.write("app.log", self.read("app.log") + text);
    }

    #[track_caller]
    fn cycle(&self) -> Vec<Value> {
        cycle(self)
    }

    fn scores(&self, value: &str, count: usize) {
        (0..count).for_each(|_| drop(self.ratchet(&["score", value]).expect(0)));
    }
}

fn history(env: &TestEnv) -> Vec<Value> {
    env.ratchet(&["evolve", "history", "--json"]).expect(0).json().as_array().unwrap().clone()
}

/// Runs one cycle, and returns the history.
#[track_caller]
fn cycle(env: &TestEnv) -> Vec<Value> {
    env.ratchet(&["evolve", "--cycles", "1"]).expect(0);
    history(env)
}

/// Asserts each fix's result, and a part of its reason.
#[track_caller]
fn assert_fixes(history: &[Value], expected: &[(&str, &str)]) {
    let found: Vec<_> = history
        .iter()
        .map(|fix| (fix["result"].as_str().unwrap(), fix["reason"].as_str().unwrap()))
        .collect();
    let fits =
        found.iter().zip(expected).all(|(found, wanted)| found.0 == wanted.0 && found.1.contains(wanted.1));
    assert!(fits && found.len() == expected.len(), "{found:#?}\nexpected {expected:#?}");
}

/// The project as the other front ends see it.
fn project(env: &TestEnv) -> ratchet_core::Project {
    ratchet_core::Project::open(ratchet_core::host::Host::new(&env.root, env.vars.clone())).unwrap()
}
