use serde_json::json;

use super::client::Client;
use super::{BACKLOG, project};

#[test]
fn the_server_makes_no_state_until_a_tool_is_called() {
    let env = project();
    let listing = Client::start(&env).request("tools/list", json!({}));
    let names = listing["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
    assert_eq!(names.filter(|name| name.starts_with("autopilot_")).count(), 10);
    assert!(!env.root.join(".git/ratchet").exists());
    env.ratchet(&["mcp"]).expect(0);
}

#[test]
fn iterations_are_counted_and_their_limit_holds() {
    let env = project();
    let mut client = Client::start(&env);
    client.refuses("autopilot_config", json!({ "maxIterations": 1001 }), "from 1 to 1000");
    client.refuses("autopilot_config", json!({ "taskSources": ["files"] }), "file-checklist");
    let config =
        client.call("autopilot_config", json!({ "maxIterations": 2, "taskSources": ["file-checklist"] }));
    assert_eq!(
        config,
        json!({ "maxIterations": 2, "timeoutMinutes": 240, "taskSources": ["file-checklist"] })
    );
    assert_eq!(client.ask("autopilot_predict")["iterations"], 0);

    client.ask("autopilot_enable");
    assert_eq!(client.ask("autopilot_predict")["action"], "Work on: Make one");
    assert_eq!(client.call("autopilot_log", json!({ "entry": "Began" }))["wakeup"]["delaySeconds"], 270);
    assert_eq!(client.ask("autopilot_predict")["iterations"], 2);
    assert!(client.call("autopilot_log", json!({ "entry": "Went on" }))["wakeup"].is_null());
    for _ in 0..2 {
        assert_eq!(client.ask("autopilot_predict")["action"], "none");
    }
    let status = client.ask("autopilot_status");
    assert_eq!((&status["enabled"], &status["stopReason"]), (&json!(false), &json!("max_iterations")));
    let log = client.call("autopilot_log", json!({ "last": 3 }));
    assert_eq!([0, 1, 2].map(|at| log[at]["event"].as_str().unwrap()), ["iteration", "note", "disabled"]);

    assert_eq!(client.ask("autopilot_reset"), json!({ "reset": true, "iterations": 0 }));
    assert_eq!(client.ask("autopilot_predict")["taskId"], "one");
}

#[test]
fn the_time_limit_holds() {
    let env = project();
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    let store = rusqlite::Connection::open(env.root.join(".git/ratchet/ratchet.db")).unwrap();
    let age = "UPDATE state SET value = json_set(value, '$.started', '2020-01-01T00:00:00Z') WHERE key = 'autopilot.state'";
    store.execute(age, []).unwrap();
    assert_eq!(client.ask("autopilot_predict")["stopReason"], "timeout");
}

#[test]
fn eight_parallel_callers_lose_no_count() {
    let env = project();
    let mut client = Client::start(&env);
    client.call("autopilot_config", json!({ "maxIterations": 1000 }));
    client.ask("autopilot_enable");
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut client = Client::start(&env);
                (0..25).for_each(|_| drop(client.ask("autopilot_predict")));
            });
        }
    });
    assert_eq!(client.ask("autopilot_status")["iterations"], 200);
}

#[test]
fn progress_follows_the_backlog_and_damage_is_never_completion() {
    let env = project();
    let mut client = Client::start(&env);
    for done in [0, 1, 2, 1, 3] {
        env.write("TODO.md", BACKLOG.replacen("[ ]", "[x]", done));
        assert_eq!(client.ask("autopilot_status")["tasks"]["completed"], done);
        std::thread::sleep(std::time::Duration::from_millis(25));
        assert_eq!(client.ask("autopilot_predict")["remaining"], 3 - done);
    }
    let page =
        client.call("autopilot_progress", json!({ "offset": 1, "limit": 1 }))["bySource"]["file-checklist"]
            .take();
    assert_eq!((&page["tasks"][0]["subject"], &page["nextOffset"]), (&json!("Make two"), &json!(2)));

    env.write("TODO.md", "- [x] Make one\n- [");
    for tool in ["autopilot_status", "autopilot_progress", "autopilot_predict"] {
        client.refuses(tool, json!({}), "TODO.md:2");
    }
    env.write("TODO.md", "");
    assert_eq!(client.ask("autopilot_status")["tasks"], json!({ "completed": 0, "total": 0, "percent": 0 }));
}

#[test]
fn tasks_made_over_mcp_join_the_graph_and_cannot_be_declared_done() {
    let env = project();
    env.write("TODO.md", BACKLOG.replace("[ ]", "[x]"));
    let mut client = Client::start(&env);
    client.refuses("task_create", json!({ "subject": "Late", "dependsOn": ["tree"] }), "`three`");
    client.refuses("task_create", json!({}), "needs a title");
    client.call(
        "task_create",
        json!({ "type": "feature", "description": "Low\nMore words", "priority": "low" }),
    );
    let made =
        client.call("task_create", json!({ "subject": "High", "priority": "high", "dependsOn": ["three"] }));
    assert_eq!((&made["taskId"], &made["status"]), (&json!("task-2"), &json!("pending")));
    assert_eq!(client.ask("autopilot_predict")["action"], "Work on: High");

    client.refuses("task_update", json!({ "taskId": "task-2", "status": "completed" }), "task_complete");
    client.refuses("task_update", json!({ "taskId": "one", "status": "cancelled" }), "TODO.md");
    client.call("task_update", json!({ "taskId": "task-2", "status": "cancelled" }));
    client.call("task_update", json!({ "taskId": "task-1", "status": "failed" }));
    assert_eq!(client.ask("autopilot_status")["tasks"], json!({ "completed": 3, "total": 5, "percent": 60 }));
    assert_eq!(client.call("task_list", json!({ "status": "failed" }))["tasks"][0]["subject"], "Low");
}

#[test]
fn no_command_can_be_set_that_would_run_outside_the_sandbox() {
    let env = project();
    env.write("ratchet.toml", "[sandbox]\nenabled = false\n");
    let mut client = Client::start(&env);
    client.refuses("task_create", json!({ "subject": "A", "check": "true" }), "sandbox is off");
    let fix = json!({ "fingerprint": "f", "file": "a.py", "description": "d", "find": "a", "replace": "b", "reproduction": "1" });
    client.refuses("evolve_submit", fix, "sandbox is off");
}

#[test]
fn nothing_of_a_task_or_a_source_goes_missing_in_silence() {
    let env = project();
    env.write("TODO.md", "- [x] Early\n  - id: early\n");
    let mut client = Client::start(&env);
    let subject = format!("{} and the last words", "word ".repeat(100));
    let made = client.call("task_create", json!({ "subject": subject, "after": ["early"] }));
    assert_eq!(made["dependsOn"], json!(["early"]));
    assert!(client.ask("autopilot_predict")["instructions"].as_str().unwrap().contains("the last words"));

    client.call("autopilot_config", json!({ "taskSources": ["swarm-tasks"] }));
    env.ratchet(&["tasks"]).expect(0).says("`file-checklist` is not read");
}
