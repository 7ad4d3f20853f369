//! A backlog in, verified commits out.

use super::{Fixture, HONEST, counts, task, tasks};

#[test]
fn nine_land_and_the_impossible_one_is_parked() {
    let project =
        Fixture::new(&tasks(10), &format!(r#"[ "$RATCHET_TASK_ID" = t4 ] && touch broken; {HONEST}"#));
    project.write("staged.txt", "staged\n");
    project.git(&["add", "staged.txt"]);
    project.write("staged.txt", "staged, then edited\n");
    project.write("untracked.txt", "mine\n");
    let before = project.git(&["status", "--porcelain"]);

    let ran = project.work(&[]).expect(1);

    assert_eq!(counts(&ran), [9, 1, 0, 12]);
    assert_eq!(project.landed(), ["t1", "t2", "t3", "t5", "t6", "t7", "t8", "t9", "t10"]);
    assert_eq!(
        project.read("TODO.md"),
        tasks(10).replace("[ ]", "[x]").replace("[x] Make t4", "[ ] Make t4")
    );
    assert_eq!(project.status_of("t4"), "parked");
    assert_eq!(project.git(&["status", "--porcelain"]), before);
    assert_eq!(project.git(&["show", ":staged.txt"]), "staged");
    assert_eq!(project.read("staged.txt"), "staged, then edited\n");
    assert!(
        project.git(&["log", "-1", "--format=%B"]).ends_with("Ratchet-Task: t10\nRatchet-Proof: checked")
    );
}

#[test]
fn a_retry_gets_the_checks_output_and_a_clean_slot() {
    let project = Fixture::new(&task("a"), &format!(r#"[ "$CALL" = 1 ] && echo oops > broken; {HONEST}"#));
    assert_eq!(counts(&project.work(&[]).expect(0)), [1, 0, 0, 2]);
    let prompts = project.agent.prompts("a");
    assert!(!prompts[0].contains("not accepted"));
    assert!(prompts[1].starts_with(&prompts[0]), "the cached prefix must not change");
    assert!(prompts[1][prompts[0].len()..].contains("it is broken") && prompts[1].contains("+oops"));
}

#[test]
fn a_question_is_what_the_parked_task_shows() {
    let project = Fixture::new(&task("a"), "echo 'Which database should I use?'");
    project
        .ratchet(&["work"])
        .expect(1)
        .says("the agent asks: Which database should I use?")
        .says("retry a --note");
    assert_eq!((project.agent.calls(), project.read("TODO.md")), (3, task("a")));
}

#[test]
fn a_task_inserted_above_is_kept_and_the_right_box_is_ticked() {
    let script = format!("{HONEST}; {{ echo '- [ ] Follow up'; cat TODO.md; }} > new && mv new TODO.md");
    let project = Fixture::new(&task("a"), &script);
    project.work(&["--max-iterations", "1"]).expect(3);
    assert_eq!(project.read("TODO.md"), format!("- [ ] Follow up\n{}", task("a").replace("[ ]", "[x]")));
}

#[test]
fn dependencies_come_first_and_a_parked_one_holds_back_its_dependants() {
    let backlog =
        [task("a"), "  - after: b\n".into(), task("b"), task("c"), "  - after: d\n".into(), task("d")]
            .concat();
    let project = Fixture::new(&backlog, &format!(r#"[ "$RATCHET_TASK_ID" = d ] || {HONEST}"#));
    assert_eq!(counts(&project.work(&["--max-attempts", "1"]).expect(1)), [2, 1, 1, 3]);
    assert_eq!(
        (project.landed(), project.status_of("c")),
        (vec!["b".to_owned(), "a".to_owned()], "open".to_owned())
    );
}

#[test]
fn an_untracked_backlog_is_ticked_in_place() {
    let project = Fixture::new("", HONEST);
    project.write("tasks.md", task("a"));
    project.work(&[]).expect(0);
    assert_eq!(project.read("tasks.md"), task("a").replace("[ ]", "[x]"));
    assert_eq!(project.git(&["status", "--porcelain"]), "?? tasks.md");
}

#[test]
fn uncommitted_edits_to_the_backlog_stay_the_users() {
    let project = Fixture::new(&task("a"), HONEST);
    project.write("TODO.md", format!("My notes\n\n{}{}", task("a"), task("b")));
    assert_eq!(counts(&project.work(&[]).expect(0)), [2, 0, 0, 2]);
    assert_eq!(
        project.read("TODO.md"),
        format!("My notes\n\n{}{}", task("a"), task("b")).replace("[ ]", "[x]")
    );
    assert_eq!(project.git(&["show", "HEAD:TODO.md"]), task("a").replace("[ ]", "[x]").trim_end());
}

#[test]
fn a_landing_that_would_touch_the_users_file_waits_and_lands_later() {
    let project = Fixture::new(&tasks(2), HONEST);
    project.write("t1.txt", "mine\n");
    project.ratchet(&["work"]).expect(1).says("t1.txt");
    assert_eq!(
        (project.status_of("t1"), project.read("t1.txt")),
        ("waiting".to_owned(), "mine\n".to_owned())
    );

    std::fs::remove_file(project.root.join("t1.txt")).unwrap();
    assert_eq!(counts(&project.work(&[]).expect(0)), [1, 0, 0, 0]);
    assert_eq!(project.landed(), ["t2", "t1"]);
}

#[test]
fn a_branch_run_leaves_the_checkout_alone_and_does_nothing_twice() {
    let project = Fixture::new(&tasks(2), HONEST);
    project.write("TODO.md", tasks(3));
    assert_eq!(counts(&project.work(&["--branch", "night"]).expect(0)), [3, 0, 0, 3]);
    assert_eq!(counts(&project.work(&["--branch", "night"]).expect(0)), [0, 0, 0, 0]);
    assert_eq!(project.landed_on("night"), ["t1", "t2", "t3"]);
    assert!(project.landed().is_empty() && !project.root.join("t1.txt").exists());
    assert!(project.read("TODO.md").starts_with(&tasks(2)));
}

#[test]
fn a_branch_run_can_end_in_a_pull_request() {
    let project = Fixture::new(&task("a"), HONEST);
    let (remote, heard) = (project.scratch().join("remote.git"), project.scratch().join("gh-heard"));
    project.git(&["init", "-q", "--bare", remote.to_str().unwrap()]);
    project.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    let gh = format!(
        "case $* in *'pr create'*) cat > '{}'; echo https://example.com/pull/1;; esac",
        heard.display()
    );
    project.add_program("gh", &gh);
    let ran = project.work(&["--branch", "night", "--pull-request"]).expect(0);
    assert_eq!(ran.json()["pull_request"], "https://example.com/pull/1");
    assert!(project.read(&heard).contains("`Make a.txt`"));
    assert!(
        project.git(&["ls-remote", "origin", "night"]).starts_with(&project.git(&["rev-parse", "night"]))
    );
}

#[test]
fn watching_wakes_on_a_new_task_and_calls_no_agent_meanwhile() {
    let project = Fixture::new("", HONEST);
    let run = project.start(&["--watch"]);
    ratchet_testkit::wait_until("it waits", || project.ratchet(&["status"]).stdout.contains("to change"));
    assert_eq!(project.agent.calls(), 0);
    project.write("TODO.md", task("a"));
    ratchet_testkit::wait_until("it lands", || project.landed() == ["a"]);
    project.ratchet(&["stop"]).expect(0).says("Stopped work");
    run.finish().expect(130);
}

#[test]
fn next_names_the_head_of_the_longest_chain_and_learns_its_odds() {
    let backlog = [task("a"), task("b"), task("c"), "  - after: b\n".into()].concat();
    let project = Fixture::new(&backlog, HONEST);
    let next = project.ratchet(&["next", "--json"]).expect(0).json();
    assert_eq!(
        (&next["action"], &next["task"], &next["confidence"]),
        (&"work".into(), &"b".into(), &0.5.into())
    );
    project.work(&["--max-iterations", "2"]).expect(3);
    assert_eq!(project.ratchet(&["next", "--json"]).json()["confidence"], 0.75);
    project.work(&[]).expect(0);
    project.ratchet(&["next"]).expect(0).says("Nothing to do: every task is done");
}

#[test]
fn next_says_when_the_check_needs_mending() {
    let project = Fixture::new(&tasks(2), &format!(r#"{HONEST}; [ "$CALL" = 2 ] && rm broken"#));
    project.write("broken", "");
    project.commit_all("Break it");
    project.work(&["--max-iterations", "1"]).expect(3);
    assert!(project.agent.prompts("t1")[0].contains("failed before your work"));
    assert_eq!(project.ratchet(&["next", "--json"]).json()["action"], "mend_check");
    project.work(&["--max-iterations", "1"]).expect(3);
    assert_eq!(project.ratchet(&["next", "--json"]).json()["action"], "work");
}
