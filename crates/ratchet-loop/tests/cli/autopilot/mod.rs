//! The autopilot: its MCP tools, its gate, the Stop hook and `install`.

mod client;
mod completing;
mod hook;
mod install;
mod real;
mod tools;

use ratchet_testkit::TestEnv;

/// Each task is to make the file that is named after it.
const BACKLOG: &str = "- [ ] Make one\n  - id: one\n  - check: `test -f one`\n\
                       - [ ] Make two\n  - id: two\n  - check: `test -f two`\n  - after: one\n\
                       - [ ] Make three\n  - id: three\n  - check: `test -f three`\n  - after: two\n";

/// A project with three tasks, whose check fails once there is a file named `broken`.
fn project() -> TestEnv {
    let env = crate::env();
    env.write("TODO.md", BACKLOG);
    env.write("ratchet.toml", "check = \"test ! -e broken\"\n\n[work]\nreviewers = []\n");
    env.commit_all("Start");
    env
}
