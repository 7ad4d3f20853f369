//! The world moves while an agent works.

use std::time::Duration;

use jiff::Timestamp;
use ratchet_core::backlog::Backlog;
use ratchet_core::host::{Cancel, Clock, Host};
use ratchet_core::{Project, work};

use super::{assert_each_landed_once, untidy_project};
use crate::work::{Fixture, HONEST, task, tasks};

/// Works two tasks, and runs `user` while the first agent is at work.
fn with_user(user: impl FnOnce(&Fixture)) -> Fixture {
    let script =
        format!(r#"touch "$NOTES/started"; until [ -e "$NOTES/go" ]; do sleep 0.02; done; {HONEST}"#);
    let project = Fixture::new(&tasks(2), &script);
    project.write("old.txt", "old\n");
    project.commit_all("Second");
    let run = project.start(&[]);
    project.await_signal("started");
    user(&project);
    project.signal("go");
    run.finish().expect(0);
    project
}

#[test]
fn history_that_the_user_rewrote_does_not_come_back() {
    let project = with_user(|project| drop(project.git(&["rebase", "-q", "--onto", "HEAD~1", "HEAD"])));
    assert_eq!(project.git(&["log", "--format=%s"]), "Make t2.txt\nMake t1.txt\nStart");
    assert!(!project.root.join("old.txt").exists());
}

#[test]
fn after_a_switch_of_branch_work_still_lands_where_it_began() {
    let project = with_user(|project| drop(project.git(&["switch", "-q", "-c", "mine"])));
    assert_eq!((project.landed_on("main").len(), project.landed_on("mine").len()), (2, 0));
    assert_eq!((project.read("TODO.md"), project.git(&["status", "--porcelain"])), (tasks(2), String::new()));
}

#[test]
fn a_task_that_the_user_adds_is_worked_and_one_that_they_tick_is_not() {
    let edited = task("new") + &tasks(2).replace("[ ] Make t2", "[x] Make t2");
    let project = with_user(|project| project.write("TODO.md", &edited));
    assert_eq!(project.landed(), ["t1", "new"]);
    assert_eq!(project.read("TODO.md"), edited.replace("[ ]", "[x]"));
}

#[test]
fn a_clock_that_jumps_by_years_reaches_no_limit_and_loses_nothing() {
    let fixture = untidy_project();
    let clock = Clock::simulated(Timestamp::now());
    let project =
        Project::open(Host { clock: clock.clone(), ..Host::new(&fixture.root, fixture.vars.clone()) })
            .unwrap();
    let finished = Cancel::default();
    let summary = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(1);
            while finished.sleep(Duration::from_millis(3)).is_ok() {
                clock.set(Timestamp::from_second(random.i64(0..4_000_000_000)).unwrap());
            }
        });
        let _ends_the_jumps = finished.on_drop();
        work::run(&project, work::Options::default(), &Cancel::default()).unwrap()
    });
    drop(project);
    assert_eq!(summary.stop_reason, work::StopReason::Complete);
    assert_each_landed_once(&fixture);
}

#[test]
fn no_reading_finds_the_backlog_empty_while_tasks_land() {
    let fixture = Fixture::new(&tasks(12), HONEST);
    let project = Project::open(Host::new(&fixture.root, fixture.vars.clone())).unwrap();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| fixture.work(&["-j", "3"]).expect(0));
        while !run.is_finished() {
            assert_eq!(Backlog::load(&project).unwrap().tasks.len(), 12);
        }
    });
}
