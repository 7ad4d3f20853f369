//! Real processes under each sandbox that this machine has. Everything lies under the temporary folder.

mod confinement;
mod watching;

use std::path::PathBuf;

use ratchet_testkit::TestEnv;

use super::{Finished, Job, Profile, Sandbox};
use crate::Project;
use crate::config::sandbox::{SandboxKind, SandboxSettings};
use crate::host::{Cancel, Host};

struct Fixture {
    env: TestEnv,
    slot: PathBuf,
}

impl Fixture {
    fn new() -> Self {
        let env = TestEnv::new();
        env.write("kept.txt", "the user's");
        env.commit_all("Start");
        let slot = env.home().join(".cache/ratchet/slot");
        env.git(&["clone", "-q", "--shared", ".", slot.to_str().unwrap()]);
        Self { env, slot }
    }

    fn project(&self) -> Project {
        Project::open(Host::new(&self.env.root, self.env.vars.clone())).unwrap()
    }

    fn sandboxes_with(&self, change: impl Fn(&mut SandboxSettings)) -> Vec<Sandbox> {
        let project = self.project().with_settings(|settings| change(&mut settings.sandbox));
        let forced = |kind: &SandboxKind| project.clone().with_settings(|all| all.sandbox.kind = Some(*kind));
        let working: Vec<_> =
            SandboxKind::ALL.iter().flat_map(|kind| Sandbox::probe(&forced(kind))).collect();
        assert!(!working.is_empty(), "no sandbox works on this machine");
        working
    }

    fn sandboxes(&self) -> Vec<Sandbox> {
        self.sandboxes_with(|_| {})
    }

    fn sandboxes_and_none(&self) -> Vec<Sandbox> {
        self.sandboxes().into_iter().chain([Sandbox::unconfined(&self.project())]).collect()
    }

    fn job(&self, line: &str) -> Job {
        Job::shell(line, &self.slot)
    }
}

fn run(sandbox: &Sandbox, job: &Job, profile: Profile) -> Finished {
    sandbox.run(job, profile, &Cancel::default()).unwrap()
}

#[track_caller]
fn passes(sandbox: &Sandbox, job: &Job, profile: Profile) -> String {
    let finished = run(sandbox, job, profile);
    assert!(finished.success(), "{:?} {profile:?} {:?}: {finished:?}", sandbox.kind(), job.args);
    finished.output
}

#[track_caller]
fn fails(sandbox: &Sandbox, job: &Job, profile: Profile) -> String {
    let finished = run(sandbox, job, profile);
    assert!(!finished.success(), "{:?} {profile:?} {:?}: {finished:?}", sandbox.kind(), job.args);
    finished.output
}
