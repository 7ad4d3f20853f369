//! The dashboard in a real browser, and the API under schemathesis.

use std::path::PathBuf;

use ratchet_testkit::Ran;
use ratchet_testkit::model_server::{ModelServer, Step};

use super::{APP, SUITE, Served, crash, fix};
use crate::work::{Fixture, HONEST, task, tasks};

fn tools() -> PathBuf {
    std::env::var_os("RATCHET_TOOLS").expect("run by .ci/real/dashboard").into()
}

/// A project after a night in which every loop did something, and left something for a person.
fn after_a_night() -> (Fixture, [ModelServer; 2]) {
    let line = "    return totl / len(values)";
    let too_big = |n| {
        Step::text(fix(
            "Rewrite the average",
            line,
            &format!("    a = {n}\n    b = 2\n    c = 3\n    d = 4\n    return total"),
        ))
    };
    let good = Step::text(fix("Use the variable that was assigned", line, "    return total / len(values)"));
    let fixer = ModelServer::script([too_big(1), too_big(2), too_big(3), good]);
    let pupil = ModelServer::answering(|request| match request.text().contains("CAUSE") {
        true => Step::text(
            "CAUSE: It answers green whatever the question\nFIX: Name the colour of the thing that is asked about",
        ),
        false => Step::text("green"),
    });
    let settings = format!(
        "max_attempts = 1\n[learn]\nsuite = 'suite.csv'\nmodel = 'pupil'\n\
         [evolve]\nlogs = ['app.log']\nreplay = 'python3 app.py'\nmodel = 'fixer'\nreviewers = []\ncandidates = 4\n{}{}",
        fixer.settings("fixer"),
        pupil.settings("pupil")
    );
    let backlog = ["first", "second", "asks", "hopeless", "behind"].map(task).concat()
        + "  - after: asks\n- [ ] Write the notes\n  - id: notes\n";
    let script = format!(
        r#"case $RATCHET_TASK_ID in
            asks) grep -q SQLite "$PROMPT" && echo 'Reading the schema' && sleep 2 && {HONEST} || echo 'Which database should I use?';;
            hopeless) touch broken;;
            *) {HONEST};;
        esac"#
    );
    let project = Fixture::with_settings(&backlog, &script, "check = 'test ! -e broken'", &settings);
    for (path, text) in [("app.py", APP), ("suite.csv", SUITE), (".gitignore", "*.log\n")] {
        project.write(path, text);
    }
    project.commit_all("Add the app");
    crash(&project);
    project.work(&["-j", "2"]).expect(1);
    project.ratchet(&["learn", "--cycles", "3"]);
    for score in ["8", "7.5", "8.5", "8"] {
        project.ratchet(&["score", score]).expect(0);
    }
    project.ratchet(&["evolve", "--cycles", "1"]).expect(0);
    (project, [fixer, pupil])
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn every_page_and_button_works_in_a_browser() {
    let ((project, _models), empty) = (after_a_night(), crate::env());
    let (served, served_empty) = (Served::start(&project, "serve"), Served::start(&empty, "serve"));
    let limited = Fixture::with_settings(&tasks(2), HONEST, "", "max_iterations = 1");
    let halted = Served::start(&limited, "run");
    let mut node = project.command("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/web/dashboard.cjs")).args([
        &served.url,
        &served_empty.url,
        &halted.url,
    ]);
    node.env("NODE_PATH", tools().join("browser/node_modules"))
        .env("SCREENSHOTS", tools().join("screenshots"));
    Ran::from(node.output().unwrap()).expect(0).says("all buttons work");
    assert_eq!(project.read("app.py"), APP, "the fix was approved, and then reverted");
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_fault() {
    let (project, _models) = after_a_night();
    let served = Served::start(&project, "serve");
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance";
    let mut run = project.command(tools().join("schemathesis/bin/schemathesis"));
    run.current_dir(project.home()).args([
        "run",
        &format!("{}/openapi.json", served.url),
        "--checks",
        checks,
    ]);
    // The two streams never end.
    run.args([
        "--exclude-path",
        "/logs",
        "--exclude-path",
        "/api/events",
        "--max-examples",
        "15",
        "--seed",
        "1",
        "--no-color",
    ]);
    run.args(["--phases", "examples,coverage,fuzzing"]);
    println!("{}", Ran::from(run.output().unwrap()).expect(0));
}
