//! A loop that stops under `ratchet run` says so, and spends no more than it was allowed.

use std::fs::File;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use ratchet_testkit::wait_until;
use serde_json::Value;

use super::Served;
use crate::work::{Fixture, HONEST, tasks};

/// The work loop's state, once it has a note that holds `words`.
fn work_once_it_says(served: &Served, words: &str) -> Value {
    let work = || served.get("/api/status")["loops"]["work"].clone();
    wait_until(words, || work()["note"].as_str().is_some_and(|note| note.contains(words)));
    work()
}

#[test]
fn at_a_limit_work_waits_for_a_person() {
    let project = Fixture::with_settings(&tasks(2), HONEST, "", "max_iterations = 1");
    let served = Served::start(&project, "run");
    assert_eq!(work_once_it_says(&served, "the limit of 1 iteration")["running"], false);
    assert_eq!(project.landed(), ["t1"]);
    let page = served.page("/");
    assert!(page.contains("1 thing needs you") && page.contains("Start again"), "{page}");

    served.post("/api/loops/work/start", "", 200);
    wait_until("the second task has landed", || project.landed().len() == 2);
    assert!(served.page("/").contains("Nothing needs you"));
}

#[test]
fn if_asked_it_waits_for_midnight_instead() {
    let project = Fixture::with_settings(&tasks(2), HONEST, "", "max_iterations = 1\nrenew_daily = true");
    let started = Timestamp::now();
    let served = Served::start(&project, "run");
    let work = work_once_it_says(&served, "the limit of 1 iteration");
    let wake: Timestamp = work["next_wake"].as_str().unwrap().parse().unwrap();
    assert_eq!(wake.to_zoned_datetime(TimeZone::UTC).time(), jiff::civil::Time::midnight());
    assert!(started < wake && wake <= Timestamp::now() + SignedDuration::from_hours(24), "{wake}");
    assert_eq!((&work["running"], project.landed().len()), (&Value::Bool(true), 1));
}

#[test]
fn a_loop_that_cannot_start_is_printed_shown_and_notified() {
    let env = crate::env();
    let notify = "command = 'echo $RATCHET_MESSAGE > ../heard'";
    env.write("ratchet.toml", format!("[work]\nagent = 'nobody'\n[notify]\n{notify}"));
    env.commit_all("Start");
    let printed = File::create(env.scratch().join("printed")).unwrap();
    let served = Served::start_printing_to(&env, "run", printed.into());
    work_once_it_says(&served, "nobody");
    assert!(served.page("/").contains("1 thing needs you"));
    for file in ["printed", "heard"] {
        let text = || std::fs::read_to_string(env.scratch().join(file)).unwrap_or_default();
        wait_until(file, || text().contains("work stopped: ") && text().contains("nobody"));
    }
}
