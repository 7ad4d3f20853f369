//! The loop on a simulated clock.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::SignedDuration;
use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{self, ModelServer};

use super::*;
use crate::driver::{self, Loop, Patience, Step};
use crate::memory::tests::open;
use crate::memory::{Archive, Instinct};
use crate::stats::Band;
use crate::store::Paging;

fn project_for(env: &TestEnv, server: &ModelServer, cases: usize) -> Project {
    env.write(
        "ratchet.toml",
        format!("[learn]\nsuite = 's.csv'\nsentence_model = ''\n{}", server.settings("main")),
    );
    env.write(
        "s.csv",
        (0..cases).fold("input,expected\n".to_owned(), |rows, n| rows + &format!("{n},yes\n")),
    );
    open(env)
}

fn always(answer: &'static str) -> ModelServer {
    ModelServer::answering(move |_| model_server::Step::text(answer))
}

fn cycle(project: &Project) -> Cycle {
    run_cycle(project, &Progress::default(), &Cancel::default()).unwrap()
}

/// Steps an endless loop until `minutes` after `start`, and returns its last reason for waiting.
fn run_until(project: &Project, start: Timestamp, minutes: i64) -> String {
    let (mut looped, end) = (LearnLoop::new(project), start + SignedDuration::from_mins(minutes));
    loop {
        let Step::WakeAt { when, why } = looped.step(project.now(), &Cancel::default()).unwrap() else {
            panic!()
        };
        project.host.clock.set(when.min(end));
        if when > end {
            return why;
        }
    }
}

fn minutes_of_cycles(project: &Project, start: Timestamp) -> Vec<i64> {
    let all = cycles(project, Paging::ALL).unwrap().items;
    all.iter().rev().map(|cycle| cycle.at.duration_since(start).as_mins()).collect()
}

#[test]
fn a_cycle_runs_every_ten_minutes_and_a_restart_does_not_hurry_it() {
    let (env, server) = (TestEnv::new(), always("yes"));
    let project = project_for(&env, &server, 2);
    let start = project.now();
    assert_eq!(run_until(&project, start, 4), "a cycle runs every 10m");
    run_until(&project, start, 9);
    assert_eq!(minutes_of_cycles(&project, start), [0]);
    run_until(&project, start, 10);
    assert_eq!(minutes_of_cycles(&project, start), [0, 10]);
}

#[test]
fn an_idle_loop_backs_off_says_why_and_wakes_when_the_suite_changes() {
    let (env, server) = (TestEnv::new(), always("yes"));
    let project = project_for(&env, &server, 2);
    let start = project.now();
    let why = run_until(&project, start, 85);
    assert_eq!(why, "backing off to a cycle every 1h 20m: nothing has changed and every case passes");
    env.write("s.csv", "input,expected\nnew,yes\n");
    run_until(&project, start, 100);
    assert_eq!(minutes_of_cycles(&project, start), [0, 10, 30, 70, 85, 95]);
}

#[test]
fn a_loop_backs_off_from_failures_that_teach_nothing_more() {
    let (env, server) = (TestEnv::new(), always("no"));
    let project = project_for(&env, &server, 3);
    assert!(run_until(&project, project.now(), 60).contains("nothing is left to learn"));
}

#[test]
fn a_loop_backs_off_from_a_case_that_never_runs() {
    let env = TestEnv::new();
    let server = ModelServer::answering(|request| match &*request.last_turn() {
        "0" => model_server::Step::raw(400, "{}"),
        _ => model_server::Step::text("yes"),
    });
    let project = project_for(&env, &server, 3);
    assert!(run_until(&project, project.now(), 60).contains("backing off"));
    // The first cycle's error was news, so its score was not one for evolve.
    let scores =
        |db: &rusqlite::Connection| Ok(db.query_row("SELECT count(*) FROM scores", [], |row| row.get(0))?);
    assert_eq!(project.store.read::<u32>(scores).unwrap() + 1, status(&project).unwrap().cycle_count);
}

#[test]
fn a_running_loop_waits_for_a_suite_that_is_being_edited() {
    let (env, server) = (TestEnv::new(), always("yes"));
    let project = project_for(&env, &server, 1);
    let step = |looped: &mut LearnLoop| {
        looped.step(project.now(), &Cancel::default()).err().map(|error| error.kind().clone())
    };
    let mut running = LearnLoop::new(&project);
    assert_eq!(step(&mut running), None);
    env.write("s.csv", "input,expected\nhalf a row");
    assert_eq!(step(&mut running), Some(ErrorKind::System));
    assert_eq!(step(&mut LearnLoop::new(&project)), Some(ErrorKind::Invalid));
}

#[test]
fn counted_cycles_wait_only_for_the_interval_that_they_are_given() {
    let (env, server) = (TestEnv::new(), always("yes"));
    let project = project_for(&env, &server, 1);
    let start = project.now();
    for interval in [Duration::ZERO, Duration::from_mins(7)] {
        let mut looped = LearnLoop::counted(&project, NonZeroU32::new(2).unwrap(), interval);
        driver::drive(&project, &mut looped, Patience::Attended, &Cancel::default()).unwrap();
    }
    assert_eq!(minutes_of_cycles(&project, start), [0, 0, 0, 7]);
}

#[test]
fn a_cycles_band_changes_at_80_65_and_50() {
    let env = TestEnv::new();
    let server = ModelServer::answering(|request| model_server::Step::text(request.last_turn()));
    let project = project_for(&env, &server, 0).with_settings(|settings| settings.learn.trials_per_cycle = 0);
    let band = |score: u32| {
        env.write("s.csv", format!("input,expected,weight\nyes,yes,{score}\nno,yes,{}\n", 100 - score));
        let run = cycle(&project).run;
        assert_eq!(run.score, Some(score.into()));
        run.band.unwrap()
    };
    use Band::*;
    assert_eq!([80, 79, 65, 64, 50, 49].map(band), [Excellent, Good, Good, Fair, Fair, Poor]);
}

#[test]
fn a_cycle_prunes_a_doubted_instinct_on_its_thirtieth_day() {
    let (env, server) = (TestEnv::new(), always("yes"));
    let project = project_for(&env, &server, 1);
    let mut doubted = Instinct { pattern: "Shout".into(), ..Instinct::default() };
    doubted.evidence.pairs.losses = 2;
    memory::import(&project, Archive { instincts: vec![doubted], ..Archive::default() }).unwrap();
    let thirty_days_on = project.now() + SignedDuration::from_hours(30 * 24);
    project.host.clock.set(thirty_days_on - SignedDuration::from_mins(1));
    assert_eq!(cycle(&project).pruned, 0);
    project.host.clock.set(thirty_days_on);
    assert_eq!(cycle(&project).pruned, 1);
}

fn on_a_small_budget(project: Project) -> Project {
    project.with_settings(|settings| {
        let price =
            crate::config::budget::Price { input: 1e3, output: 1e3, cache_read: None, cache_write: None };
        settings.models.values_mut().for_each(|model| model.price = Some(price));
        (settings.learn.day_usd, settings.learn.max_tokens) = (0.5, NonZeroU32::new(10));
    })
}

#[test]
fn a_cycle_that_no_days_budget_pays_for_ends_the_loop() {
    let (env, server) = (TestEnv::new(), always("yes"));
    let project = on_a_small_budget(project_for(&env, &server, 500));
    let error = run_cycle(&project, &Progress::default(), &Cancel::default()).unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Invalid, "{error}");
    assert!(error.to_string().ends_with("of a cycle's 500 cases"), "{error}");
}

#[test]
fn a_deleted_example_stays_deleted_after_retention() {
    let (env, server) = (TestEnv::new(), always("no"));
    let project = project_for(&env, &server, 1);
    assert_eq!(cycle(&project).examples_added, 1);
    memory::delete_instinct(&project, memory::InstinctId(1)).unwrap();
    prune(&project, project.now() + SignedDuration::from_hours(1)).unwrap();
    let again = cycle(&project);
    assert_eq!((again.examples_added, again.reflections_dropped), (0, 0));
}

#[test]
fn the_daily_budget_stops_cycles_until_the_next_day() {
    let (env, server) = (TestEnv::new(), always("yes"));
    let project = on_a_small_budget(project_for(&env, &server, 1));
    let attempt = || run_cycle(&project, &Progress::default(), &Cancel::default());
    let error = (0..100).find_map(|_| attempt().err()).expect("the budget runs out");
    assert_eq!(*error.kind(), ErrorKind::Limit, "{error}");
    project.host.clock.set(project.now() + SignedDuration::from_hours(24));
    attempt().unwrap();
}

#[test]
fn a_second_thread_cannot_start_a_cycle_while_one_runs() {
    let env = TestEnv::new();
    let (release, released) = crossbeam_channel::bounded::<()>(0);
    let server = ModelServer::answering(move |_| {
        let _ = released.recv();
        model_server::Step::text("yes")
    });
    let project = project_for(&env, &server, 1);
    std::thread::scope(|scope| {
        let first = scope.spawn(|| cycle(&project));
        ratchet_testkit::wait_until("the first cycle asks", || server.calls() == 1);
        let second = run_cycle(&project, &Progress::default(), &Cancel::default());
        drop(release);
        assert_eq!(*second.unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(first.join().unwrap().number, 1);
    });
}

#[test]
fn a_fall_is_a_significant_trend_and_shows_in_the_views() {
    let (env, broken) = (TestEnv::new(), Arc::new(AtomicBool::new(false)));
    let is_broken = broken.clone();
    let server = ModelServer::answering(move |_| {
        model_server::Step::text(if is_broken.load(Ordering::SeqCst) { "no" } else { "yes" })
    });
    let project = project_for(&env, &server, 8).with_settings(|settings| settings.learn.trials_per_cycle = 0);
    assert_eq!([cycle(&project).trend, cycle(&project).trend], [None, None]);
    broken.store(true, Ordering::SeqCst);
    let third = cycle(&project);
    assert_eq!(
        (third.trend, third.significant, third.previous_score),
        (Some(Trend::Declining), true, Some(100.0))
    );

    use eval::Outcome::{Failed, Passed};
    assert_eq!(
        grid(&project, Paging::first(1)).unwrap().rows.items[0].outcomes,
        [Passed, Passed, Failed].map(Some)
    );
    assert_eq!(status(&project).unwrap().cycle_count, 3);
    assert_eq!(eval::standing(&project).unwrap().trend, Some(Trend::Declining));
    let recorded =
        |db: &rusqlite::Connection| Ok(db.query_row("SELECT sum(value) FROM scores", [], |row| row.get(0))?);
    assert_eq!(project.store.read::<f64>(recorded).unwrap(), 20.0);
    prune(&project, Timestamp::MAX).unwrap();
    assert_eq!((cycles(&project, Paging::ALL).unwrap().total, cycle(&project).number), (0, 4));
}
