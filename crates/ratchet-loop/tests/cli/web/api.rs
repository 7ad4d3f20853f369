//! The routes and their keys.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use ratchet_testkit::model_server::{ModelServer, Step};
use ratchet_testkit::{TestEnv, wait_until};
use reqwest::Method;
use serde_json::{Value, json};

use super::{SUITE, Served, answer};
use crate::work::{Fixture, HONEST, task, tasks};

fn learner() -> (TestEnv, ModelServer) {
    let (env, model) = (crate::env(), ModelServer::script([Step::text("green")]));
    env.write("suite.csv", SUITE);
    env.write(
        "ratchet.toml",
        format!("[learn]\nsuite = 'suite.csv'\nmodel = 'main'\n{}", model.settings("main")),
    );
    (env, model)
}

#[track_caller]
fn has_keys(value: &Value, keys: &str) {
    keys.split(' ').for_each(|key| assert!(value.get(key).is_some(), "no `{key}` in {value}"));
}

#[test]
fn the_orchestrators_routes_have_its_keys() {
    let (env, _model) = learner();
    let served = Served::start(&env, "serve");
    assert_eq!(served.get("/autonomous/status")["running"], false);

    let cycle = served.post("/autonomous/run-cycle", "", 200);
    has_keys(&cycle, "score prevScore trend lessonsAdded instinctsUpdated durationMs timestamp");
    assert_eq!((&cycle["failedCases"], &cycle["totalCases"]), (&json!(2), &json!(3)));
    let eval = served.post("/eval", "", 200);
    has_keys(&eval, "timestamp score passedCount totalCount avgLatencyMs");
    has_keys(&eval["results"][0], "id name score passed latencyMs weight");
    has_keys(&served.get("/eval"), "latest history trend weakAreas cases");
    has_keys(&served.get("/autonomous/status"), "cycleCount lastCycleAt lastScore trend recentCycles");
    has_keys(&served.get("/autonomous/status")["weakAreas"][0], "id name avgScore");
    has_keys(&served.get("/insights"), "evalScore trend weakAreas lessonCount instinctCount usage");
    has_keys(&served.post("/instincts/prune", "", 200), "pruned remaining");
    assert!(served.post("/instincts/evolve", "", 200).is_array());

    assert_eq!(served.post("/autonomous/start", "", 200), json!({"started": true, "intervalMs": 600_000}));
    assert_eq!(served.get("/autonomous/status")["running"], true);
    assert_eq!(served.post("/autonomous/stop", "", 200), json!({"stopped": true}));
    assert_eq!(served.post("/autonomous/start", r#"{"intervalMs": 300000}"#, 200)["intervalMs"], 300_000);
}

#[test]
fn a_lesson_is_added_recalled_and_deleted() {
    let env = crate::env();
    let served = Served::start(&env, "serve");
    served.post("/lessons", r#"{"issue": "no fix"}"#, 400);
    let lesson = served.post(
        "/lessons",
        r#"{"issue": "Migration locks the orders table", "fix": "Create the index concurrently"}"#,
        200,
    );
    has_keys(&lesson, "id issue cause fix stack tags occurrences created updated");
    has_keys(
        &served.get("/instincts")[0],
        "id pattern context tags confidence evidence uses successes failures created updated",
    );
    let recalled = served.get("/api/recall?input=write+a+migration+for+the+orders+table");
    assert!(recalled["prompt"].as_str().unwrap().contains("concurrently"));

    let path = format!("/lessons/{}", lesson["id"].as_str().unwrap());
    assert_eq!(answer(served.request(Method::DELETE, &path), 200)["deleted"], true);
    answer(served.request(Method::DELETE, &path), 404);
    assert_eq!((served.get("/lessons"), served.get("/instincts")), (json!([]), json!([])));
}

#[test]
fn bad_requests_name_their_cause() {
    let env = crate::env();
    let served = Served::start(&env, "serve");
    let too_large = format!(r#"{{"issue": "{}"}}"#, "x".repeat(300 << 10));
    for (path, body, status, cause) in [
        ("/autonomous/start", r#"{"intervalMs": -5}"#, 400, "intervalMs"),
        ("/autonomous/start", r#"{"intervalMs": "soon"}"#, 400, "intervalMs"),
        ("/autonomous/start", r#"{"intervalMs": "#, 400, "JSON"),
        ("/autonomous/start", "", 400, "nothing is named to be tested"),
        ("/api/scores", r#"{"value": 11}"#, 400, "0 to 10"),
        ("/lessons", &too_large, 413, "256 KiB"),
        ("/api/loops/other/start", "", 404, "other"),
        ("/api/tasks/none/skip", "", 404, "none"),
        ("/api/tasks", "", 405, "method"),
    ] {
        let error = served.post(path, body, status)["error"].to_string();
        assert!(error.contains(cause), "{path}: {error}");
    }
    answer(served.request(Method::GET, "/api/attempts?limit=0"), 400);
}

#[test]
fn tasks_come_in_pages_and_events_resume() {
    let project = Fixture::new(&tasks(3), HONEST);
    project.work(&[]).expect(0);
    let served = Served::start(&project, "serve");
    let page = served.get("/api/tasks?offset=1&limit=1");
    assert_eq!(
        (&page["total"], &page["items"][0]["id"], page["items"].get(1)),
        (&json!(3), &json!("t2"), None)
    );
    assert!(served.get("/api/attempts/1")["diff"].as_str().unwrap().contains("t1.txt"));

    let landed = served.get("/api/journal?subject=t2")[1].clone();
    let stream = served.request(Method::GET, "/api/events").header("Last-Event-ID", landed["id"].to_string());
    let lines = BufReader::new(stream.send().unwrap()).lines().map(Result::unwrap);
    let mut events =
        lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    assert_eq!(events.next().unwrap()["id"], landed["id"].as_i64().unwrap() + 1);
    served.post("/api/tasks/t3/undo", "", 200);
    assert_eq!(events.find(|event| event["type"] == "task_undone").unwrap()["subject"], "t3");
}

#[test]
fn the_variable_starts_learning_and_logs_streams_its_events() {
    let (mut env, _model) = learner();
    env.set("ENABLE_AUTONOMOUS_LOOP", "true");
    let served = Served::start(&env, "serve");
    wait_until("a cycle has run", || served.get("/autonomous/status")["cycleCount"] == 1);
    served.post("/eval", "", 200);
    served.post("/autonomous/stop", "", 200);
    let lines = BufReader::new(served.request(Method::GET, "/logs?after=0").send().unwrap())
        .lines()
        .map(Result::unwrap);
    let events = lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let kinds: Vec<_> =
        events.map(|event| event["type"].clone()).take_while(|kind| kind != "autonomous_stopped").collect();
    for kind in ["autonomous_started", "eval_complete", "cycle_complete"] {
        assert!(kinds.contains(&json!(kind)), "{kinds:?}");
    }
}

#[test]
fn it_shows_and_stops_a_loop_of_another_process() {
    let project = Fixture::new(&task("a"), r#"echo thinking hard; touch "$NOTES/started"; sleep 600"#);
    let run = project.start(&[]);
    project.await_signal("started");
    let served = Served::start(&project, "serve");
    assert_eq!(served.get("/api/status")["loops"]["work"]["running"], true);
    wait_until("its output shows", || served.page("/work").contains("thinking hard"));
    served.post("/api/loops/work/start", "", 409);
    assert_eq!(served.post("/api/loops/work/stop", "", 200)["running"], false);
    run.finish().expect(130);
}

#[test]
fn a_loop_that_cannot_start_leaves_the_others_running() {
    let (env, _model) = learner();
    env.write("TODO.md", task("a"));
    let served = Served::start(&env, "run");
    wait_until("a cycle has run", || served.get("/autonomous/status")["cycleCount"] == 1);
    assert_eq!(served.get("/api/status")["loops"]["work"]["running"], false);

    let port = served.url.rsplit(':').next().unwrap();
    let second = env.ratchet_command(&["serve"]).env("PORT", port).stdin(Stdio::null()).output().unwrap();
    ratchet_testkit::Ran::from(second).expect(2).says(&format!("port {port} is in use")).says("--port");
}
