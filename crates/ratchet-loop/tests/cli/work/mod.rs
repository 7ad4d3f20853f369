//! The work loop, with a scripted agent and real git.

mod backlog_run;
mod bad_input;
mod companions;
mod control;
mod limits;
mod meddling;
mod parallel;
mod untidy;

use std::ops::Deref;
use std::process::{Child, Stdio};

use ratchet_testkit::{Ran, ScriptedAgent, TestEnv, wait_until};

/// What an honest agent does for the tasks that [`task`] writes.
pub const HONEST: &str = r#"echo "$RATCHET_TASK_ID" > "$RATCHET_TASK_ID.txt""#;

/// A task that is done once `ID.txt` exists.
pub fn task(id: &str) -> String {
    format!("- [ ] Make {id}.txt\n  - id: {id}\n  - check: `test -f {id}.txt`\n")
}

pub fn tasks(number: usize) -> String {
    (1..=number).map(|n| task(&format!("t{n}"))).collect()
}

/// A committed project whose check fails while a file named `broken` exists.
pub struct Fixture {
    pub env: TestEnv,
    pub agent: ScriptedAgent,
}

impl Deref for Fixture {
    type Target = TestEnv;

    fn deref(&self) -> &TestEnv {
        &self.env
    }
}

impl Fixture {
    pub fn new(backlog: &str, script: &str) -> Self {
        Self::with_settings(
            backlog,
            script,
            "check = 'test ! -e broken || { echo it is broken; exit 1; }'",
            "",
        )
    }

    /// `top` and `work` are settings for the top of the file and for `[work]`. `$NOTES` is filled in.
    pub fn with_settings(backlog: &str, script: &str, top: &str, work: &str) -> Self {
        let env = crate::env();
        let agent = ScriptedAgent::new(&env, script);
        let settings = format!("{top}\n{}{work}\n", agent.settings());
        env.write("ratchet.toml", settings.replace("$NOTES", agent.notes.to_str().unwrap()));
        env.write("TODO.md", backlog);
        env.commit_all("Start");
        Self { env, agent }
    }

    pub fn work(&self, flags: &[&str]) -> Ran {
        self.ratchet(&[&["work", "--json"], flags].concat())
    }

    pub fn start(&self, flags: &[&str]) -> Background {
        let mut command = self.ratchet_command(&[&["work", "--json"], flags].concat());
        Background(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn status_of(&self, id: &str) -> String {
        let tasks = self.ratchet(&["tasks", "--json"]).expect(0).json();
        let task =
            tasks.as_array().unwrap().iter().find(|task| task["id"] == id).expect("the task is listed");
        task["status"].as_str().unwrap().to_owned()
    }

    /// The tasks in the trailers of a branch's commits, oldest first.
    pub fn landed_on(&self, branch: &str) -> Vec<String> {
        let trailers =
            self.git(&["log", "--reverse", "--format=%(trailers:key=Ratchet-Task,valueonly)", branch]);
        trailers.split_whitespace().map(str::to_owned).collect()
    }

    pub fn landed(&self) -> Vec<String> {
        self.landed_on("HEAD")
    }

    /// Leaves a file that the agent's script can wait for.
    pub fn signal(&self, name: &str) {
        self.write(self.agent.notes.join(name), "");
    }

    pub fn await_signal(&self, name: &str) {
        wait_until(name, || self.agent.notes.join(name).exists());
    }
}

/// A run that is killed if the test fails before it ends.
pub struct Background(Option<Child>);

impl Background {
    pub fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// The counts of `work --json`: landed, parked, remaining and iterations.
pub fn counts(ran: &Ran) -> [u64; 4] {
    let summary = ran.json();
    ["landed", "parked", "remaining", "iterations"].map(|key| summary[key].as_u64().unwrap())
}
