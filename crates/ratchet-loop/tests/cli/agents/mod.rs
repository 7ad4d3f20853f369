//! Agents as `ratchet work` runs them: confined, watched, and read rightly.

mod confinement;
mod lifetime;
mod limits;
mod real;

use ratchet_testkit::TestEnv;

/// A project with one task, which is done once `hello.txt` exists.
fn project(settings: &str) -> TestEnv {
    let env = crate::env();
    env.write("TODO.md", "- [ ] Write hello.txt\n  - id: hello\n  - check: `test -f hello.txt`\n");
    env.write("ratchet.toml", format!("check = \"true\"\n{settings}"));
    env.commit_all("Start");
    env
}

/// A `[sandbox]` table for each kind that this machine has.
fn sandboxes() -> Vec<String> {
    use ratchet_core::config::sandbox::SandboxKind;
    let env = crate::env();
    let project =
        ratchet_core::Project::open(ratchet_core::host::Host::new(&env.root, env.vars.clone())).unwrap();
    let works = |kind: &&SandboxKind| {
        let forced = project.clone().with_settings(|settings| settings.sandbox.kind = Some(**kind));
        ratchet_core::process::Sandbox::probe(&forced).is_ok()
    };
    let tables: Vec<_> =
        SandboxKind::ALL.iter().filter(works).map(|kind| format!("[sandbox]\nkind = \"{kind}\"\n")).collect();
    assert!(!tables.is_empty(), "no sandbox works on this machine");
    tables
}

#[track_caller]
fn assert_landed(env: &TestEnv) {
    assert!(env.read("TODO.md").starts_with("- [x]"));
    assert!(env.git(&["log", "-1", "--name-only"]).ends_with("hello.txt"));
}
