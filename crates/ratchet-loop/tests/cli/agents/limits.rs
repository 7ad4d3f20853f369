//! Outages, quotas and budgets, with a script that prints what Claude Code does.

use ratchet_testkit::TestEnv;
use serde_json::{Value, json};

use super::{assert_landed, project};

/// The script's runs are counted in `~/notes/runs`, if that folder may be written.
pub fn add_claude(env: &TestEnv, script: &str) {
    let preamble = "[ \"$1\" = -p ] || exit 0\ncat > /dev/null\necho run >> ~/notes/runs";
    env.add_program("claude", &format!("{preamble}\n{script}"));
}

fn print(event: Value) -> String {
    format!("cat <<'END'\n{event}\nEND\n")
}

fn success(words: &str) -> String {
    print(json!({"type": "result", "is_error": false, "result": words, "total_cost_usd": 0.25}))
}

fn quota(info: Value) -> String {
    print(json!({"type": "rate_limit_event", "rate_limit_info": info}))
}

fn tomorrow() -> i64 {
    jiff::Timestamp::now().as_second() + 24 * 3600
}

const NOTES: &str = "[sandbox]\nwrite = [\"~/notes\"]\n";

fn runs(env: &TestEnv) -> usize {
    env.read(env.home().join("notes/runs")).lines().count()
}

/// With a second agent to fall back on, a limit shows without a wait. That one also writes `by-codex`.
fn with_fallback(settings: &str) -> TestEnv {
    let env = project(&format!("{NOTES}[work]\nfallback = [\"codex\"]\nmax_attempts = 1\n{settings}"));
    env.add_program("codex", "[ \"$1\" != exec ] || touch $RATCHET_TASK_ID.txt by-codex");
    env
}

#[test]
fn talk_of_rate_limits_in_a_success_causes_no_wait() {
    let prose = "API Error: 429 is handled now. You've hit your usage limit, rate limit resets 2am (UTC).";
    let env = with_fallback("");
    add_claude(&env, &format!("touch hello.txt; echo \"{prose}\" >&2\n{}", success(prose)));
    let summary = env.ratchet(&["work", "--json"]).expect(0).json();
    assert_eq!((&summary["iterations"], &summary["cost_usd"]), (&json!(1), &json!(0.25)));
    assert!(!env.root.join("by-codex").exists());

    let env = project("");
    env.ratchet(&["work", "--agent-cmd", &format!("echo \"{prose}\"; touch hello.txt")]).expect(0);
    assert_landed(&env);
}

#[test]
fn a_bad_key_ends_the_run_before_the_retries_do() {
    let env = project(NOTES);
    let retry =
        |n| print(json!({"type": "system", "subtype": "api_retry", "attempt": n, "error_status": 401}));
    add_claude(&env, &format!("{}{}sleep 300", retry(1), retry(2)));
    env.ratchet(&["work"]).expect(2).says("log in");
    assert_eq!(runs(&env), 1);
    assert_eq!(env.ratchet(&["tasks", "--json"]).json()[0]["status"], "open");
}

#[test]
fn a_usage_limit_spends_no_attempt() {
    let env = with_fallback("");
    let refusal = print(json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "No"}));
    add_claude(
        &env,
        &format!("{}{refusal}exit 1", quota(json!({"status": "rejected", "resetsAt": tomorrow()}))),
    );
    env.ratchet(&["work"]).expect(0);
    assert!(env.root.join("by-codex").exists());
}

#[test]
fn overage_is_entered_only_when_allowed() {
    let overage = quota(json!({"status": "rejected", "resetsAt": tomorrow(), "isUsingOverage": true}));
    for (allowed, then) in [(false, "sleep 300"), (true, "touch hello.txt")] {
        let env = with_fallback(&format!("[budget]\nallow_overage = {allowed}\n"));
        add_claude(&env, &format!("{overage}{then}\n{}", success("Done")));
        env.ratchet(&["work"]).expect(0);
        assert_eq!(env.root.join("by-codex").exists(), !allowed);
    }
}

#[test]
fn the_weekly_reserve_is_left_and_its_dollars_are_notional() {
    let env = with_fallback("");
    env.write("TODO.md", env.read("TODO.md") + "- [ ] More\n  - id: more\n  - check: `test -f more.txt`\n");
    env.commit_all("Add a task");
    let week = json!({"status": "allowed", "unifiedWindows": {"seven_day": {"utilization": 0.85, "resetsAt": tomorrow()}}});
    add_claude(&env, &format!("touch $RATCHET_TASK_ID.txt\n{}{}", quota(week), success("Done")));
    env.ratchet(&["work"]).expect(0).says("notional").says("budget.weekly_reserve");
    assert_eq!(runs(&env), 1);
}

#[test]
fn an_agent_is_ended_when_it_has_spent_the_budget() {
    let env = project(&format!("{NOTES}[budget.prices.dear]\ninput = 10.0\noutput = 10.0\n"));
    let init = print(json!({"type": "system", "subtype": "init", "model": "dear"}));
    let usage = json!({"type": "assistant", "message": {"id": "1", "usage": {"input_tokens": 300_000}}});
    add_claude(&env, &format!("{init}{}sleep 300", print(usage)));
    let summary = env.ratchet(&["work", "--json", "--max-cost", "2"]).expect(3).json();
    assert_eq!((summary["cost_usd"].as_f64(), runs(&env)), (Some(3.0), 1));
}

/// Calls a tool after each request, which costs $1 at the price of the newest Opus, until it is ended.
const ENDLESS: &str = r#"echo '{"type": "system", "subtype": "init", "model": "claude-opus-9"}'
    for n in $(seq 30); do
        echo '{"type": "assistant", "message": {"id": "'$n'", "usage": {"input_tokens": 249990},
            "content": [{"type": "tool_use"}]}}' | tr -d '\n'; echo
        sleep 0.3; echo '{"type": "user"}'
    done"#;

#[test]
fn parallel_agents_on_an_unlisted_model_stay_within_the_budget() {
    let env = project(NOTES);
    env.write("TODO.md", crate::work::tasks(3));
    env.commit_all("Add tasks");
    add_claude(&env, ENDLESS);
    let summary = env.ratchet(&["work", "--json", "-j", "3", "--max-cost", "12"]).expect(3).json();
    assert!((5.0..=12.0).contains(&summary["cost_usd"].as_f64().unwrap()), "{summary}");
}

#[test]
fn a_last_answer_is_not_thrown_away_for_the_budget() {
    let env = project(NOTES);
    let init = print(json!({"type": "system", "subtype": "init", "model": "claude-opus-5-5"}));
    let message = json!({"usage": {"input_tokens": 50_000}, "content": [{"type": "text", "text": "Done"}]});
    let answer = print(json!({"type": "assistant", "message": message}));
    add_claude(&env, &format!("{init}{answer}sleep 0.3; touch hello.txt\n{}", success("Done")));
    env.ratchet(&["work", "--max-cost", "0.3"]).expect(0);
    assert_landed(&env);
}

#[test]
fn a_failure_before_any_answer_spends_no_attempt() {
    let refusal = |status| {
        print(json!({"type": "result", "is_error": true, "api_error_status": status, "result": "No"}))
            + "exit 1"
    };
    let env = with_fallback("");
    add_claude(&env, &refusal(404));
    env.ratchet(&["work"]).expect(2).says("claude cannot use its model");
    add_claude(&env, &refusal(400));
    env.ratchet(&["work"]).expect(0);
    assert!(env.root.join("by-codex").exists());
}

#[test]
fn a_key_is_not_held_to_the_subscriptions_quota() {
    let mut env = with_fallback("");
    let week = json!({"unifiedWindows": {"seven_day": {"utilization": 0.9, "resetsAt": tomorrow()}}});
    add_claude(&env, &format!("touch $RATCHET_TASK_ID.txt\n{}{}", quota(week), success("Done")));
    env.ratchet(&["work"]).expect(0);
    env.write("TODO.md", env.read("TODO.md") + "- [ ] More\n  - id: more\n  - check: `test -f more.txt`\n");
    env.set("ANTHROPIC_API_KEY", "dummy");
    env.ratchet(&["work"]).expect(0);
    assert_eq!(runs(&env), 2);
}

#[test]
fn an_agent_is_marked_as_ratchets_and_not_as_its_parents() {
    let mut env = project(NOTES);
    env.set("CLAUDECODE", "1");
    env.set("GIT_INDEX_FILE", env.root.join(".git/index"));
    add_claude(&env, "echo \"$RATCHET_TASK_ID $CLAUDECODE$GIT_INDEX_FILE\" > hello.txt");
    env.ratchet(&["work"]).expect(0);
    assert_eq!(env.read("hello.txt"), "hello \n");
}

#[test]
fn a_cli_that_cannot_start_stops_the_run_and_parks_nothing() {
    let env = project(NOTES);
    add_claude(&env, "echo \"error: unknown option '--verbose'\" >&2; exit 1");
    env.ratchet(&["work"]).expect(2).says("unknown option").says("npm install");
    assert_eq!((runs(&env), &env.ratchet(&["tasks", "--json"]).json()[0]["status"]), (1, &json!("open")));
}
