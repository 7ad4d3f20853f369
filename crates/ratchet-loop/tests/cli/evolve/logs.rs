use super::*;

#[test]
fn failures_are_listed_outside_a_repository_and_nothing_is_stored() {
    let env = crate::env();
    env.write("a.log", b"ERROR job 1 broke\n\xff\x00\xfe junk\n\x1b[31mERROR\x1b[0m job 2 broke");
    let listed = env.ratchet(&["evolve", "failures", "*.log", "--json"]).expect(0).json();
    assert_eq!(
        (listed[0]["count"].as_u64(), listed[0]["example"].as_str()),
        (Some(2), Some("ERROR job 1 broke"))
    );
    assert_eq!(std::fs::read_dir(&env.root).unwrap().count(), 1);
    env.ratchet(&["evolve", "failures", "missing.log"]).expect(2).says("missing.log");
}

#[test]
fn no_failure_means_no_model_call_whatever_the_scores() {
    let app = Crashed::with(&[("app.py", APP)], "main_loop = ['app.py']", [good_fix()], [Step::text(YES)]);
    app.write("app.log", "INFO all is well, 0 errors\n");
    app.scores("9", 3);
    app.scores("1", 3);
    app.ratchet(&["evolve", "--cycles", "3"]).expect(0).says("no failure");
    assert_eq!(app.model.calls(), 0);
}

#[test]
fn secrets_reach_neither_the_store_nor_a_model() {
    let secret = format!("sk-ant-api03-{}", "Zq7".repeat(12));
    let app = Crashed::with(&[("app.py", APP)], REPLAY, [good_fix()], [Step::text(YES)]);
    app.write("app.log", format!("ERROR call with {secret} broke\n"));
    app.run("python3 app.py");
    app.log(&format!(
        "Traceback (most recent call last):\n  File \"app.py\", line 2, in f\n    call('{secret}')\n"
    ));
    assert_fixes(&app.cycle(), &[("applied", "")]);
    let asked = app.model.requests()[0].text();
    assert!(asked.contains("call with") && !asked.contains(&secret));
    let search = app.command("grep").args(["-rl", &secret, ".git"]).output().unwrap();
    assert_eq!(search.status.code(), Some(1));
}

#[test]
fn a_value_from_the_env_file_is_a_secret_wherever_it_is_logged() {
    let app = Crashed::with(&[("app.py", APP)], REPLAY, [Step::text("NO_FIX: no")], [Step::text(YES)]);
    app.write(".env", "DB_PASSWORD=correct-horse-9\n");
    app.write("app.log", "ERROR the database refused correct-horse-9 again\n");
    app.cycle();
    let asked = app.model.requests()[0].text();
    assert!(asked.contains("the database refused") && !asked.contains("correct-horse-9"));
}

#[test]
fn a_log_that_is_missing_or_unreadable_is_not_called_clean() {
    let app = Crashed::with(&[("app.py", APP)], "", [good_fix()], [Step::text(YES)]);
    app.ratchet(&["evolve", "--cycles", "1"]).expect(0).says("but no file matches app.log");
    app.write("app.log", b"\xff\xfeE\0R\0");
    app.ratchet(&["evolve", "--cycles", "1"]).expect(0).says("but cannot read").says("UTF-16");
}

#[test]
fn a_flood_of_errors_does_not_flood_the_backlog() {
    let app = Crashed::with(&[("a.py", ""), ("b.py", "")], "", [good_fix()], [Step::text(YES)]);
    app.write(
        "app.log",
        ('a'..='z').map(|name| format!("ERROR {name} broke\n").repeat(20)).collect::<String>(),
    );
    app.ratchet(&["evolve", "--cycles", "26"]).expect(0);
    assert_eq!(ratchet_core::backlog::Backlog::load(&project(&app)).unwrap().tasks.len(), 20);
}

#[test]
fn bad_usage_is_explained() {
    let env = crate::env();
    env.commit_all("Start");
    env.ratchet(&["evolve", "--cycles", "1"]).expect(2).says("no log to read");
    for value in ["11", "-1", "NaN"] {
        env.ratchet(&["score", value]).expect(2).says("from 0 to 10");
    }
}
