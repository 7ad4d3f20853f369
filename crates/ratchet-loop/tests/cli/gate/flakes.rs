//! Failures that are not the change's doing.

use super::{Calc, MEND, TARGET, journal, unittest};
use crate::work::{Fixture, HONEST, counts, tasks};

/// A test that fails on the runs whose numbers, from 1, make `fails` true of `n`.
fn add_flaky_test(project: &Calc, fails: &str) {
    let counter = project.agent.notes.join("runs");
    let body =
        format!("f = open({counter:?}, 'a'); f.write('x'); n = f.tell(); f.close(); assert not ({fails})");
    project.write("tests/test_flaky.py", unittest("flaky", &body));
}

#[test]
fn a_streak_of_flaky_failures_costs_no_attempt_and_is_reported() {
    let project = Calc::new(TARGET, MEND);
    add_flaky_test(&project, "2 <= n <= 6");
    project.lands_as("checked");
    assert!(journal(&project).contains("flaky: tests.test_flaky.T.test_flaky"));
}

#[test]
fn a_real_break_beside_a_flake_is_refused() {
    let project = Calc::new(TARGET, &format!("{MEND}; echo 'add = max' >> calc.py"));
    add_flaky_test(&project, "n == 2");
    project.stays_open("parked", "newly fails tests.test_add.T.test_add");
}

#[test]
fn a_step_that_a_flake_kept_from_running_still_has_to_pass() {
    let project = Calc::new(&format!("python3 -m unittest tests.test_flaky && {TARGET}"), "touch other");
    add_flaky_test(&project, "n == 2");
    project.stays_open("parked", "fails tests.test_double.T.test_double");
}

#[test]
fn a_flake_is_no_proof_on_either_side_of_the_change() {
    // The baseline is run 1, the task's check 2, the project's 3, and the task's on the base 4.
    for fails in ["n == 4", "n % 2 == 0"] {
        let project = Calc::new("python3 -m unittest tests.test_flaky", "echo 'x = 1' >> calc.py");
        add_flaky_test(&project, fails);
        project.stays_open("waiting", "flaky: tests.test_flaky.T.test_flaky");
    }
}

#[test]
fn a_check_that_names_no_test_may_be_flaky_too() {
    let check = "check = 'echo >> $NOTES/runs; test $(($(wc -l < $NOTES/runs) % 3)) != 0'";
    let project = Fixture::with_settings(&tasks(6), HONEST, check, "");
    assert_eq!(counts(&project.work(&[]).expect(0)), [6, 0, 0, 6]);
}

#[test]
fn a_service_that_goes_down_is_not_blamed_on_the_change() {
    let check = "check = 'env sh -c \"test ! -e $NOTES/down\"'";
    let project =
        Fixture::with_settings(&tasks(1), &format!("{HONEST}; touch $NOTES/down"), check, "max_attempts = 1");
    let _run = project.start(&[]);
    ratchet_testkit::wait_until("the outage is told", || {
        journal(&project).contains("fails without the change too")
    });
    assert_ne!(project.status_of("t1"), "parked");
}

#[test]
fn checks_that_collide_come_to_run_one_at_a_time() {
    let check = "check = 'mkdir $NOTES/port || exit 1; sleep 0.3; rmdir $NOTES/port'";
    let project = Fixture::with_settings(&tasks(8), HONEST, check, "");
    assert_eq!(counts(&project.work(&["-j", "4"]).expect(0)), [8, 0, 0, 8]);
    assert!(journal(&project).contains("one at a time"), "{}", journal(&project));
}

#[test]
fn a_change_that_hangs_the_check_is_refused() {
    let settings = "check = 'test ! -e hang || sleep 600'\ncheck_timeout = '2s'";
    Calc::with("test -f hang", "touch hang", settings, None).stays_open("parked", "ran out of time");
}

#[test]
fn a_test_that_another_spoils_every_time_is_not_taken_for_flaky() {
    let script = format!("{MEND}; echo '{}' > tests/test_a.py", unittest("spoils", "calc.add = max"));
    Calc::new(TARGET, &script).stays_open("parked", "newly fails tests.test_add.T.test_add");
}
