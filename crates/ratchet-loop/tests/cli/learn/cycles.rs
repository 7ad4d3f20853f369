use ratchet_testkit::model_server::Fault;
use serde_json::json;

use super::*;

const SORT: &str = "Sort each ticket into its queue";

fn words(count: usize) -> String {
    table((0..count).map(|n| (format!("word{n}"), format!("WORD{n}"))))
}

/// Shouts once a rule tells it to, and explains every failure with `fix`.
fn shouter(fix: &'static str) -> ModelServer {
    model(move |request| match request.last_turn() {
        _ if is_reflection(request) => format!("CAUSE: The letter case was wrong.\nFIX: {fix}"),
        word if request.system().contains("capitals") => word.to_uppercase(),
        word => word,
    })
}

/// Like a very small model, it ignores rules and repeats the answer of the last example.
fn copier() -> ModelServer {
    model(|request| request.turns().into_iter().rev().nth(1).unwrap_or_else(|| "no idea".into()))
}

fn tickets(numbers: std::ops::Range<usize>) -> String {
    let kinds =
        [("refund invoice", "billing"), ("password login", "account"), ("parcel courier", "shipping")];
    table(numbers.map(|n| (format!("{} t{n}", kinds[n % 3].0), kinds[n % 3].1)))
}

#[test]
fn a_helpful_rule_is_merged_proven_and_used() {
    let server = shouter("Answer in capitals.");
    let env = env_with(&server);
    env.write("s.csv", words(12));
    let cycles = json(&env, 1, &["learn", "s.csv", "--cycles", "3"]);
    // The case that the rule came from never gets it.
    assert_eq!(column(&cycles, "score"), json!([0.0, 91.7, 91.7]));
    assert_eq!(column(&cycles, "lessons_added"), json!([1, 0, 0]));
    assert_eq!(column(&cycles, "trend"), json!([null, null, "improving"]));
    assert_eq!(column(&json(&env, 0, &["lessons"]), "occurrences"), json!([12]));
    let proven = json(&env, 0, &["instincts", "--state", "proven"]);
    assert_eq!(column(&proven, "pattern"), json!(["Answer in capitals."]));
    assert_eq!(proven[0]["evidence"]["pairs"]["wins"], 11);
    assert_eq!(json(&env, 1, &["eval", "s.csv", "--no-memory"])["score"], 0.0);

    let spent = ["lessons_added", "lessons_merged", "reflections_dropped", "trial_runs"];
    let extras =
        spent.iter().flat_map(|key| cycles.as_array().unwrap().iter().map(|it| it[*key].as_u64().unwrap()));
    assert_eq!(server.calls() as u64, 4 * 12 + extras.sum::<u64>());
}

#[test]
fn a_harmful_rule_is_retired_and_no_longer_used() {
    let server = shouter("Answer in capitals.");
    let env = env_with(&server);
    env.write("s.csv", table((0..8).map(|n| (format!("word{n}"), format!("word{}", n.max(1))))));
    let cycles = json(&env, 1, &["learn", "s.csv", "--cycles", "2"]);
    assert_eq!(column(&cycles, "score"), json!([87.5, 87.5]));
    assert_eq!(column(&json(&env, 0, &["instincts", "--kind", "rule"]), "state"), json!(["retired"]));
}

#[test]
fn a_rule_that_never_helps_in_a_weak_area_sinks_and_is_not_proven() {
    let server = shouter("Try harder.");
    let env = env_with(&server);
    env.write("s.csv", words(30));
    json(&env, 1, &["learn", "s.csv", "--cycles", "4"]);
    let rule = &json(&env, 0, &["instincts", "--kind", "rule"])[0];
    assert!(rule["state"] == "trial" && rule["confidence"].as_f64().unwrap() < 0.2, "{rule}");
}

#[test]
fn no_case_is_scored_with_its_own_lesson_and_held_out_cases_teach_nothing() {
    let server = model(|request| match request.last_turn().split("word").nth(1) {
        Some(rest) if is_reflection(request) => format!("CAUSE: Unknown.\nFIX: Say WORD{}.", &rest[..1]),
        _ => "no".into(),
    });
    let env = env_with(&server);
    env.write(
        "s.csv",
        "input,expected,held_out\nword1,WORD1,\nword2,WORD2,\n Word2 ,WORD2,\nword3,WORD3,yes\n",
    );
    json(&env, 1, &["learn", "s.csv", "--cycles", "3"]);
    let (reflections, runs): (Vec<_>, Vec<_>) = server.requests().into_iter().partition(is_reflection);
    assert!(runs.iter().any(|run| run.text().contains("Say WORD1")));
    assert!(runs.iter().all(|run| !run.text().contains(&run.last_turn().to_uppercase())));
    assert!(runs.iter().chain(&reflections).all(|request| !request.text().contains("WORD3")));
}

#[test]
fn examples_carry_over_to_unseen_cases_of_the_same_task_and_no_further() {
    let server = copier();
    let env = env_with(&server);
    env.write("train.csv", tickets(0..24));
    env.write("test.csv", tickets(100..109));
    let cycles = json(&env, 0, &["learn", "train.csv", "--system", SORT, "--cycles", "2"]);
    assert_eq!(column(&cycles, "reflections_dropped"), json!([24, 0]));
    assert_eq!(length(&json(&env, 0, &["lessons"])), 0);
    assert!(length(&json(&env, 0, &["instincts", "--state", "proven"])) > 0);

    assert_eq!(json(&env, 0, &["eval", "test.csv", "--system", SORT])["score"], 100.0);
    let elsewhere = json(&env, 1, &["eval", "test.csv", "--system", "Translate each line into French"]);
    assert!(
        column(&elsewhere["results"], "instincts").as_array().unwrap().iter().all(|used| length(used) == 0)
    );
    assert_eq!(json(&env, 0, &["instincts", "recall", "refund invoice"]), json!([]));

    let moved = env_with(&server);
    moved.write("memory.json", env.ratchet(&["instincts", "export"]).expect(0).stdout);
    moved.write("test.csv", tickets(100..109));
    moved.ratchet(&["instincts", "import", "memory.json"]).expect(0);
    assert_eq!(json(&moved, 0, &["eval", "test.csv", "--system", SORT])["score"], 100.0);
}

#[test]
fn a_corrected_answer_replaces_its_example() {
    let server = model(|_| "no".into());
    let env = env_with(&server);
    for answer in ["right", "typo", "right"] {
        env.write("s.csv", table([("question", answer)]));
        json(&env, 1, &["learn", "s.csv", "--cycles", "1"]);
    }
    assert_eq!(column(&json(&env, 0, &["instincts"]), "pattern"), json!(["question → right"]));
}

#[test]
fn a_case_that_is_corrected_or_held_out_loses_its_example_though_nothing_fails() {
    let server = model(|_| "right".into());
    let env = env_with(&server);
    env.write("s.csv", "input,expected\na,typo\nb,right\nc,right\n");
    json(&env, 1, &["learn", "s.csv", "--cycles", "1"]);
    env.write("s.csv", "input,expected,held_out\na,right,\nb,right,yes\nc,right,\n");
    json(&env, 0, &["learn", "s.csv", "--cycles", "1"]);
    assert_eq!(column(&json(&env, 0, &["instincts"]), "pattern"), json!(["c → right"]));
}

#[test]
fn examples_get_no_proof_from_a_rule_beside_them() {
    let server = shouter("Answer in capitals.");
    let env = env_with(&server);
    for count in [12, 36] {
        env.write("s.csv", words(count));
        json(&env, 1, &["learn", "s.csv", "--cycles", "2"]);
    }
    assert_eq!(column(&json(&env, 0, &["instincts", "--state", "proven"]), "kind"), json!(["rule"]));
}

#[test]
fn a_mended_program_proves_no_instinct() {
    let env = crate::env();
    env.write("ratchet.toml", "[learn]\ncommand = './bot'\nsentence_model = ''\ntrials_per_cycle = 0\n");
    env.write("s.csv", table((0..10).map(|n| (format!("word{n}"), "yes"))));
    env.write_script("bot", "echo no");
    json(&env, 1, &["learn", "s.csv", "--cycles", "1"]);
    env.write("ratchet.toml", env.read("ratchet.toml").replace("= 0", "= 64"));
    env.write_script("bot", "echo yes");
    json(&env, 0, &["learn", "s.csv", "--cycles", "1"]);
    let pairs = column(&column(&json(&env, 0, &["instincts"]), "evidence"), "pairs");
    assert_eq!(column(&pairs, "wins"), json!(vec![0; 10]));
}

#[test]
fn cases_that_never_run_hold_up_neither_lessons_nor_trials() {
    let server = ModelServer::answering(|request| match request.last_turn() {
        asked if asked.contains("odd") || (is_reflection(request) && !asked.contains("word3")) => {
            Step::raw(400, "{}")
        }
        _ if is_reflection(request) => {
            Step::text("CAUSE: The letter case was wrong.\nFIX: Answer in capitals.")
        }
        word if request.system().contains("capitals") => Step::text(word.to_uppercase()),
        word => Step::text(word),
    });
    let env = env_with(&server);
    env.write("s.csv", (0..18).fold(words(20), |rows, n| rows + &format!("odd{n},x\n")));
    json(&env, 1, &["learn", "s.csv", "--cycles", "3", "-j", "1"]);
    assert_eq!(column(&json(&env, 0, &["instincts", "--kind", "rule"]), "state"), json!(["proven"]));
}

#[test]
fn a_run_that_an_outage_cuts_off_is_no_cycle() {
    let server = ModelServer::answering(|request| match request.last_turn().len() {
        5 => Step::text(request.last_turn().to_uppercase()),
        _ => Step::error(Fault::ServerError),
    });
    let env = env_with(&server);
    env.write("s.csv", words(20));
    assert_eq!(json(&env, 1, &["learn", "s.csv", "--cycles", "1", "-j", "1"]), json!([]));
}

#[test]
fn an_outage_records_no_score_and_changes_no_memory() {
    let server = ModelServer::answering(|_| Step::error(Fault::ServerError));
    let env = env_with(&server);
    env.write("s.csv", words(3));
    env.ratchet(&["lessons", "add", "--issue", "word1 fails", "--fix", "Shout"]).expect(0);
    let before = json(&env, 0, &["instincts", "export"]);
    assert_eq!(json(&env, 1, &["learn", "s.csv", "--cycles", "1"]), json!([]));
    assert_eq!(json(&env, 0, &["instincts", "export"]), before);
}

#[test]
fn a_kill_at_any_point_loses_no_lesson_and_repeats_none() {
    for point in ["learn.observed", "learn.lesson:2", "learn.tested", "learn.recorded"] {
        let server = shouter("Answer in capitals.");
        let env = env_with(&server);
        env.write("s.csv", words(4));
        let args = ["learn", "s.csv", "--cycles", "1", "-j", "1"];
        assert_eq!(
            env.ratchet_command(&args).env("RATCHET_CRASH_AT", point).output().unwrap().status.code(),
            None
        );
        json(&env, 1, &args);
        assert_eq!(
            column(&json(&env, 0, &["lessons"]), "occurrences").as_array().unwrap().len(),
            1,
            "{point}"
        );
        let reflections = server.requests().iter().filter(|request| is_reflection(request)).count();
        assert_eq!(json(&env, 0, &["lessons"])[0]["occurrences"], reflections, "{point}");
        let rule = &json(&env, 0, &["instincts", "--kind", "rule"])[0];
        assert_eq!(rule["evidence"]["pairs"]["wins"], 3, "{point}");
    }
}

#[test]
fn a_second_process_is_refused_while_the_loop_runs() {
    let server = ModelServer::answering(|_| Step::stall());
    let env = env_with(&server);
    env.write("s.csv", words(1));
    let mut first =
        env.ratchet_command(&["learn", "s.csv"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    ratchet_testkit::wait_until("the first loop asks", || server.calls() == 1);
    let second = env.ratchet(&["learn", "s.csv", "--cycles", "1"]);
    first.kill().unwrap();
    first.wait().unwrap();
    second.expect(2).says("already running");
}
