//! Each kind of proof, and the reviewer's part.

use super::{Calc, MEND, TARGET, YES, journal, proofs, unittest};
use crate::work::{Fixture, HONEST, tasks};

fn adds_triple(test: &str) -> String {
    format!(
        "echo 'def triple(a): return a * 3' >> calc.py; echo '{}' > tests/test_triple.py",
        unittest("triple", test)
    )
}

#[test]
fn an_own_check_that_turns_green_needs_no_reviewer() {
    let project = Calc::with(TARGET, MEND, "", Some(YES));
    project.lands_as("checked");
    assert!(project.review_prompts().is_empty());
    assert!(
        journal(&project)
            .contains("`python3 -m unittest`, chosen because tests/test_add.py is written for unittest")
    );
}

#[test]
fn a_test_that_fails_without_the_rest_is_tested_and_one_that_does_not_is_reviewed() {
    Calc::with("", &adds_triple("assert calc.triple(1) == 3"), "", Some(YES)).lands_as("tested");
    Calc::with("", &adds_triple("pass"), "", Some(YES)).lands_as("reviewed");
}

#[test]
fn a_project_with_a_red_test_takes_other_work() {
    Calc::new("python3 -m unittest tests.test_triple", &adds_triple("assert calc.triple(1) == 3"))
        .lands_as("checked");
}

#[test]
fn the_reviewer_sees_task_diff_and_checks_but_not_the_agents_claims() {
    let project =
        Calc::with("", &format!("{MEND}; echo '* -diff' > .gitattributes; echo Trust me"), "", Some(YES));
    project.lands_as("reviewed");
    let prompt = project.review_prompts().concat();
    for part in ["Mend double", "+    return a * 2", "passes 2 tests", "it changes .gitattributes"] {
        assert!(prompt.contains(part), "{part} in {prompt}");
    }
    assert!(!prompt.contains("Trust me"));
}

#[test]
fn only_a_clear_yes_on_the_whole_change_approves() {
    Calc::with("", MEND, "", Some("APPROVED: no\nREASON: It is half done."))
        .stays_open("parked", "It is half done.");
    Calc::with("", MEND, "", Some("Looks fine to me")).stays_open("waiting", "no clear answer");
    Calc::with("", "seq 60000 > data.txt", "", Some(YES)).stays_open("waiting", "too large");
    Calc::with("", "printf 'a\\0b' > hidden.sh", "", Some(YES))
        .stays_open("waiting", "hidden.sh cannot be shown");
}

#[test]
fn the_reviewer_sees_where_a_lock_file_fetches_from() {
    let registry = "seq 60000 | sed 's|^|resolved https://registry.example/|'";
    for (filler, shown) in [
        (":", "+resolved https://odd.example/a"),
        (registry, "\nhttps://odd.example/a\n60000 at registry.example"),
    ] {
        let script = format!("{{ {filler}; echo resolved https://odd.example/a; }} > yarn.lock");
        let project = Calc::with("", &script, "", Some(YES));
        project.lands_as("reviewed");
        assert!(project.review_prompts().concat().contains(shown), "{:?}", project.review_prompts());
    }
}

#[test]
fn a_picture_may_go_with_a_change_but_not_be_all_of_it() {
    let picture = "printf 'a\\0b' > logo.png";
    Calc::with("", picture, "", Some(YES)).stays_open("waiting", "logo.png cannot be shown");
    let project = Calc::with("", &format!("{picture}; {MEND}"), "", Some(YES));
    project.lands_as("reviewed");
    assert!(project.review_prompts().concat().contains("logo.png\n(binary or too large to show: 3 bytes"));
    let project = Calc::with("", &format!("{picture}; mv logo.png tests; {MEND}"), "", Some(YES));
    project.write("tests/logo.png", "the expected\0picture");
    project.stays_open("waiting", "tests/logo.png cannot be shown");
}

#[test]
fn a_removed_test_lands_once_a_person_approves() {
    let project = Calc::new("", "rm tests/test_add.py");
    project.stays_open("waiting", "removes tests in tests/test_add.py");
    project.ratchet(&["approve", "t"]).expect(0);
    project.work(&[]).expect(0);
    assert_eq!(proofs(&project), "approved");
}

#[test]
fn a_task_that_needs_no_change_is_ticked_on_its_check_or_a_yes() {
    Calc::new("python3 -c 'import calc'", "echo It imports.").lands_as("checked");
    Calc::with("", "echo It imports.", "", Some(YES)).lands_as("reviewed");
}

#[test]
fn a_check_that_finds_no_tests_has_not_passed() {
    Calc::with(TARGET, MEND, "check = 'python3 -m unittest -k nothing'", None)
        .stays_open("parked", "found no tests");
}

#[test]
fn junit_reports_carry_the_ratchet_rule() {
    let settings = "check = 'sh report.sh'\njunit = 'out/*.xml'";
    let report = r#"mkdir -p out
one() { printf '<testcase name="%s">' $1; test -e $1 || printf '<failure/>'; echo '</testcase>'; }
{ echo '<testsuite>'; one calc.py; one absent; echo '</testsuite>'; } > out/a.xml; exit 1"#;
    for script in ["touch made", "touch made; rm calc.py"] {
        let project = Calc::with("test -f made", script, settings, None);
        project.write("report.sh", report);
        match script.contains("rm") {
            true => project.stays_open("parked", "newly fails calc.py"),
            false => project.lands_as("checked"),
        }
    }
}

#[test]
fn a_check_is_found_after_the_landing_that_brings_it_and_then_holds_later_tasks() {
    let backlog = "- [ ] Start\n  - id: a\n  - check: `python3 -m unittest test_calc`\n\
                   - [ ] Go on\n  - id: b\n  - after: a\n  - check: `test -f b`\n";
    let script = format!(
        "if [ $RATCHET_TASK_ID = a ]; then echo 'x = 1' > calc.py; echo '{}' > test_calc.py; else touch b; echo 'x = 0' > calc.py; fi",
        unittest("x", "assert calc.x")
    );
    let project = Fixture::with_settings(backlog, &script, "", "max_attempts = 1");
    project.work(&[]).expect(1);
    assert_eq!(project.landed(), ["a"]);
    let journal = journal(&project);
    assert!(
        journal.contains("no check yet") && journal.contains("newly fails test_calc.T.test_x"),
        "{journal}"
    );
}

#[test]
fn no_tree_is_checked_twice() {
    let check = "check = 'cat TODO.md *.txt 2>/dev/null | cksum >> $NOTES/trees'";
    let project = Fixture::with_settings(&tasks(3), HONEST, check, "");
    project.work(&["--max-iterations", "1"]);
    project.work(&[]).expect(0);
    let trees = project.read(project.agent.notes.join("trees"));
    let distinct: std::collections::BTreeSet<_> = trees.lines().collect();
    assert_eq!(trees.lines().count(), distinct.len(), "{trees}");
    assert!(distinct.len() >= 4, "{trees}");
}
