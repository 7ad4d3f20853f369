use proptest::prelude::*;

use super::*;

#[test]
fn fields_are_taken_out_of_the_body() {
    let backlog = parse(
        "TODO.md",
        "- [ ] Add it\n  Lower case.\n\n  - a point\n    - deeper\n  - id: slug\n  - check: `make a`\n\
         1) [x] Use it\n\t- after: slug\n\t- Check: the page loads\n",
    );
    let [first, second] = &backlog.tasks[..] else { panic!("{backlog:?}") };
    assert_eq!((first.id.as_str(), first.check.as_deref()), ("slug", Some("make a")));
    assert_eq!(first.body, "Lower case.\n\n- a point\n  - deeper");
    assert_eq!((&*second.body, second.check.as_deref(), second.line), ("- Check: the page loads", None, 8));
    assert_eq!(backlog.depends_on(1), std::slice::from_ref(&first.id));
}

#[test]
fn what_only_looks_like_a_box_is_no_task() {
    let text = "- [2026-01-05] note\n- [link](x)\n- [x](y)\n- [1] source\n\n````md\n```\n- [ ] fenced\n```\n````\n\
                <!--\n- [ ] hidden\n-->\n<!-- - [ ] hidden -->\n\nText\n\n    - [ ] code\n\n> - [ ] quoted\n\n\
                * [ ] Strip `<!--` from names\n  ~~~\n  - [ ] example\n  - id: no\n  ~~~\n+ [X] Real\n";
    let backlog = parse("TODO.md", text);
    assert_eq!(titles(&backlog), ["Strip `<!--` from names", "Real"]);
    assert_eq!(backlog.tasks[0].body, "~~~\n- [ ] example\n- id: no\n~~~");
    assert_eq!(backlog.warnings.len(), 2, "{:?}", backlog.warnings);
}

#[test]
fn an_id_survives_moves_and_differs_between_files() {
    let id = |path, text, at: usize| parse(path, text).tasks[at].id.clone();
    let before = id("TODO.md", "- [ ] One\n- [ ] Two\n", 1);
    assert_eq!(before.as_str().len(), 6);
    assert_eq!(before, id("TODO.md", "# New\r\n* [ ] Zero\r\n* [x] Two\r\n  More.\r\n* [ ] One", 1));
    assert_ne!(before, id("docs/TODO.md", "- [ ] Two\n", 0));
    assert_eq!(id("TODO.md", "- [ ] Two\n- [ ] Two\n", 1).as_str(), format!("{before}-2"));
}

#[test]
fn a_parent_is_done_when_its_children_are_and_passes_on_what_it_waits_for() {
    let backlog = parse(
        "TODO.md",
        "- [ ] A\n  - [x] A1\n  - [ ] ~~A2~~\n- [ ] B\n  - id: b\n  - after: c\n  - [ ] B1\n    - id: b1\n\
         - [ ] C\n  - id: c\n- [ ] D\n  - id: d\n  - after: b\n",
    );
    assert_eq!(backlog.tasks[0].mark, Mark::Done);
    assert_eq!(rounds(&backlog), "c | b1 | d");
    assert_eq!(backlog.chain_lengths()[5], 2);
}

#[test]
fn an_unknown_mark_is_reported_and_is_not_done() {
    let backlog = parse("TODO.md", "- [-] One\n- [?] Two\n");
    assert_eq!(marks(&backlog), [Mark::Unknown; 2]);
    assert_eq!(backlog.warnings[1], "TODO.md:2: the mark [?] is unknown, and is not done");
}

#[test]
fn damage_is_an_error_with_its_line() {
    let deep: String = (0..40).map(|depth| format!("{}- [ ] x\n", " ".repeat(depth))).collect();
    for (text, expected) in [
        ("- [ ] A\n  - id: a\n  - after: a\n", "TODO.md:1: tasks wait for each other in a cycle: a -> a"),
        ("- [x] Z\n- [ ] A\n  - after: nope\n", "TODO.md:2: no task has the id `nope`"),
        ("- [ ] A\n  - id: a\n- [ ] B\n  - id: a\n", "TODO.md:3: the id `a` is used at TODO.md:1 too"),
        ("- [x] A\n<<<<<<< HEAD\n- [x] B\n=======\n", "TODO.md:2: a merge conflict is not resolved"),
        ("- [x] A\n```\n- [ ] B\n", "TODO.md:2: this code fence is never closed"),
        ("- [x] A\n<!-- a\n- [ ] B\n", "TODO.md:2: this comment is never closed"),
        ("- [x] A\n- [", "TODO.md:2: this box is malformed or half written"),
        ("- [x] A\n- [ ]", "TODO.md:2: this box is malformed or half written"),
        ("- [x] A\n- [] B\n", "TODO.md:2: this box is malformed or half written"),
        ("- [x] A\n-[ ] B\n", "TODO.md:2: this box is malformed or half written"),
        ("- [ ] A\n  - check: `make\n", "TODO.md:2: a check is one command, on one line"),
        ("- [x] A\n\0\0\0", "TODO.md:2: this is not UTF-8 text"),
        (&deep, "TODO.md:33: tasks nest more than 32 deep"),
    ] {
        assert_eq!(error("TODO.md", text), expected);
    }
    assert_eq!(error("TODO.md", b"- [ ] A\n- [ ] caf\xe9\n"), "TODO.md:2: this is not UTF-8 text");
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let text: String =
        (1..20_000).map(|n| format!("- [ ] {n}\n  - id: t{n}\n  - after: t{}\n", n + 1)).collect();
    let backlog = parse("TODO.md", &(text + "- [ ] Last\n  - id: t20000\n"));
    assert_eq!(backlog.chain_lengths()[19_999], 19_999);
}

const FRAGMENTS: [&str; 44] = [
    "**",
    "Check",
    "after:",
    "：",
    "“",
    "☐",
    " (",
    ",",
    "- [ ] ",
    "- [x] ",
    "- [",
    "]",
    "* ",
    "1. ",
    "2.1 ",
    "T001 ",
    "[P] ",
    "\n",
    "\n",
    "\n  ",
    "\r",
    "\t",
    "é",
    "\u{a0}",
    "```",
    "json",
    "<!--",
    "-->",
    "# ",
    "Tasks",
    "Implementation Plan",
    "- id: a",
    "- after: a",
    "- check: `",
    "`",
    "🆔 a",
    "⛔ a",
    "[id::",
    "~~",
    "> ",
    "word ",
    "{\"tasks\":[",
    "{\"id\":1,\"title\":\"t\",\"status\":\"done\"}",
    "]}",
];

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn no_input_panics(
        parts in prop::collection::vec(prop::sample::select(&FRAGMENTS[..]), 0..30),
        path in prop::sample::select(&["TODO.md", ".kiro/tasks.md", "specs/a/tasks.md", "a.json", "a.jsonl"][..]),
    ) {
        let (path, text) = (Path::new(path), parts.concat());
        for task in Backlog::parse(path, text.as_bytes()).map(|backlog| backlog.tasks).unwrap_or_default() {
            let _ = crate::backlog::set_mark(path, text.as_bytes(), &task.id, true);
        }
        let half = parts[..parts.len() / 2].concat();
        crate::backlog::guard(path, half.as_bytes(), text.as_bytes());
        crate::backlog::guard(path, text.as_bytes(), half.as_bytes());
    }
}

#[test]
fn a_parent_with_a_check_of_its_own_comes_after_its_children() {
    let text = "- [ ] A\n  - id: a\n  - check: `make`\n  - [ ] B\n    - id: b\n";
    assert_eq!(rounds(&parse("TODO.md", text)), "b | a");
    let ticked = crate::backlog::set_mark(
        Path::new("TODO.md"),
        text.as_bytes(),
        &crate::types::TaskId::new("b"),
        true,
    );
    assert!(ticked.unwrap().starts_with(b"- [ ] A"));
}

#[test]
fn careless_indentation_loses_nothing_silently() {
    let backlog = parse("TODO.md", "- [ ] A long\ntitle\n  ```\n  code\n- [ ] B\n# Form\n- check: `make`\n");
    assert_eq!(
        (titles(&backlog), backlog.tasks[0].body.lines().next()),
        (vec!["A long", "B"], Some("title"))
    );
    assert_eq!(backlog.warnings, ["TODO.md:7: this field is under no task"]);
}

#[test]
fn no_open_box_is_passed_over_in_silence() {
    for line in [
        "+[ ] B",
        "1.[ ] B",
        "[ ] B",
        "• [ ] B",
        "– [ ] B",
        "a) [ ] B",
        "- - [ ] B",
        "- **[ ] B**",
        r"- \[ \] B",
        "- ☐ B",
    ] {
        let error = error("TODO.md", format!("- [x] A\n{line}\n"));
        assert_eq!(error, "TODO.md:2: this box is malformed or half written", "{line}");
    }
    let backlog =
        parse("TODO.md", "### [ ] A\n| [ ] | B |\n\n    - [ ] C\n    - [ ] D\n\n`[ ]` is open\n[ ] = open\n");
    assert_eq!((backlog.tasks.len(), backlog.warnings.len()), (0, 4));
}

#[test]
fn subtasks_wait_for_the_person_that_their_parent_waits_for() {
    let text = "- [?] A\n  - [ ] A1\n- [ ] Deploy (manual)\n  - [ ] B1\n- [ ] ~~Old~~ → New\n  - id: new\n";
    assert_eq!(rounds(&parse("TODO.md", text)), "new");
}

#[test]
fn a_file_has_limits() {
    assert_eq!(
        error("TODO.md", "\n".repeat(1_000_001)),
        "TODO.md:1000001: the file has over 1,000,000 lines"
    );
    assert_eq!(error("TODO.md", "- [ ] a\n".repeat(200_001)), "TODO.md:200001: there are over 200,000 tasks");
}

#[test]
fn a_task_knows_what_it_is_listed_under() {
    let text = "# TODO\n- [ ] a\n## Shop\nWords.\n### Cart\n- [ ] b\n  - [ ] c\n\nBlog\n----\n**Server**\n\n- [ ] d\n\
                Client:\n- Feed\n  - [ ] e\n\nMore words.\n- [ ] f\nPages:\n- [ ] g\n";
    let trail = |task: &crate::backlog::Task| task.caption.as_ref().map(|caption| caption.trail());
    let trails: Vec<_> =
        parse("TODO.md", text).tasks.iter().map(|task| trail(task).unwrap_or_default()).collect();
    assert_eq!(
        trails,
        ["", "Shop > Cart", "Shop > Cart", "Blog > Server", "Blog > Client > Feed", "Blog", "Blog > Pages"]
    );
}

#[test]
fn a_title_that_two_sections_share_never_passes_its_id_on() {
    let ids = |sections: &[&str]| {
        let text: String = sections.iter().map(|name| format!("## {name}\n- [ ] Add tests\n")).collect();
        parse("TODO.md", &text).tasks.into_iter().map(|task| task.id).collect::<Vec<_>>()
    };
    let both = ids(&["Login", "Signup"]);
    assert_eq!(ids(&["Cart", "Signup", "Login"])[1..], [both[1].clone(), both[0].clone()]);
    assert!(!both.contains(&ids(&["Signup"])[0]));
    assert_eq!(ids(&["Signup"]), ids(&["Renamed"]));
}
