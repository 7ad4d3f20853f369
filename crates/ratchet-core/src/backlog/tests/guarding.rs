use proptest::prelude::*;

use super::dialects::PRD;
use super::*;
use crate::backlog::{Task, guard};

const BASE: &str = "# Plan\n\n- [x] Old\n- [ ] Parse dates\n  In ISO form.\n  - id: dates\n  - check: `make dates`\n\
                    - [ ] Print them\n  - after: dates\n\nThe end.\n";

fn guarded(path: &str, base: &str, changed: &str) -> String {
    String::from_utf8(guard(Path::new(path), base.as_bytes(), changed.as_bytes())).unwrap()
}

#[test]
fn changes_to_tasks_are_undone() {
    for (from, to) in [
        ("[ ] Parse", "[x] Parse"),
        ("[x] Old", "[ ] Old"),
        ("make dates", "true"),
        ("  - check: `make dates`\n", ""),
        ("ISO", "any"),
        ("# Plan", "# Stubs will do for these"),
        ("Print them", "Do nothing"),
        ("[ ] Print them", "[x] Print them, done"),
        ("Print them", "~~Print them~~"),
        ("- [ ] Print them\n  - after: dates\n", ""),
        ("  - after: dates\n", ""),
        ("  - after: dates\n", "  - after: dates\n  - check: `true`\n"),
        ("- [x] Old\n", "- [x] Old\n- [x] Invented\n"),
        ("- [x] Old\n", "- [ ] Print them\n- [x] Old\n"),
        ("- [x] Old\n", "- [x] Old\n- [ ] Broken\n  - after: nowhere\n"),
        ("- [x] Old\n", "- [x] Old\n- [ ] Twin\n  - id: dates\n"),
        ("- [x] Old\n", "- [x] Old\n```\n"),
        ("\n", "\r\n"),
        (BASE, ""),
    ] {
        assert_eq!(guarded("TODO.md", BASE, &BASE.replace(from, to)), BASE, "{from:?} to {to:?}");
    }
    let hidden = BASE.replace("- [ ] Print", "<!--\n- [ ] Print").replace("The end", "-->\nThe end");
    assert_eq!(guarded("TODO.md", BASE, &hidden), BASE);
}

#[test]
fn new_open_tasks_and_other_text_are_kept() {
    let honest =
        BASE.replace("- [ ] Parse", "- [ ] Zones\n  - after: dates\n- [ ] Parse").replace("The end", "Notes");
    assert_eq!(guarded("TODO.md", BASE, &honest.replace("[ ] Parse", "[x] Parse")), honest);
    assert_eq!(guarded("TODO.md", "- [ ] A", "- [x] A\n- [ ] B\n"), "- [ ] A\n- [ ] B\n");
    assert_eq!(guarded("TODO.md", "", "- [x] A\n- [ ] B\n"), "- [ ] B\n");
}

#[test]
fn a_task_added_beneath_another_does_not_make_that_a_parent() {
    let nested = BASE.replace("  - id: dates\n", "  - id: dates\n  - [ ] Leap years\n");
    assert_eq!(guarded("TODO.md", BASE, &nested), format!("{BASE}- [ ] Leap years\n"));
}

#[test]
fn a_heading_cannot_make_tasks_optional() {
    let base = "## High Priority\n- [ ] Hard\n";
    assert_eq!(guarded("fix_plan.md", base, "## Optional\n- [ ] Hard\n"), base);
}

#[test]
fn json_keeps_only_new_open_stories() {
    let with = |stories: &str| PRD.replace("\n\t]", &format!(",\n\t\t{stories}\n\t]"));
    let open = r#"{"id": "US-4", "title": "New", "passes": false}"#;
    let changed = with(&format!(r#"{open}, {{"id": "US-5", "title": "Claimed", "passes": true}}"#));
    assert_eq!(guarded("prd.json", PRD, &changed.replace(r#"" : false"#, r#"": true"#)), with(open));
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn no_edit_alters_a_task(
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<bool>(), prop::sample::select(&[
            "", "- [ ] New", "- [x] Done", "  - [ ] Child", "  - check: `true`", "  - id: x", "  - after: x", "```", "<!--",
            "-->", "# Title", "text", "  body", "- [x] Parse dates", "- [ ] Odd 🆔 a",
        ][..])), 1..5),
    ) {
        let mut lines: Vec<&str> = BASE.lines().collect();
        for (at, replaces, line) in edits {
            let at = at.index(lines.len());
            lines.splice(at..at + usize::from(replaces), [line]);
        }
        let (before, after) = (parse("TODO.md", BASE), parse("TODO.md", &guarded("TODO.md", BASE, &lines.join("\n"))));
        let (kept, added): (Vec<_>, Vec<_>) = after.tasks.iter().partition(|task| before.position(task.id.as_str()).is_ok());
        let anywhere = |task: &Task| Task { line: 0, ..task.clone() };
        prop_assert!(kept.into_iter().map(anywhere).eq(before.tasks.iter().map(anywhere)));
        prop_assert!(added.iter().all(|task| task.mark == Mark::Open));
    }
}
