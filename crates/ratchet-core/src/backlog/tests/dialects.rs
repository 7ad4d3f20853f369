use super::*;
use crate::backlog::Priority;

#[test]
fn spec_kit_runs_in_order_but_for_parallel_neighbours_in_a_phase() {
    let backlog = parse(
        "specs/001-shop/tasks.md",
        "## Phase 1: Setup\n- [X] T001 Scaffold\n- [ ] T002 [P] Lint\n- [ ] T003 [P] Format\n\
         ## Phase 2: Cart (Priority: P1)\n### Tests (OPTIONAL)\n- [ ] T004 [P] [US1] Test the cart\n### Code\n\
         - [ ] T005 [P] [US1] Model\n- [ ] T006 [P] [US1] View\n- [ ] T007 [P] Glue (depends on T005, T006)\n\
         - [ ] T007 Again\n## Notes\n- [P] tasks = different files\n",
    );
    assert_eq!(rounds(&backlog), "T002 T003 | T005 T006 | T007 | T007-2");
    assert_eq!((&*backlog.tasks[4].title, backlog.tasks[4].priority), ("Model", Priority(1)));
    assert!(backlog.tasks[3].optional);
    assert_eq!(backlog.warnings, ["specs/001-shop/tasks.md:12: T007 is used above, so this task is T007-2"]);
}

#[test]
fn two_wide_phases_make_a_small_graph() {
    let phase = |n: u32| (0..5000).map(|task| format!("- [ ] T{n}{task:04} [P] Do\n")).collect::<String>();
    let backlog = parse("specs/a/tasks.md", &format!("## Phase 1\n{}## Phase 2\n{}", phase(1), phase(2)));
    let blockers = backlog.blockers(|at| at < 4999);
    assert_eq!((blockers[4999], blockers[9999]), (None, Some(4999)));
    assert_eq!(backlog.depends_on(9999).len(), 100);
}

#[test]
fn kiro_follows_its_waves_or_else_its_order() {
    let list = "- [ ] 1. Core\n  - [-] 1.1 Types\n  - [ ]* 1.2 Tests\n  - [ ] 1.3 Store\n- [ ] 2. Checkpoint\n\
                - [ ] 3. Pages\n  - [ ] 3.1 Home\n";
    let path = ".kiro/specs/a/tasks.md";
    assert_eq!(parse(path, list).tasks[1].mark, Mark::InProgress);
    assert_eq!(rounds(&parse(path, list)), "1.1 | 1.3 | 2 | 3.1");
    let waves = r#"{"waves":[{"id":0,"tasks":["1.1","3.1"]},{"id":1,"tasks":["1.2","1.3"]}]}"#;
    assert_eq!(rounds(&parse(path, &format!("{list}\n```json\n{waves}\n```\n"))), "1.1 3.1 | 1.3 | 2");
    assert!(error(path, format!("{list}\n```json\n{}", &waves[..30])).contains(":9: this code fence"));
}

#[test]
fn openspec_defers_with_a_tilde() {
    let backlog =
        parse("a.md", "## 1. Start\n- [ ] 1.1 A\n- [~] 1.2 B\n## 2. End\n- [ ] 2.1 C\n- [-] 2.2 D\n");
    assert_eq!(rounds(&backlog), "1.1 | 2.1");
    assert_eq!(backlog.tasks[3].mark, Mark::Unknown);
}

#[test]
fn ralph_ranks_by_heading() {
    let text = "## Low Priority\n- [ ] A\n## High Priority\n### Api\n- [ ] 5 verbs\n## Nice to Have\n- [ ] C\n\
                ## Priority 2: More\n- [ ] D\n";
    let seen: Vec<_> =
        parse("@fix_plan.md", text).tasks.iter().map(|task| (task.priority.0, task.optional)).collect();
    assert_eq!(seen, [(4, false), (1, false), (3, true), (2, false)]);
}

#[test]
fn obsidian_reads_both_styles_of_field_and_puts_up_with_bad_links() {
    let backlog = parse(
        "notes.md",
        "- [ ] #task Low 🔽 🆔 low\n- [/] High [id:: high] [priority:: high]\n- [-] Dropped 🆔 no\n\
         - [ ] Last 🆔 last ⛔ low, high,no,gone 📅 2030-01-01\n- [ ] X 🆔 x ⛔\u{fe0f} y\n- [ ] Y [id:: y] [dependsOn:: x]\n",
    );
    assert_eq!(titles(&backlog), ["Low", "High", "Dropped", "Last", "X", "Y"]);
    assert_eq!(marks(&backlog)[1..3], [Mark::InProgress, Mark::Cancelled]);
    assert_eq!(rounds(&backlog), "high low | last");
    assert_eq!(backlog.warnings.len(), 2);
}

pub(super) const PRD: &str = r#"{
	"branchName": "x", "big": 12345678901234567890123, "odd": "\u00e9",
	"userStories": [
		{"id": "US-1", "title": "Late", "priority": 2, "passes": false, "acceptanceCriteria": ["It works"]},
		{"passes" : false, "id": "US-2", "title": "Early", "priority": 1, "extra": {"passes": false}},
		{"id": "US-3", "title": "Last", "priority": 1, "passes": false, "dependsOn": ["US-1"]}
	]
}"#;

pub(super) const TASK_MASTER: &str = r#"{"master": {"tasks": [
  {"id": 1, "title": "A", "status": "done"},
  {"id": "2", "title": "B", "status": "pending", "dependencies": ["1", 4], "subtasks": [
    {"id": 1, "title": "B1", "status": "pending"},
    {"id": 2, "title": "B2", "status": "pending", "dependencies": [1]}]},
  {"id": 3, "title": "C", "status": "pending", "dependencies": ["2.1"], "priority": "critical"},
  {"id": 4, "title": "D", "status": "pending"},
  {"id": 5, "title": "E", "status": "cancelled"},
  {"id": 6, "title": "F", "status": "deferred"}], "metadata": {}},
 "next": {"tasks": [{"id": 1, "title": "G", "status": "review"}]}}"#;

#[test]
fn a_prd_goes_by_priority_and_dependencies() {
    let backlog = parse("PRD.JSON", &PRD.replace("Early", r"Very\u0000\nearly"));
    assert_eq!(titles(&backlog), ["Late", "Very early", "Last"]);
    assert_eq!(rounds(&backlog), "US-2 US-1 | US-3");
    assert_eq!((&*backlog.tasks[0].body, backlog.tasks[2].line), ("Acceptance criteria:\n- It works", 6));
}

#[test]
fn task_master_mixes_kinds_of_id() {
    let backlog = parse("tasks.json", TASK_MASTER);
    assert_eq!(rounds(&backlog), "4 | 2.1 | 3 2.2");
    let subtasks_done = TASK_MASTER
        .replace(r#"1", "status": "pending""#, r#"1", "status": "done""#)
        .replace(r#"2", "status": "pending""#, r#"2", "status": "done""#);
    assert_eq!(rounds(&parse("tasks.json", &subtasks_done)), "3 4 | 2");
    assert_eq!((backlog.tasks[8].id.as_str(), backlog.tasks[8].mark), ("next/1", Mark::Held));
}

#[test]
fn beads_are_blocked_by_some_kinds_of_dependency() {
    let issue =
        |id: &str, more: &str| format!(r#"{{"id":"{id}","title":"t","status":"open",{more}}}"#) + "\n";
    let after = |kind: &str, id: &str| {
        format!(r#""priority":1,"dependencies":[{{"depends_on_id":"{id}","type":"{kind}"}}]"#)
    };
    let text = [
        issue("a-1.1", &after("parent-child", "a-1")),
        issue("a-1", r#""issue_type":"epic""#),
        issue("a-2", &after("blocks", "a-1")),
        issue("a-3", &after("related", "a-2")),
        issue("a-4", r#""priority":0"#),
    ];
    assert_eq!(rounds(&parse(".beads/issues.jsonl", &text.concat())), "a-4 a-1.1 a-3 | a-2");
    assert!(error("issues.jsonl", text[0].clone() + &text[1][..20]).starts_with("issues.jsonl:2: EOF"));
}

#[test]
fn json_that_is_cut_short_or_of_the_wrong_shape_is_an_error() {
    for end in (0..PRD.len()).step_by(7) {
        assert!(error("prd.json", &PRD[..end]).starts_with("prd.json:"));
    }
    assert!(
        error("prd.json", PRD.replace(r#"" : false"#, r#"": "no""#)).starts_with("prd.json:5: invalid type")
    );
    assert_eq!(error("prd.json", "{}"), "prd.json:1: this JSON holds no list of tasks");
    assert!(error("a.json", TASK_MASTER.replace(r#"["1", 4]"#, "[3]")).contains("cycle"));
}

#[test]
fn a_sign_in_the_middle_of_a_title_is_no_obsidian_field() {
    let lines =
        ["Show a 🔼 icon when sorted", "Do not ⛔ touch the ledger", "Draw ⏫ 📅 2030-01-01 as signs"];
    let backlog = parse("TODO.md", &(lines.map(|title| format!("- [ ] {title}\n")).concat() + "- [-] Odd\n"));
    assert_eq!((&titles(&backlog)[..3], backlog.tasks[3].mark), (&lines[..], Mark::Unknown));
    let task = parse("TODO.md", "- [ ] Show 🔼 here ⏫ 🔁 every week 📅 2030-01-01 #home\n").tasks.remove(0);
    assert_eq!((&*task.title, task.priority), ("Show 🔼 here", Priority::HIGH));
}

#[test]
fn only_a_wish_list_is_optional_in_a_fix_plan() {
    let is_optional =
        |heading: &str| parse("fix_plan.md", &format!("## {heading}\n- [ ] A\n")).tasks[0].optional;
    for heading in ["Optional", "Future Enhancements", "Nice-to-haves", "Optional (later)", "Future / maybe"]
    {
        assert!(is_optional(heading), "{heading}");
    }
    for heading in ["Optional chaining", "Future-proof the API", "Futures"] {
        assert!(!is_optional(heading), "{heading}");
    }
}

#[test]
fn spec_kit_dependencies_may_be_ranges_or_about_other_tasks() {
    let text = "- [ ] T001 [P] A (T004 depends on T001)\n- [ ] T002 [P] B\n- [ ] T003 [P] C\n\
                - [ ] T004 [P] D (depends on T001-T003)\n";
    let backlog = parse("specs/a/tasks.md", text);
    assert_eq!((&*rounds(&backlog), backlog.depends_on(3).len()), ("T001 T002 T003 | T004", 3));
}

#[test]
fn a_blank_check_is_no_check() {
    assert_eq!(
        parse("prd.json", &PRD.replace(r#""Late","#, r#""Late", "check": " ","#)).tasks[0].check,
        None
    );
}

#[test]
fn a_story_may_spell_its_keys_in_other_ways() {
    for key in ["dependencies", "depends_on", "blockedBy"] {
        let text = format!(
            r#"{{"userStories": [{{"id": "a", "title": "A", "passes": false, "{key}": ["b"], "acceptance_criteria": ["Quick"]}},
                {{"id": "b", "title": "B", "passes": false}}]}}"#
        );
        let backlog = parse("prd.json", &text);
        assert_eq!((&*rounds(&backlog), &*backlog.tasks[0].body), ("b | a", "Acceptance criteria:\n- Quick"));
    }
}
