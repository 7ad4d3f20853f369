use serde_json::json;

use super::client::{Client, hook, stop};
use super::project;

#[test]
fn it_blocks_with_each_task_until_all_are_done() {
    let env = project();
    assert_eq!(stop(&env, "a"), None);
    assert!(!env.root.join(".git/ratchet").exists());
    let mut client = Client::start(&env);
    client.ask("autopilot_enable");
    for name in ["one", "two", "three"] {
        assert!(stop(&env, "a").unwrap().contains(&format!("Make {name}")));
        client.ask("autopilot_predict");
        env.write(name, "");
        client.ask("task_complete");
    }
    assert_eq!(stop(&env, "a"), None);
    let status = client.ask("autopilot_status");
    assert_eq!((&status["enabled"], &status["iterations"]), (&json!(false), &json!(3)));
}

#[test]
fn it_lets_go_at_a_limit_on_a_stall_and_on_an_error() {
    let env = project();
    let mut client = Client::start(&env);
    let blocks = || std::iter::from_fn(|| stop(&env, "a")).take(20).count();
    client.ask("autopilot_enable");
    assert_eq!((blocks(), blocks()), (5, 0));
    assert_eq!(client.ask("autopilot_status")["stalled"], true);
    client.call("autopilot_config", json!({ "maxIterations": 2 }));
    client.ask("autopilot_enable");
    assert_eq!(blocks(), 2);

    client.ask("autopilot_enable");
    env.write("TODO.md", "- [");
    for (input, words) in
        [(r#"{"session_id": "a"}"#, "TODO.md:1"), ("{", "not a stop event"), ("", "not a stop event")]
    {
        let answer = hook(&env, input);
        assert!(
            answer["decision"].is_null() && answer["systemMessage"].as_str().unwrap().contains(words),
            "{answer}"
        );
    }
}

#[test]
fn it_holds_only_the_conversation_that_enabled_it() {
    let mut env = project();
    env.write("../other", "talk about something else");
    let enabled = Client::start(&env).ask("autopilot_enable");
    env.write("../mine", enabled.to_string());
    assert_eq!(
        [stop(&env, "other"), stop(&env, "mine"), stop(&env, "new")].map(|why| why.is_some()),
        [false, true, false]
    );

    env.set("CLAUDE_CODE_SESSION_ID", "named");
    Client::start(&env).ask("autopilot_enable");
    assert_eq!(
        [stop(&env, "new"), stop(&env, "mine"), stop(&env, "named")].map(|why| why.is_some()),
        [false, false, true]
    );
    env.set("RATCHET_TASK_ID", "one");
    assert_eq!(stop(&env, "named"), None);
}
