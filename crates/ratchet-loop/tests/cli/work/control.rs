//! A person's say.

use super::{Fixture, HONEST, counts, task, tasks};

const UNPROVABLE: &str = "- [ ] Write the notes\n  - id: notes\n";

#[test]
fn with_no_reviewer_a_change_waits_until_it_is_approved() {
    let project = Fixture::new(&format!("{UNPROVABLE}{}", task("a")), HONEST);
    assert_eq!(counts(&project.work(&[]).expect(1)), [1, 0, 1, 2]);
    assert_eq!(project.status_of("notes"), "waiting");
    project.ratchet(&["show", "notes"]).expect(0).says("+++ b/notes.txt").says("# Task");

    project.ratchet(&["approve", "notes"]).expect(0).says("landed");
    assert_eq!(project.git(&["log", "-1", "--format=%(trailers:key=Ratchet-Proof,valueonly)"]), "approved");
    assert_eq!((project.status_of("notes"), project.agent.calls()), ("done".to_owned(), 2));
    project.ratchet(&["approve", "notes"]).expect(2).says("done");
}

#[test]
fn approval_does_not_get_past_the_projects_check() {
    let project = Fixture::new(&task("a"), "touch broken");
    project.work(&["--max-attempts", "1"]).expect(1);
    project.ratchet(&["approve", "a"]).expect(1);
    assert!(project.landed().is_empty());
}

#[test]
fn a_note_reaches_the_agent_with_fresh_attempts() {
    let project = Fixture::new(&task("a"), &format!(r#"grep -q 'Use SQLite' "$PROMPT" && {HONEST}"#));
    project.work(&[]).expect(1);
    assert_eq!(counts(&project.work(&[]).expect(1)), [0, 1, 0, 0]);
    project.ratchet(&["retry", "a", "--note", "Use SQLite"]).expect(0);
    assert_eq!(counts(&project.work(&[]).expect(0)), [1, 0, 0, 1]);
}

#[test]
fn rewording_a_parked_task_opens_it() {
    let project = Fixture::new(&task("a"), "true");
    project.work(&["--max-attempts", "1"]).expect(1);
    project.write("TODO.md", task("a").replace("Make", "Create"));
    assert_eq!(project.status_of("a"), "open");
}

#[test]
fn undo_reverts_from_under_later_commits_and_unticks() {
    let project = Fixture::new(
        "- [ ] A\n  - id: a\n  - check: `test -f a.txt`\n- [ ] B\n  - id: b\n  - check: `test -f b.txt`\n",
        HONEST,
    );
    project.work(&[]).expect(0);
    project.ratchet(&["undo", "a"]).expect(0);
    assert!(!project.root.join("a.txt").exists() && project.root.join("b.txt").exists());
    assert!(project.read("TODO.md").starts_with("- [ ] A"));
    assert_eq!([project.status_of("a"), project.status_of("b")], ["parked", "done"]);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    project.ratchet(&["undo", "a"]).expect(2);
}

#[test]
fn stop_ends_the_agent_and_a_restart_goes_on_from_its_work() {
    let script = format!(
        r#"if [ "$CALL" = 1 ]; then echo half > half; touch "$NOTES/started"; sleep 600; fi; {HONEST}"#
    );
    let project = Fixture::new(&task("a"), &script);
    let run = project.start(&[]);
    project.await_signal("started");
    assert_eq!(project.status_of("a"), "running");
    project.ratchet(&["work"]).expect(2).says("already running");
    project.ratchet(&["stop"]).expect(0);
    assert_eq!(run.finish().expect(130).json()["stop_reason"], "interrupted");

    project.work(&["--max-attempts", "1"]).expect(0);
    assert_eq!(project.read("half"), "half\n");
}

#[test]
fn skipping_a_running_task_ends_its_agent() {
    let script =
        format!(r#"if [ "$RATCHET_TASK_ID" = t1 ]; then touch "$NOTES/started"; sleep 600; fi; {HONEST}"#);
    let project = Fixture::new(&tasks(2), &script);
    let run = project.start(&[]);
    project.await_signal("started");
    project.ratchet(&["skip", "t1"]).expect(0);
    run.finish().expect(0);
    assert_eq!(project.landed(), ["t2"]);
}

#[test]
fn the_journal_tells_one_tasks_story() {
    let project = Fixture::new(&tasks(2), HONEST);
    project.work(&[]).expect(0);
    let entries = project.ratchet(&["log", "t2", "--json"]).expect(0).json();
    let kinds: Vec<_> =
        entries.as_array().unwrap().iter().map(|entry| entry["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["attempt_started", "task_landed"]);
    project.ratchet(&["show", "t3"]).expect(2).says("no task has the id `t3`");
}
