use super::*;

/// A backlog whose third task has `lines` under it, from line 6.
fn with(lines: &str) -> String {
    format!("- [ ] One\n  - id: one\n- [ ] Two\n  - id: two\n- [ ] Three\n  {lines}\n")
}

#[test]
fn a_check_is_read_however_it_is_typed() {
    for lines in [
        "check: make t",
        "check: `make t`",
        "* check: make t",
        "-check:make t",
        "• check： make t",
        "- check : make t",
        "- check: \"make t\"",
        "- check: “make t”",
        "- check: `make t` passes.",
        "- check: `make t` (uses `cc`)",
        "- check = `make t`",
        "Check: `make t`",
        "- **check:** `make t`",
        "**Check**: `make t`",
        "- chekc: `make t`",
        "- checks: `make t`",
        "- Notes\n    - check: make t",
    ] {
        let Ok(backlog) = Backlog::parse(Path::new("TODO.md"), with(lines).as_bytes()) else {
            panic!("{lines}")
        };
        assert_eq!(backlog.tasks[2].check.as_deref(), Some("make t"), "{lines}");
    }
    let several = parse("TODO.md", &with("check: a\n  check: b # why\n  check: `grep '“' c`"));
    assert_eq!(several.tasks[2].check.as_deref(), Some("(a\n) && (b # why\n) && (grep '“' c\n)"));
}

#[test]
fn an_order_is_read_however_it_is_typed() {
    for lines in [
        "after: one two",
        "- after: one and two.",
        "- after: [\"one\", \"two\"]",
        "- after: `one`; `two` (for the parser)",
        "- after: one,\n    two",
        "- after:\n    - one\n    - two",
        "- After: one, two",
        "- **Depends on:** one, two",
        "_blocked by: one & two_",
        "- dependsOn:\n    - one\n    - two",
        "- aftr = one, two",
    ] {
        let backlog = parse("TODO.md", &with(lines));
        assert_eq!(rounds(&backlog).split(" | ").next(), Some("one two"), "{lines}");
        assert_eq!((backlog.depends_on(2).len(), backlog.warnings.len()), (2, 0), "{lines}");
    }
    for lines in ["- after: none", "- after:", "- Depends on: (none)"] {
        let backlog = parse("TODO.md", &with(lines));
        assert_eq!((backlog.depends_on(2).len(), backlog.warnings.len()), (0, 0), "{lines}");
    }
    let warnings = parse("TODO.md", &with("- After: tow")).warnings;
    assert_eq!(warnings, ["TODO.md:5: no task has the id `tow`, so nothing is waited for"]);
}

#[test]
fn an_id_is_read_however_it_is_typed() {
    for lines in ["id: last", "- ID: last", "- **id:** `last`", "- id: \"last\"", "- id: last\n  id: uuid"] {
        assert_eq!(parse("TODO.md", &with(lines)).tasks[2].id.as_str(), "last", "{lines}");
    }
    assert_eq!(parse("specs/a/tasks.md", "- [ ] T001 User\n  - **id**: UUID\n").tasks[0].id.as_str(), "T001");
}

#[test]
fn description_that_resembles_a_field_stays_description() {
    let plain = parse("TODO.md", &with("")).tasks.remove(2);
    for lines in [
        "- Check: the page loads",
        "- **Check**: Zero warnings",
        "Check:",
        "- Check: `a` is called with `b`",
        "- After: it has to be quick",
        "- `id`: uuid",
        "id: primary key",
        "- Schema\n    - id: uuid",
        "- Verify: `make t`",
        "[ ] a point to bear in mind",
    ] {
        let backlog = parse("TODO.md", &with(lines));
        let task = &backlog.tasks[2];
        assert_eq!((&task.id, &task.check, backlog.warnings.len()), (&plain.id, &None, 0), "{lines}");
        assert_eq!(task.body, lines.replace("\n  ", "\n"));
    }
}

#[test]
fn a_field_that_could_be_misread_is_refused() {
    for (lines, cause) in [
        ("- check: `make a` && make b", "6: only the first command"),
        ("- check: `grep TODO a` finds nothing", "6: only the first command"),
        ("- check: run `make t`", "6: it is not clear"),
        ("- check: the page loads", "6: it is not clear"),
        ("- Check: make t", "6: it is not clear"),
        ("- chek: make t", "6: it is not clear"),
        ("- check: `! grep “a” b`", "6: this check has a curly quote"),
        ("- check: pytest —quiet", "6: this check has a curly quote"),
        ("- check: pytest a \\\n    b", "6: a check is one command"),
        ("- check: pytest a\n    b", "6: a check is one command"),
        ("check:\n  ```\n  make t\n  ```", "6: a check is one command"),
        ("after: tow", "5: no task has the id `tow`"),
        ("- [ ] check: `make t`", "6: this field has a box"),
        ("\n- after: one", "7: this field is under no task"),
        ("\ncheck: make t", "7: this field is under no task"),
        (&"- check: `make t`\n  ".repeat(6000), "5047: a task's checks are over 64 KiB"),
    ] {
        let error = error("TODO.md", with(lines));
        assert!(error.starts_with(&format!("TODO.md:{cause}")), "{error}");
    }
}
