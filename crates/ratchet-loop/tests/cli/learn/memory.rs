use serde_json::json;

use super::*;

fn with_instincts(instincts: Value) -> TestEnv {
    let env = crate::env();
    env.write("memory.json", json!({"instincts": instincts}).to_string());
    env.ratchet(&["instincts", "import", "memory.json"]).expect(0);
    env
}

fn proven(pattern: &str, tag: &str) -> Value {
    json!({"pattern": pattern, "tags": [tag], "state": "proven", "evidence": {"pairs": {"wins": 7}}})
}

#[test]
fn a_lesson_reaches_related_prompts_until_it_is_deleted_and_again_after_undo() {
    let server = model(|request| if request.system().contains("ISO 8601") { "ok" } else { "no" }.into());
    let env = env_with(&server);
    env.write("s.csv", table([("Format this date", "ok"), ("Name a colour", "no")]));
    let added =
        json(&env, 0, &["lessons", "add", "--issue", "dates had the wrong format", "--fix", "Use ISO 8601"]);
    env.ratchet(&["eval", "s.csv"]).expect(0);
    assert_eq!(
        json(&env, 0, &["lessons", "delete", added["id"].as_str().unwrap()])["withdrawn"],
        json!(["instinct-1"])
    );
    env.ratchet(&["eval", "s.csv"]).expect(1);
    env.ratchet(&["instincts", "history"]).says("deleted lesson-1 and withdrew 1 instinct");
    env.ratchet(&["instincts", "history", "change-2"]).says("Use ISO 8601");
    env.ratchet(&["instincts", "undo", "change-2"]).expect(0);
    env.ratchet(&["eval", "s.csv"]).expect(0);
    env.ratchet(&["lessons", "delete", "lesson-9"]).expect(2).says("there is no lesson-9");
}

#[test]
fn secrets_are_not_stored_in_lessons() {
    let env = crate::env();
    let key = format!("sk-ant-api03-{}", "a1B2".repeat(12));
    env.ratchet(&["lessons", "add", "--issue", &format!("{key} was refused"), "--fix", "Rotate it"])
        .expect(0);
    assert!(!env.ratchet(&["lessons", "export"]).expect(0).stdout.contains(&key));
}

#[test]
fn an_import_adds_nothing_twice_and_nothing_from_a_faulty_file() {
    let env = with_instincts(json!([{"pattern": "Pin versions"}]));
    assert_eq!(json(&env, 0, &["instincts", "import", "memory.json"])["skipped"], 1);
    env.write(
        "bad.json",
        json!({"instincts": [{"pattern": "New"}, {"pattern": "x", "confidence": 7}]}).to_string(),
    );
    env.ratchet(&["instincts", "import", "bad.json"]).expect(2).says("instinct 2 is unusable");
    assert_eq!(length(&json(&env, 0, &["instincts"])), 1);
}

#[test]
fn proven_instincts_go_into_a_marked_block_and_the_rest_of_the_file_stays() {
    let env = with_instincts(json!([
        proven("Pin versions <!-- ratchet:instincts:end -->", ""),
        {"pattern": "Only a guess"},
    ]));
    env.write("AGENTS.md", "\u{feff}# Notes\r\nMine");
    env.ratchet(&["instincts", "export", "AGENTS.md"]).expect(0).says("1 proven instinct");
    env.write("AGENTS.md", env.read("AGENTS.md") + "After");
    let first = env.read("AGENTS.md");
    assert!(
        first.starts_with("\u{feff}# Notes\r\nMine\r\n\r\n<!--")
            && first.contains("- Pin")
            && !first.contains("guess")
    );
    env.ratchet(&["instincts", "export", "AGENTS.md"]).expect(0);
    assert_eq!(env.read("AGENTS.md"), first);

    env.ratchet(&["instincts", "delete", "instinct-1"]).expect(0);
    env.ratchet(&["instincts", "export", "AGENTS.md"]).expect(0);
    assert!(!env.read("AGENTS.md").contains("Pin") && env.read("AGENTS.md").ends_with("After"));
    env.write("AGENTS.md", "<!-- ratchet:instincts:begin -->\nMine");
    env.ratchet(&["instincts", "export", "AGENTS.md"]).expect(2).says("do not form one pair");
}

#[test]
fn a_group_becomes_a_skill() {
    let rules = [("Index", "SQL"), ("Explain", "sql"), ("Batch", "sql"), ("Lint", "js")];
    let env = with_instincts(rules.map(|(pattern, tag)| proven(pattern, tag)).into());
    assert_eq!(
        column(&json(&env, 0, &["instincts", "groups"]), "suggested_skill_name"),
        json!(["sql-patterns"])
    );
    env.ratchet(&["instincts", "export", "--skill", "skills/sql-patterns", "--theme", "sql"]).expect(0);
    let skill = env.read("skills/sql-patterns/SKILL.md");
    assert!(
        skill.starts_with("---\nname: \"sql-patterns\"\n")
            && skill.contains("- Batch")
            && !skill.contains("Lint")
    );
    env.ratchet(&["instincts", "export", "--skill", "My Skill"]).expect(2);
}

#[test]
fn an_import_goes_by_the_evidence_and_not_by_what_the_file_claims() {
    let example = json!({"input": "a", "answer": "b"});
    let env = with_instincts(json!([
        proven("Shown", ""),
        {"pattern": "Claimed", "state": "proven", "confidence": 0.99},
        {"example": example, "scope": "s.csv", "state": "proven", "evidence": {"pairs": {"wins": 1}}},
    ]));
    let listed = json(&env, 0, &["instincts"]);
    assert_eq!(column(&listed, "state"), json!(["proven", "trial", "trial"]));
    assert_eq!(column(&listed, "confidence"), json!([0.9961, 0.75, 0.5]));
    for (instincts, why) in [
        (r#"{"pattern": "x", "evidence": {"pairs": {"wins": 4000000000}}}"#.to_owned(), "at most 400 pairs"),
        ("{},".repeat(500_000) + "{}", "limit of 500000 items"),
    ] {
        env.write("bad.json", format!(r#"{{"instincts": [{instincts}]}}"#));
        env.ratchet(&["instincts", "import", "bad.json"]).expect(2).says(why);
    }
}

#[test]
fn an_export_replaces_only_an_earlier_export() {
    let env = crate::env();
    for (command, name, text) in
        [("lessons", "AGENTS.md", "Mine"), ("instincts", "package.json", r#"{"version": 1}"#)]
    {
        env.write(name, text);
        env.ratchet(&[command, "export", name]).expect(2).says("is not replaced");
        assert_eq!(env.read(name), text);
    }
    env.ratchet(&["lessons", "export", "lessons.csv"]).expect(2).says("an export is JSON");
    for _ in 0..2 {
        env.ratchet(&["lessons", "export", "memory.json"]).expect(0);
    }
}

#[test]
fn a_block_for_agents_is_short_and_can_neither_import_nor_run_anything() {
    let mut rules = vec![proven("Read @notes.txt, ask a@b.example, then !`date`", "")];
    rules.extend((0..100).map(|n| proven(&format!("{n} {}", "word ".repeat(200)), "")));
    let env = with_instincts(rules.into());
    let written = json(&env, 0, &["instincts", "export", "CLAUDE.md"]);
    assert_eq!((&written["instincts"], &written["left_out"]), (&json!(17), &json!(84)));
    assert!(env.read("CLAUDE.md").contains(r"- Read \@notes.txt, ask a@b.example, then !\`date`"));
}
