//! Kills, a full disk, a clock that jumps and a user at work meanwhile. Nothing is lost or done twice.

mod kills;
mod meanwhile;
mod provider;
mod real;
mod scenarios;
mod stored;
mod twins;

use std::fs;

use ratchet_testkit::{TestEnv, wait_until};

use crate::work::{Fixture, HONEST, tasks};

const TASKS: usize = 4;
const USERS_NOTES: &str = "My notes\n\n";

/// A backlog with uncommitted edits, beside staged, modified and untracked files of the user's.
fn untidy_project() -> Fixture {
    let project = Fixture::new(&tasks(TASKS - 1), HONEST);
    project.write("tracked.txt", "committed\n");
    project.commit_all("Add a file");
    project.write("staged.txt", "staged\n");
    project.git(&["add", "staged.txt"]);
    project.write("tracked.txt", "modified\n");
    project.write("untracked.txt", "untracked\n");
    project.write("TODO.md", USERS_NOTES.to_owned() + &tasks(TASKS));
    project
}

#[track_caller]
fn assert_each_landed_once(project: &Fixture) {
    let mut landed = project.landed();
    landed.sort();
    assert_eq!(landed, ["t1", "t2", "t3", "t4"]);
    let ticked = |number| tasks(number).replace("[ ]", "[x]");
    assert_eq!(project.read("TODO.md"), USERS_NOTES.to_owned() + &ticked(TASKS));
    assert_eq!(project.git(&["show", "HEAD:TODO.md"]), ticked(TASKS - 1).trim_end());
    let status = project.git(&["status", "--porcelain"]);
    assert_eq!(status, " M TODO.md\nA  staged.txt\n M tracked.txt\n?? untracked.txt");
    assert_eq!(
        ["staged.txt", "tracked.txt", "untracked.txt"].map(|file| project.read(file)),
        ["staged\n", "modified\n", "untracked\n"]
    );

    let journal = project.ratchet(&["log", "-n", "10000", "--json"]).expect(0).json();
    let count = |kind| journal.as_array().unwrap().iter().filter(|entry| entry["type"] == kind).count();
    assert_eq!((count("task_landed"), count("attempt_failed")), (TASKS, 0));
    assert_eq!(
        count("attempt_started"),
        TASKS + count("attempt_undecided"),
        "every attempt is accounted for"
    );
    assert_nothing_is_left(project);
}

/// No process with the test's home, and no lock of git's.
#[track_caller]
fn assert_nothing_is_left(env: &TestEnv) {
    let home = format!("HOME={}\0", env.home().display());
    let has_our_home = |process: fs::DirEntry| {
        fs::read(process.path().join("environ"))
            .is_ok_and(|all| String::from_utf8_lossy(&all).contains(&home))
    };
    wait_until("no process is left", || {
        !fs::read_dir("/proc").into_iter().flatten().flatten().any(has_our_home)
    });
    let find = [".", "-name", "*ratchet", "-prune", "-o", "-name", "*.lock", "-print"];
    assert_eq!(String::from_utf8(env.command("find").args(find).output().unwrap().stdout).unwrap(), "");
}
