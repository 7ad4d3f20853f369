use ratchet_testkit::model_server::{ModelServer, Step};
use serde_json::json;

use super::client::Client;
use super::{BACKLOG, project};
use crate::backlog::listed;

#[test]
fn a_task_is_ticked_on_a_pass_and_nothing_is_committed_or_staged() {
    let env = project();
    env.write("staged", "mine");
    env.git(&["add", "staged"]);
    let (head, index) = (env.git(&["rev-parse", "HEAD"]), env.git(&["ls-files", "--stage"]));
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    client.refuses("task_complete", json!({ "taskId": "two" }), "comes after one");
    for name in ["one", "two", "three"] {
        assert_eq!(client.ask("autopilot_predict")["taskId"], name);
        env.write(name, "");
        let done = client.call("task_complete", json!({ "taskId": name }));
        assert_eq!((&done["outcome"], &done["proof"]), (&json!("passed"), &json!("checked")), "{done}");
    }
    assert_eq!(env.read("TODO.md"), BACKLOG.replace("[ ]", "[x]"));
    assert_eq!((env.git(&["rev-parse", "HEAD"]), env.git(&["ls-files", "--stage"])), (head, index));
    assert_eq!(client.ask("autopilot_status")["iterations"], 3);
    assert_eq!(client.ask("autopilot_learn")["patterns"][0], "3 of 3 first attempts passed");
    client.refuses("task_complete", json!({ "taskId": "one" }), "done already");
}

#[test]
fn the_box_stays_open_whatever_the_agent_tries_and_the_task_is_then_parked() {
    let env = project();
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    env.write("TODO.md", BACKLOG.replacen("[ ]", "[x]", 1));
    assert_eq!(client.call("task_complete", json!({ "taskId": "one" }))["outcome"], "failed");
    assert_eq!(env.read("TODO.md"), BACKLOG);

    env.write("one", "");
    env.write("broken", "");
    env.write("ratchet.toml", "check = \"true\"\n");
    client.ask("autopilot_enable");
    assert_eq!(client.ask("task_complete")["outcome"], "failed");

    std::fs::remove_file(env.root.join("one")).unwrap();
    std::fs::remove_file(env.root.join("broken")).unwrap();
    env.write("TODO.md", BACKLOG.replace("test -f one", "test -f TODO.md"));
    client.ask("autopilot_predict");
    assert_eq!(client.ask("task_complete")["outcome"], "parked");
    assert_eq!(listed(&env, "status"), ["parked", "open", "open"]);
    assert_eq!(client.ask("autopilot_predict")["action"], "none");
    client.refuses("task_complete", json!({ "taskId": "one" }), "parked");
    assert_eq!(
        client.call("autopilot_history", json!({ "query": "ONE failed" }))["results"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn the_reviewer_sees_only_what_changed_since_the_task_was_handed_out() {
    let env = project();
    let reviewer = ModelServer::script([Step::text("APPROVED: yes\nREASON: It greets.")]);
    env.write(
        "ratchet.toml",
        format!("check = \"true\"\n[work]\nreviewers = [\"judge\"]\n{}", reviewer.settings("judge")),
    );
    env.write("TODO.md", "- [ ] Greet\n");
    env.write("draft.txt", "the user's own words");
    let mut client = Client::start(&env);
    client.ask("autopilot_predict");
    env.write("greeting.txt", "hello there");
    assert_eq!(client.ask("task_complete")["proof"], "reviewed");
    let shown = reviewer.requests()[0].text();
    assert!(shown.contains("hello there") && !shown.contains("own words"), "{shown}");
}

#[test]
fn without_proof_it_waits_and_approving_only_ticks() {
    let env = project();
    env.write("TODO.md", "- [ ] Greet\n  - id: greet\n");
    env.commit_all("Plan");
    let head = env.git(&["rev-parse", "HEAD"]);
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    env.write("greeting.txt", "hello");
    assert_eq!(client.ask("task_complete")["outcome"], "waiting");
    assert_eq!(listed(&env, "status"), ["waiting"]);
    env.ratchet(&["approve", "greet"]).expect(0);
    assert!(env.read("TODO.md").starts_with("- [x]"));
    assert_eq!(env.git(&["rev-parse", "HEAD"]), head);
}

#[test]
fn a_task_that_asks_for_more_than_was_handed_out_is_not_ticked() {
    let env = project();
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    env.write("one", "");
    env.write("TODO.md", BACKLOG.replace("test -f one", "test -s one"));
    assert_eq!(client.ask("task_complete")["outcome"], "waiting");
    assert_eq!(listed(&env, "status"), ["waiting", "open", "open"]);
}

#[test]
fn a_box_that_the_agent_ticked_does_not_outlast_a_gate_that_cannot_run() {
    let env = project();
    env.write("ratchet.toml", "check = \"true\"\n[work]\nreviewers = [\"absent\"]\n");
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    env.write("TODO.md", BACKLOG.replacen("[ ]", "[x]", 1));
    client.refuses("task_complete", json!({}), "absent");
    assert_eq!(env.read("TODO.md"), BACKLOG);
}

#[test]
fn work_on_a_task_that_was_never_handed_in_still_meets_the_gate() {
    let env = project();
    let reviewer = ModelServer::script([Step::text("APPROVED: yes\nREASON: It is done.")]);
    env.write(
        "ratchet.toml",
        format!("check = \"true\"\n[work]\nreviewers = [\"judge\"]\n{}", reviewer.settings("judge")),
    );
    env.write("TODO.md", "- [ ] First\n- [ ] Second\n");
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    env.write("one.txt", "for the first");
    env.write("TODO.md", "- [x] First\n- [ ] Second\n");
    assert_eq!(client.ask("autopilot_predict")["action"], "Work on: Second");
    env.write("two.txt", "for the second");
    assert_eq!(client.ask("task_complete")["outcome"], "passed");
    let shown = reviewer.requests()[0].text();
    assert!(shown.contains("for the first") && shown.contains("for the second"), "{shown}");
}
