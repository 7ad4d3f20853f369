//! Several workers and the merge queue.

use super::{Fixture, HONEST, counts, task, tasks};

/// Holds each agent until `number` have started, so that all begin from one commit.
fn together(number: usize) -> String {
    format!(r#"until [ "$(ls "$NOTES" | grep -c '\.prompt$')" -ge {number} ]; do sleep 0.02; done"#)
}

#[test]
fn a_free_worker_does_not_wait_for_a_slow_one() {
    let script = format!(r#"[ "$RATCHET_TASK_ID" = t1 ] && {}; {HONEST}"#, together(5));
    let project = Fixture::new(&tasks(5), &script);
    assert_eq!(counts(&project.work(&["-j", "2"]).expect(0)), [5, 0, 0, 5]);
    assert_eq!(project.read("TODO.md"), tasks(5).replace("[ ]", "[x]"));
}

#[test]
fn conflicts_go_back_with_the_facts_and_lose_no_work() {
    let project =
        Fixture::new(&tasks(4), &format!(r#"{}; {HONEST}; echo "$RATCHET_TASK_ID" >> shared"#, together(4)));
    project.write("shared", "start\n");
    project.commit_all("Add the file that all tasks change");
    project.work(&["-j", "4", "--max-attempts", "1"]).expect(0);
    let shared = project.read("shared");
    assert_eq!(shared.lines().skip(1).collect::<Vec<_>>(), project.landed());
    let prompts = project.agent.prompts(&project.landed()[3]);
    assert!(prompts[1].contains("conflicts") && prompts[1].contains("shared"), "{}", prompts[1]);
}

#[test]
fn changes_that_break_only_together_never_both_land() {
    let check = "check = 'test ! -e a.txt || test ! -e b.txt || { echo not both; exit 1; }'";
    let project =
        Fixture::with_settings(&(task("a") + &task("b")), &format!("{}; {HONEST}", together(2)), check, "");
    assert_eq!(counts(&project.work(&["-j", "2", "--max-attempts", "1"]).expect(1))[..2], [1, 1]);
    let loser = if project.landed() == ["a"] { "b" } else { "a" };
    let second_prompt = &project.agent.prompts(loser)[1];
    assert!(
        second_prompt.contains("together with") && second_prompt.contains("not both\n"),
        "{second_prompt}"
    );
}

#[test]
fn the_full_check_runs_per_batch_and_finds_the_bad_change() {
    let checks = "quick_check = 'true'\ncheck = 'echo run >> $NOTES/full; sleep 1; test ! -e t3.txt'";
    let project = Fixture::with_settings(&tasks(6), &format!("{}; {HONEST}", together(6)), checks, "");
    assert_eq!(counts(&project.work(&["-j", "6", "--max-attempts", "1"]).expect(1))[..2], [5, 1]);
    assert_eq!(project.status_of("t3"), "parked");
    assert!(!project.root.join("t3.txt").exists());
}

#[test]
fn a_bad_change_whose_file_the_check_names_is_found_without_halving() {
    let check = "echo run >> $NOTES/full; test -e t1.txt || sleep 2; ! ls t3.txt";
    let checks = format!("quick_check = 'true'\ncheck = '{check}'");
    let project = Fixture::with_settings(&tasks(8), &format!("{}; {HONEST}", together(8)), &checks, "");
    assert_eq!(counts(&project.work(&["-j", "8", "--max-attempts", "1"]).expect(1))[..2], [7, 1]);
    assert_eq!(project.status_of("t3"), "parked");
    // The baseline, the batch, the batch without it, four repeats, and the base. A straggler adds one.
    assert!(project.read(project.agent.notes.join("full")).lines().count() <= 9);
}

#[test]
fn a_commit_by_the_user_meanwhile_is_built_upon() {
    let script =
        format!(r#"touch "$NOTES/started"; until [ -e "$NOTES/go" ]; do sleep 0.02; done; {HONEST}"#);
    let project = Fixture::new(&task("a"), &script);
    let run = project.start(&[]);
    project.await_signal("started");
    project.write("mine.txt", "mine\n");
    project.commit_all("Mine");
    project.signal("go");
    run.finish().expect(0);
    assert_eq!(project.git(&["log", "--format=%s"]), "Make a.txt\nMine\nStart");
}
