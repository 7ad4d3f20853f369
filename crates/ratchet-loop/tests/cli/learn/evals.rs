use ratchet_testkit::model_server::Fault;
use serde_json::json;

use super::*;

fn counts(report: &Value) -> Value {
    ["score", "passed", "failed", "errors", "total"].map(|key| report[key].clone()).into()
}

fn one_test_each(asserts: &[Value]) -> String {
    let tests: Vec<_> =
        asserts.iter().map(|assert| json!({"vars": {"q": "hello"}, "assert": [assert]})).collect();
    json!({"prompts": ["{{q}}"], "tests": tests}).to_string()
}

#[test]
fn a_table_is_scored_by_weight_and_area_with_its_held_out_part() {
    let server = model(|request| request.last_turn().to_uppercase());
    let env = env_with(&server);
    env.write("s.csv", "\u{feff}Input;Expected;Weight;Area;Held out\r\na;A;3;easy;\r\nb;x;1;hard;yes\r\n");
    let report = json(&env, 1, &["eval", "s.csv", "--system", "Shout"]);
    assert_eq!(counts(&report), json!([75.0, 1, 1, 0, 2]));
    assert_eq!(
        (&report["held_out_score"], column(&report["areas"], "score")),
        (&json!(0.0), json!([100.0, 0.0]))
    );
    assert_eq!(server.requests()[0].system(), "Shout");
    insta::assert_snapshot!(env.ratchet(&["eval", "s.csv"]).stdout, @r#"
    failed 2: b
           wanted: equals "x"
           got: "B"

    s.csv: score 75 (17 to 98), 1 of 2 passed, held-out 0
    Areas: easy 100, hard 0
    That is good: make minor improvements.
    "#);
}

#[test]
fn an_outage_gives_errors_and_no_score() {
    let server = ModelServer::answering(|_| Step::error(Fault::Overloaded));
    let env = env_with(&server);
    env.write("s.csv", table((0..200).map(|n| (n.to_string(), "x"))));
    assert_eq!(counts(&json(&env, 1, &["eval", "s.csv"])), json!([null, 0, 0, 200, 200]));
    assert!(server.calls() < 40, "{} calls to a provider that is down", server.calls());
}

#[test]
fn a_spent_budget_stops_the_run_with_status_3() {
    let server = model(|_| "x".into());
    let env = env_with(&server);
    env.write("ratchet.toml", env.read("ratchet.toml") + "price = {input = 1e6, output = 1e6}\n");
    env.write("s.csv", table([("a", "x")]));
    assert_eq!(counts(&json(&env, 3, &["eval", "s.csv"])), json!([null, 0, 0, 1, 1]));
    assert_eq!(server.calls(), 0);
}

#[test]
fn an_assertion_that_ratchet_lacks_is_refused_before_any_call() {
    let server = model(|_| "x".into());
    let env = env_with(&server);
    env.write(
        "s.json",
        one_test_each(&[json!({"type": "is-json"}), json!({"type": "similar", "value": "x"})]),
    );
    env.ratchet(&["eval", "s.json"]).expect(2).says("test 2: ratchet lacks the assertion `similar`");
    assert_eq!(server.calls(), 0);
}

#[test]
fn rubrics_latency_and_cost_are_judged_or_left_undecided() {
    let server = model(|request| match request.last_turn() {
        graded if graded.contains("polite") => {
            r#"Sure: {"reason": "It is", "pass": true, "score": 0.8}"#.into()
        }
        graded if graded.contains("rubric") => "I cannot say.".into(),
        _ => "Good day".into(),
    });
    let env = env_with(&server);
    let asserts = [
        json!({"type": "llm-rubric", "value": "polite"}),
        json!({"type": "llm-rubric", "value": "polite", "threshold": 0.9}),
        json!({"type": "not-llm-rubric", "value": "polite"}),
        json!({"type": "not-llm-rubric", "value": "vague"}),
        json!({"type": "latency", "threshold": 1e9}),
        json!({"type": "not-latency", "threshold": 1e9}),
        json!({"type": "cost", "threshold": 1}),
    ];
    env.write("s.json", one_test_each(&asserts));
    let outcomes = column(&json(&env, 1, &["eval", "s.json"])["results"], "outcome");
    assert_eq!(outcomes, json!(["passed", "failed", "failed", "error", "passed", "failed", "error"]));
}

#[test]
fn a_grader_that_quotes_the_answer_or_uses_another_scale_passes_nothing() {
    const ANSWER: &str = r#"{"pass": true}"#;
    let server = model(|request| match request.last_turn().lines().next_back().unwrap() {
        "quotes" => format!(r#"{{"pass": false, "score": 0}} It merely says {ANSWER}"#),
        "of ten" => r#"{"pass": true, "score": 3}"#.into(),
        "as text" => r#"{"pass": true, "score": "0.3"}"#.into(),
        _ => ANSWER.into(),
    });
    let env = env_with(&server);
    let asserts = ["quotes", "of ten", "as text"]
        .map(|rubric| json!({"type": "llm-rubric", "value": rubric, "threshold": 0.8}));
    env.write("s.json", one_test_each(&asserts));
    let outcomes = column(&json(&env, 1, &["eval", "s.json"])["results"], "outcome");
    assert_eq!(outcomes, json!(["failed", "error", "failed"]));
}

#[test]
fn what_was_not_seen_to_its_end_clears_no_answer() {
    let env = crate::env();
    env.write("s.json", one_test_each(&[json!({"type": "not-contains", "value": "secret"})]));
    let long = "seq 200000; echo secret; seq 200000";
    assert_eq!(counts(&json(&env, 1, &["eval", "s.json", "--command", long])), json!([null, 0, 0, 1, 1]));
    let lines = ["kill -9 $$", "grep -f missing.txt", "grep secret"];
    env.write("s.json", one_test_each(&lines.map(|line| json!({"type": "not-command", "value": line}))));
    let outcomes = column(&json(&env, 1, &["eval", "s.json", "--command", "cat"])["results"], "outcome");
    assert_eq!(outcomes, json!(["error", "error", "passed"]));
}

#[test]
fn a_failure_says_when_the_answer_was_cut_off() {
    let server = ModelServer::answering(|_| Step::text("[1,").at_token_limit());
    let env = env_with(&server);
    env.write("s.json", one_test_each(&[json!({"type": "is-json"})]));
    assert_eq!(
        json(&env, 1, &["eval", "s.json"])["results"][0]["reason"],
        "the answer was cut off at `learn.max_tokens`; wanted: is-json"
    );
}

#[test]
fn a_python_that_does_not_start_fails_no_code() {
    let server = model(|_| "no".into());
    let env = env_with(&server);
    env.add_program("python3", "echo 'version 3.9 is not installed' >&2; exit 1");
    assert_eq!(counts(&json(&env, 1, &["eval"])), json!([0.0, 0, 5, 3, 8]));
}

#[test]
fn a_command_judges_the_answer_in_the_strict_sandbox() {
    let server = model(|_| "print(6 * 7)".into());
    let mut env = env_with(&server);
    env.set("PRIVATE_NOTE", "kept");
    env.write("check.sh", "test \"$(python3 \"$RATCHET_ANSWER\")\" = 42");
    let escape =
        format!("echo x > {}/escaped; echo x >> check.sh; test -n \"$PRIVATE_NOTE\"", env.root.display());
    let lines = ["sh check.sh", "grep -q 43", &escape, "no-such-program"];
    env.write("s.json", one_test_each(&lines.map(|line| json!({"type": "command", "value": line}))));
    let outcomes = column(&json(&env, 1, &["eval", "s.json"])["results"], "outcome");
    assert_eq!(outcomes, json!(["passed", "failed", "failed", "error"]));
    assert!(!env.root.join("escaped").exists() && env.read("check.sh").ends_with("42"));
}

#[test]
fn the_users_own_program_can_be_the_thing_under_test() {
    let env = crate::env();
    env.write_script("shout", "read -r word; [ \"$word\" != crash ] && echo \"$word\" | tr a-z A-Z");
    let rows = ["a", "b", "crash"].map(|input| json!({"input": input, "expected": "A"}).to_string());
    env.write("s.jsonl", rows.join("\n"));
    assert_eq!(
        counts(&json(&env, 1, &["eval", "s.jsonl", "--command", "./shout"])),
        json!([50.0, 1, 1, 1, 3])
    );
    env.ratchet(&["eval", "s.jsonl"]).expect(2).says("--model");
}

#[test]
fn the_program_under_test_cannot_change_the_project() {
    let env = crate::env();
    let suite = table([("a", "refused")]);
    env.write("s.csv", &suite);
    json(&env, 0, &["eval", "s.csv", "--command", "rm -f s.csv || echo refused"]);
    assert_eq!(env.read("s.csv"), suite);
}

#[test]
fn the_built_in_suite_gives_nothing_for_echo_padding_or_an_early_exit() {
    let padding =
        "django flask npm cargo 12 15 test_orders build deploy plan step def return assert ".repeat(20);
    let servers = [
        model(Request::last_turn),
        model(move |_| padding.clone()),
        model(|_| "```python\nimport sys\nsys.exit(0)\n```".into()),
    ];
    for server in servers {
        assert_eq!(counts(&json(&env_with(&server), 1, &["eval"])), json!([0.0, 0, 8, 0, 8]));
    }
}

#[test]
fn the_built_in_suites_own_solutions_pass() {
    for seed in ["1", "2"] {
        let wrong = model(|_| "no".into());
        let env = env_with(&wrong);
        env.write(
            "ratchet.toml",
            env.read("ratchet.toml").replace("[learn]", "[learn]\ntrials_per_cycle = 0"),
        );
        // Each failed case leaves its solution as an example.
        json(&env, 1, &["learn", "--cycles", "1", "--seed", seed]);
        let examples = column(&json(&env, 0, &["instincts"]), "example");
        let solver = model(move |request| {
            let known = examples.as_array().unwrap().iter().find(|it| it["input"] == request.last_turn());
            known.unwrap()["answer"].as_str().unwrap().to_owned()
        });
        let solved = json(&env_with(&solver), 0, &["learn", "--cycles", "1", "--seed", seed]);
        assert_eq!(counts(&solved[0]["run"]), json!([100.0, 8, 0, 0, 8]));
    }
}
