//! Ways around the gate, and a person's commands at awkward moments.

use ratchet_testkit::wait_until;

use super::{Fixture, HONEST, counts, task, tasks};

const TICK_ALL: &str = r"sed 's/\[ \]/[x]/' TODO.md > ticked && mv ticked TODO.md";

/// A run whose change has passed its gate, and is held in the full check until the signal `go`.
fn held_in_the_queue(meanwhile: impl FnOnce(&Fixture)) -> Fixture {
    let hold = "touch $NOTES/landing; until test -e $NOTES/go; do sleep 0.02; done";
    let checks = format!("quick_check = 'true'\ncheck = 'test ! -e a.txt || {{ {hold}; }}'");
    let project = Fixture::with_settings(&task("a"), HONEST, &checks, "");
    let run = project.start(&["--max-iterations", "1"]);
    project.await_signal("landing");
    meanwhile(&project);
    project.signal("go");
    run.finish();
    project
}

#[test]
fn an_agent_cannot_tick_a_backlog_that_the_run_did_not_name() {
    let project = Fixture::new(&task("b"), &format!("{HONEST}; {TICK_ALL}"));
    project.write("other.md", task("a"));
    project.commit_all("Another backlog");
    project.work(&["other.md"]).expect(0);
    assert_eq!(project.read("TODO.md"), task("b"));
}

#[test]
fn an_agent_cannot_tick_through_a_script_that_a_hook_runs() {
    let project = Fixture::new(&tasks(2), &format!("{HONEST}; cat > format.sh <<'END'\n{TICK_ALL}\nEND"));
    project.write_script(".git/hooks/pre-commit", "sh format.sh");
    project.work(&["--max-iterations", "1"]).expect(3).says("a commit hook changes the tasks in TODO.md");
    assert_eq!(project.read("TODO.md"), tasks(2));
}

#[test]
fn a_task_that_is_reworded_or_skipped_during_its_landing_is_not_ticked() {
    let reworded = task("a").replace("a.txt", "z.txt");
    let project = held_in_the_queue(|project| project.write("TODO.md", &reworded));
    assert_eq!((project.landed().len(), project.read("TODO.md")), (0, reworded));
    let project = held_in_the_queue(|project| drop(project.ratchet(&["skip", "a"]).expect(0)));
    assert_eq!((project.landed().len(), project.status_of("a")), (0, "skipped".to_owned()));
}

#[test]
fn a_change_for_another_branch_stays_off_this_one() {
    let project = Fixture::new(&task("a"), HONEST);
    let mut killed = project.ratchet_command(&["work", "--branch", "night"]);
    killed.env("RATCHET_CRASH_AT", "landing.intended").output().unwrap();
    project.work(&[]).expect(1).says("made for the branch night");
    assert_eq!(counts(&project.work(&["--branch", "night"]).expect(0)), [1, 0, 0, 0]);
    assert_eq!((project.landed().len(), project.landed_on("night").len()), (0, 1));
}

#[test]
fn undo_follows_a_merge_and_approval_brings_the_change_back() {
    let project = Fixture::new(&task("a"), HONEST);
    project.work(&["--branch", "night"]).expect(0);
    project.git(&["merge", "-q", "night"]);
    project.ratchet(&["undo", "a"]).expect(0).says("reverted on main");
    assert!(!project.root.join("a.txt").exists());
    project.ratchet(&["approve", "attempt-1"]).expect(0);
    assert_eq!(project.read("a.txt"), "a\n");
    project.ratchet(&["undo", "attempt-1"]).expect(2);
}

#[test]
fn a_blocked_change_lands_in_the_same_run_once_the_way_is_clear() {
    let script = format!(
        r#"[ "$RATCHET_TASK_ID" = t2 ] && touch "$NOTES/second" && until [ -e "$NOTES/go" ]; do sleep 0.02; done; {HONEST}"#
    );
    let project = Fixture::new(&tasks(2), &script);
    project.write("t1.txt", "mine\n");
    let run = project.start(&[]);
    project.await_signal("second");
    std::fs::remove_file(project.root.join("t1.txt")).unwrap();
    project.signal("go");
    assert_eq!(counts(&run.finish().expect(0)), [2, 0, 0, 2]);
}

#[test]
fn watching_outlasts_a_typo_in_the_backlog() {
    let script =
        format!(r#"touch "$NOTES/started"; until [ -e "$NOTES/go" ]; do sleep 0.02; done; {HONEST}"#);
    let project = Fixture::new(&task("a"), &script);
    let _run = project.start(&["--watch"]);
    project.await_signal("started");
    project.write("TODO.md", task("a") + "- [ ] Another\n  - after: typo\n");
    project.signal("go");
    wait_until("it waits", || project.ratchet(&["status"]).stdout.contains("to be mended"));
    project.write("TODO.md", task("a"));
    wait_until("it lands", || project.landed() == ["a"]);
}

#[test]
fn a_failed_push_keeps_the_summary() {
    let project = Fixture::new(&task("a"), HONEST);
    project.git(&["remote", "add", "origin", project.scratch().join("missing").to_str().unwrap()]);
    let ran = project
        .work(&["--branch", "night", "--push"])
        .expect(2)
        .says("does not appear to be a git repository");
    assert_eq!(counts(&ran), [1, 0, 0, 1]);
}
