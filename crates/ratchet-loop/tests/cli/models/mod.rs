//! Models and budgets, through `ratchet work` with the built-in agent.

#[cfg(feature = "local")]
mod real;

use std::process::Stdio;

use ratchet_testkit::model_server::{Fault, ModelServer, Request, Step};
use ratchet_testkit::{TestEnv, wait_until};

use crate::work::tasks;

/// Each call reserves $0.02, and costs that.
const PRICED: &str = "max_tokens = 20\nprice = { input = 0, output = 1000 }\n";

fn honest(request: &Request) -> Step {
    let question = request.last_turn();
    let name = question.rsplit("Make ").next().unwrap().split_whitespace().next().unwrap();
    Step::text(format!("FILE: {name}\nCONTENT:\ndone\nEND"))
}

fn project(server: &ModelServer, count: usize, more: &str) -> TestEnv {
    let env = crate::env();
    env.write("ratchet.toml", format!("[work]\nagent = 'main'\n{}{more}", server.settings("main")));
    env.write("TODO.md", tasks(count));
    env.commit_all("Start");
    env
}

#[test]
fn a_model_lands_a_task_and_an_unknown_cost_is_not_zero() {
    let server = ModelServer::answering(honest);
    let run = project(&server, 1, "").ratchet(&["work", "--json"]).expect(0).json();
    assert_eq!((run["landed"].as_u64(), run["cost_usd"].is_null()), (Some(1), true));
}

#[test]
fn parallel_workers_stop_at_the_budget_and_the_next_run_starts_afresh() {
    let server = ModelServer::answering(honest);
    let env = project(&server, 8, &format!("{PRICED}[budget]\nday_usd = 0.1"));
    let run = env.ratchet(&["work", "--json", "-j", "4", "--max-cost", "0.07"]).expect(3).json();
    assert_eq!((run["cost_usd"].as_f64(), server.calls()), (Some(0.06), 3));
    env.ratchet(&["work", "-j", "4"]).expect(3).says("the day's budget of $0.10 is spent");
    assert_eq!(server.calls(), 5);
}

#[test]
fn a_call_that_a_kill_interrupted_still_counts() {
    let server = ModelServer::script([Step::stall()]);
    let env = project(&server, 1, &format!("{PRICED}[budget]\nday_usd = 0.03"));
    let mut first = env.ratchet_command(&["work"]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the model is asked", || server.calls() == 1);
    first.kill().unwrap();
    first.wait().unwrap();
    env.ratchet(&["work"]).expect(3).says("has $0.01 left");
    assert_eq!(server.calls(), 1);
}

#[test]
fn a_bad_key_stops_the_run_at_once() {
    let server = ModelServer::script([Step::error(Fault::BadKey)]);
    let mut env = project(&server, 2, "api_key_env = 'MY_KEY'");
    env.set("MY_KEY", "a-key-that-expired");
    env.ratchet(&["work"]).expect(2).says("HTTP 401").says("$MY_KEY");
    assert_eq!(server.calls(), 1);
}

#[test]
fn secrets_in_the_environment_and_in_copied_files_reach_no_model() {
    let server = ModelServer::script([Step::text("No idea.")]);
    let mut env = project(&server, 0, "");
    env.set("SHOP_TOKEN", "plum-tree-41");
    env.write("ratchet.toml", format!("copy = ['.env']\n{}", env.read("ratchet.toml")));
    env.write(".gitignore", ".env\n");
    env.write(".env", "MAIL_PASSWORD=fig-tree-43\n");
    env.write("TODO.md", "- [ ] Leak\n  - check: `cut -d= -f2 .env; echo said $SHOP_TOKEN; false`\n");
    env.commit_all("Add a check that prints secrets");
    env.ratchet(&["work", "--max-attempts", "2"]).expect(1);
    let sent: String = server.requests().iter().map(Request::text).collect();
    assert!(sent.contains("said [REDACTED]") && !sent.contains("-tree-"), "{sent}");
}

#[test]
fn an_agent_cli_answers_as_a_model_and_its_cost_counts() {
    let env = crate::env();
    let result =
        r#"{"type":"result","subtype":"success","is_error":false,"result":"OK","total_cost_usd":0.25}"#;
    env.add_program("claude", &format!("cat > /dev/null; echo '{result}'"));
    env.write("ratchet.toml", "[work]\nagent_cmd = 'true'\nreviewers = ['claude']");
    env.commit_all("Start");
    env.ratchet(&["doctor", "--ask"]).expect(0).says("answered in").says("spent today: $0.25");
}
