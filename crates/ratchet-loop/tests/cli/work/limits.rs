//! A run is bounded, and stays bounded across restarts.

use super::{Fixture, HONEST, counts, task, tasks};

#[test]
fn a_run_that_reached_its_limit_starts_afresh() {
    let project = Fixture::new(&tasks(4), HONEST);
    let first = project.work(&["--max-iterations", "2", "-j", "4"]).expect(3);
    assert_eq!((counts(&first), &first.json()["stop_reason"]), ([2, 0, 2, 2], &"max_iterations".into()));
    assert_eq!(counts(&project.work(&["--max-iterations", "2"]).expect(0)), [2, 0, 0, 2]);
}

#[test]
fn a_killed_run_keeps_its_count() {
    let script = format!(
        r#"if [ "$RATCHET_TASK_ID.$CALL" = t2.1 ]; then touch "$NOTES/started"; sleep 600; fi; {HONEST}"#
    );
    let project = Fixture::new(&tasks(4), &script);
    let run = project.start(&["--max-iterations", "3"]);
    project.await_signal("started");
    drop(run);
    assert_eq!(
        counts(&project.work(&["--max-iterations", "3", "--max-attempts", "1"]).expect(3)),
        [2, 0, 2, 3]
    );
}

#[test]
fn the_time_limit_ends_a_running_agent_and_spends_no_attempt() {
    let project = Fixture::new(&task("a"), "sleep 600");
    let ran = project.work(&["--timeout", "1s", "--max-attempts", "1"]).expect(3);
    assert_eq!((&ran.json()["stop_reason"], project.status_of("a")), (&"timeout".into(), "open".to_owned()));
}

#[test]
fn a_hung_agent_fails_its_attempt() {
    let project = Fixture::with_settings(&task("a"), "sleep 600", "", "attempt_timeout = '300ms'");
    project.work(&["--max-attempts", "1"]).expect(1).says("ran out of time");
}
