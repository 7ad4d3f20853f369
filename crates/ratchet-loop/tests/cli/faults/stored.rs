//! What users have stored opens whole, and what is old is forgotten.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use ratchet_core::host::{Clock, Host};
use ratchet_core::{Project, engine};
use ratchet_testkit::TestEnv;
use rusqlite::Connection;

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
    let original = Connection::open(env.scratch().join("original.db")).unwrap();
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

/// The demo's store, with a function that moves its clock on by days and lets it be pruned.
fn aging_store() -> (TestEnv, Connection, impl Fn(u64)) {
    let env = crate::env();
    env.commit_all("Start");
    env.write(".git/ratchet/ratchet.db", FORMAT_1);
    let clock = Clock::simulated("2100-01-01T00:00:00Z".parse().unwrap());
    let project =
        Project::open(Host { clock: clock.clone(), ..Host::new(&env.root, env.vars.clone()) }).unwrap();
    let db = Connection::open(env.root.join(".git/ratchet/ratchet.db")).unwrap();
    (env, db, move |days| {
        clock.set(clock.after(Duration::from_hours(24 * days)));
        engine::prune_if_due(&project).unwrap();
    })
}

fn column(db: &Connection, query: &str) -> Vec<String> {
    db.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn in_time_only_memory_and_the_latest_state_remain() {
    let (_env, db, after_days) = aging_store();
    after_days(1);
    after_days(1);
    let mut tables = column(&db, "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name");
    tables.retain(|table| !column(&db, &format!("SELECT '' FROM {table}")).is_empty());
    let memory = "instinct_lessons instincts lessons memory_scopes memory_terms";
    let latest = "board_changes runs scores sqlite_sequence state";
    let waiting_for_a_person = "failures fixes task_records";
    let kept = [memory, latest, waiting_for_a_person].join(" ");
    assert!(tables.contains(&"lessons".to_owned()));
    tables.retain(|table| !kept.split(' ').any(|kept| kept == table));
    assert_eq!(tables, [""; 0]);
}

#[test]
fn a_part_that_cannot_be_pruned_is_reported_and_the_rest_is_pruned() {
    let (env, db, after_days) = aging_store();
    after_days(1);
    db.execute_batch(
        "INSERT INTO test_notes VALUES ('flaky', 'a', 0);
         CREATE TRIGGER stuck BEFORE DELETE ON test_notes BEGIN SELECT raise(FAIL, 'it is stuck'); END",
    )
    .unwrap();
    after_days(1);
    assert_eq!(column(&db, "SELECT kind FROM journal"), ["pruning_failed"]);
    env.ratchet(&["log"]).expect(0).says("it is stuck");
}

#[test]
fn damage_that_nothing_has_read_is_found_within_a_day() {
    let (env, db, after_days) = aging_store();
    after_days(1);
    let index = "DELETE FROM sqlite_schema WHERE name = 'fixes_by_result'";
    db.execute_batch(&format!("PRAGMA writable_schema = ON; {index}; PRAGMA schema_version = 9999")).unwrap();
    let before = column(&db, "SELECT kind FROM journal").len();
    after_days(1);
    assert_eq!(column(&db, "SELECT kind FROM journal").len(), before + 1, "nothing is pruned");
    env.ratchet(&["log"]).expect(0).says("the store is damaged");
}

#[test]
fn a_lost_database_is_not_replaced_and_its_log_is_kept() {
    let env = crate::env();
    env.commit_all("Start");
    env.ratchet(&["score", "5"]).expect(0);
    let folder = env.root.join(".git/ratchet");
    let (database, log) = (folder.join("ratchet.db"), || fs::read(folder.join("ratchet.db-wal")).unwrap());
    let logged = log();
    for remains in [Some(""), Some("S"), None] {
        remains.map_or_else(|| fs::remove_file(&database), |text| fs::write(&database, text)).unwrap();
        env.ratchet(&["score", "6"]).expect(2).says("missing or empty").says("move the folder away");
        assert_eq!(fs::read_to_string(&database).ok().as_deref(), remains);
        assert!(!logged.is_empty() && log() == logged);
    }
    fs::rename(&folder, env.scratch().join("old")).unwrap();
    env.ratchet(&["score", "6"]).expect(0);
}

#[test]
fn a_store_from_before_git_init_is_kept_and_never_committed() {
    let env = crate::env();
    env.write("ratchet.toml", "[learn]\nsuite = 'suite.csv'\ncommand = 'echo green'");
    env.write("suite.csv", "input,expected\ngrass,green\n");
    env.ratchet(&["eval"]).expect(0);
    let log = || env.ratchet(&["log", "--json"]).expect(0).json();
    let before = log();
    env.commit_all("Start");
    assert!(before.get(0).is_some() && log() == before, "{before}");
    assert_eq!(env.git(&["ls-files"]), "ratchet.toml\nsuite.csv");
    assert!(!env.root.join(".ratchet").exists());
}
