//! What users have stored opens whole, and what is old is forgotten.

use std::time::Duration;

use jiff::Timestamp;
use ratchet_core::host::{Clock, Host};
use ratchet_core::{Project, engine};

use crate::work::{Fixture, HONEST, task};

/// The store after one `ratchet demo`. It never changes: a later format adds a file of its own.
const FORMAT_1: &[u8] = include_bytes!("format-1.db");
const NOTES: &str = "- [ ] Write the notes\n  - id: notes\n";

#[test]
fn a_store_of_format_1_opens_whole() {
    let env = crate::env();
    env.commit_all("Start");
    env.write(".git/ratchet/ratchet.db", FORMAT_1);
    env.write(env.scratch().join("original.db"), FORMAT_1);
    let original = rusqlite::Connection::open(env.scratch().join("original.db")).unwrap();
    let rows = |table| {
        original.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u32>(0)).unwrap()
    };

    let lists: [(_, &[&str]); 4] = [
        ("journal", &["log", "-n", "9999"]),
        ("lessons", &["lessons"]),
        ("instincts", &["instincts"]),
        ("fixes", &["evolve", "history"]),
    ];
    for (table, command) in lists {
        let listed = env.ratchet(&[command, &["--json"]].concat()).expect(0).json();
        assert!(rows(table) > 0, "{table}");
        assert_eq!(listed.as_array().unwrap().len(), rows(table) as usize, "{table}");
    }
    for attempt in 1..=rows("attempts") {
        let shown = env.ratchet(&["show", &format!("attempt-{attempt}"), "--json"]).expect(0).json();
        assert!(shown["prompt"].as_str().unwrap().contains(shown["title"].as_str().unwrap()), "{shown}");
    }
    env.ratchet(&["status"]).expect(0);
}

/// Lets a loop's daily pruning happen after each of these numbers of days.
fn prune_after(fixture: &Fixture, days: &[u64]) {
    for days in days {
        let clock = Clock::simulated(Timestamp::now() + Duration::from_hours(24 * days));
        let project =
            Project::open(Host { clock, ..Host::new(&fixture.root, fixture.vars.clone()) }).unwrap();
        engine::attend(&project, || Ok(())).unwrap();
    }
}

fn store(fixture: &Fixture) -> rusqlite::Connection {
    rusqlite::Connection::open(fixture.root.join(".git/ratchet/ratchet.db")).unwrap()
}

#[test]
fn old_attempts_go_with_their_refs_and_output_but_a_waiting_one_stays() {
    let fixture = Fixture::new(&(task("a") + NOTES), HONEST);
    fixture.work(&[]).expect(1);
    let refs = || fixture.git(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/ratchet"]);
    prune_after(&fixture, &[100]);
    assert_eq!(refs(), "work/1\nwork/2", "one jump of the clock erases nothing");
    prune_after(&fixture, &[102]);
    assert_eq!(refs(), "work/2");
    fixture.ratchet(&["show", "attempt-1"]).expect(2);
    fixture.ratchet(&["log"]).expect(0).says("Nothing is recorded");
    assert!(!fixture.root.join(".git/ratchet/output/attempt-1.log").exists());
    fixture.ratchet(&["approve", "notes"]).expect(0).says("landed");
}

#[test]
fn a_change_that_waited_for_years_can_be_undone_after_it_lands() {
    let fixture = Fixture::new(NOTES, HONEST);
    fixture.work(&[]).expect(1);
    store(&fixture).execute("UPDATE attempts SET started = 0, ended = 1", []).unwrap();
    fixture.ratchet(&["approve", "notes"]).expect(0);
    prune_after(&fixture, &[2, 4]);
    fixture.ratchet(&["undo", "notes"]).expect(0).says("reverted");
}

#[test]
fn old_failures_are_forgotten_but_a_parked_task_stays_parked() {
    let fixture = Fixture::new(&(task("a") + &task("b")), "touch broken");
    fixture.work(&["--max-attempts", "2", "--max-iterations", "3"]).expect(3);
    let records = || {
        let query = "SELECT group_concat(task), count(record ->> 'paths') FROM task_records";
        store(&fixture).query_row(query, [], |row| <(String, u32)>::try_from(row)).unwrap()
    };
    prune_after(&fixture, &[100]);
    assert_eq!(records(), ("a,b".into(), 2));
    prune_after(&fixture, &[102]);
    assert_eq!(records(), ("a".into(), 0));
    assert_eq!(fixture.status_of("a"), "parked");
}
