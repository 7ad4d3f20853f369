//! What users have stored opens whole, and what is old is forgotten.

use std::time::Duration;

use jiff::Timestamp;
use ratchet_core::host::{Clock, Host};
use ratchet_core::{Project, engine};

use crate::work::{Fixture, HONEST, task};

/// The store after one `ratchet demo`. It never changes: a later format adds a file of its own.
const FORMAT_1: &[u8] = include_bytes!("format-1.db");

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

#[test]
fn old_attempts_go_with_their_refs_and_output_but_a_waiting_one_stays() {
    let fixture = Fixture::new(&(task("a") + "- [ ] Write the notes\n  - id: notes\n"), HONEST);
    fixture.work(&[]).expect(1);
    let clock = Clock::simulated(Timestamp::now());
    let project =
        Project::open(Host { clock: clock.clone(), ..Host::new(&fixture.root, fixture.vars.clone()) })
            .unwrap();
    let after_days = |days: u64| {
        clock.set(clock.after(Duration::from_hours(24 * days)));
        engine::attend(&project, || Ok(())).unwrap();
        fixture.git(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/ratchet"])
    };
    assert_eq!(after_days(100), "work/1\nwork/2", "one jump of the clock erases nothing");
    assert_eq!(after_days(1), "work/2");
    fixture.ratchet(&["show", "attempt-1"]).expect(2);
    fixture.ratchet(&["log"]).expect(0).says("Nothing is recorded");
    assert!(!fixture.root.join(".git/ratchet/output/attempt-1.log").exists());
    fixture.ratchet(&["approve", "notes"]).expect(0).says("landed");
}
