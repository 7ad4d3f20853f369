use ratchet_core::evolve::{self, FixResult, FixSubmission};
use ratchet_core::host::Cancel;
use ratchet_testkit::model_server::{Fault, Step};

use super::*;

const LINE: &str = "    return totl / count";

#[test]
fn a_crash_is_mended_in_one_commit_that_names_the_failure_and_the_gates() {
    let app = Crashed::new(&format!("{REPLAY}\nreload = 'echo x >>reloads.log'"), [good_fix()]);
    app.write("notes.txt", "mine");
    let fixes = app.cycle();
    assert_fixes(&fixes, &[("applied", "probation")]);
    assert_eq!(fixes[0]["commit"], app.git(&["rev-parse", "HEAD"]));
    assert!(app.read("app.py").contains("total / count"));
    assert_eq!(
        (app.git(&["status", "--short"]), app.read("reloads.log")),
        ("?? notes.txt".into(), "x\n".into())
    );
    let message = app.git(&["log", "-1", "--format=%B"]);
    for part in [
        "NameError",
        "policy passed",
        "syntax passed",
        "sandbox passed",
        "second said yes",
        "Ratchet-Fix: fix-1",
    ] {
        assert!(message.contains(part), "{message}");
    }
    assert!(app.read(".git/ratchet/evolve-history.json").contains("\"applied\""));
}

#[test]
fn refusals_are_fed_back_and_a_failure_that_no_fix_mends_becomes_one_task() {
    let app = Crashed::new(
        REPLAY,
        [
            fix("Match twice", "count", "n"),
            fix("Import the total", "import sys", "import sys, totl"),
            fix("Open a bracket", LINE, "    return (total / count"),
            fix("Halve it", LINE, "    return totl / 2"),
            fix("Something else entirely", LINE, "    return totl/2  # again"),
            fix("Divide the list", LINE, "    return values / count"),
        ],
    );
    assert_eq!(app.cycle().len(), 3);
    assert_fixes(
        &app.cycle(),
        &[
            ("rejected", "edit: "),
            ("rejected", "policy: it changes an import"),
            ("rejected", "syntax: python3 refuses it: SyntaxError"),
            ("rejected", "replay still shows the failure"),
            ("rejected", "already tried as fix-4"),
            ("rejected", "another failure: TypeError"),
        ],
    );
    assert!(app.model.requests()[2].last_turn().contains("it changes an import"));
    app.run("python3 app.py");
    app.cycle();
    assert_eq!((app.model.calls(), app.reviewer.calls(), app.read("app.py")), (6, 0, APP.into()));
    let tasks = ratchet_core::backlog::Backlog::load(&project(&app)).unwrap().tasks;
    assert!(tasks.len() == 1 && tasks[0].body.contains("NameError") && tasks[0].body.contains("fix-6"));
    assert_eq!(tasks[0].check.as_deref(), Some("python3 app.py"));
}

#[test]
fn the_task_for_a_failure_that_is_only_logged_has_a_check_that_fails_until_it_is_mended() {
    let source = "import logging\nlogging.error('cannot load the price list')\n";
    let app = Crashed::with(
        &[("app.py", source)],
        REPLAY,
        [Step::text("NO_FIX: it needs a loader")],
        [Step::text(YES)],
    );
    app.run("python3 app.py");
    assert_fixes(&app.cycle(), &[]);
    let check = ratchet_core::backlog::Backlog::load(&project(&app)).unwrap().tasks[0].check.clone().unwrap();
    let passes = || app.command("sh").args(["-c", &check]).output().unwrap().status.success();
    assert!(!passes(), "{check}");
    app.write("app.py", "print('loaded')\n");
    assert!(passes(), "{check}");
}

#[test]
fn three_rejections_blacklist_a_description_until_a_person_lifts_it() {
    let app = Crashed::new(
        &format!("{REPLAY}\nmax_attempts = 20"),
        [
            fix("Use the assigned variable", LINE, "    return eval('total') / count"),
            fix("use the variable that is assigned", LINE, "    return eval('total / count')"),
            fix("Using the assigned variables.", LINE, "    return exec('total')"),
            good_fix(),
        ],
    );
    app.cycle();
    assert_fixes(&app.cycle()[3..], &[("rejected", "is blacklisted"); 3]);
    let listed = app.ratchet(&["evolve", "blacklist", "--json"]).json();
    app.ratchet(&["evolve", "blacklist", "--lift", &listed[0]["id"].to_string()]).expect(0);
    assert_fixes(&app.cycle()[6..], &[("applied", "")]);
}

#[test]
fn only_a_clear_yes_from_every_reviewer_applies_a_fix() {
    for (settings, review, expected) in [
        ("", Step::text("APPROVED: no\nREASON: too bold"), ("rejected", "too bold")),
        ("", Step::text("Looks fine to me"), ("waiting", "no clear answer")),
        ("reviewers = ['second', 'main']", Step::text(YES), ("waiting", "main gave no clear answer")),
    ] {
        let app = Crashed::reviewed(&format!("{REPLAY}\ncandidates = 1\n{settings}"), [good_fix()], [review]);
        assert_fixes(&app.cycle(), &[expected]);
        assert_eq!(app.read("app.py"), APP);
    }
}

#[test]
fn a_reviewers_outage_leaves_the_fix_waiting_and_is_tried_again() {
    let app = Crashed::reviewed(REPLAY, [good_fix()], [Step::error(Fault::BadKey), Step::text(YES)]);
    assert_fixes(&app.cycle(), &[("waiting", "could not answer")]);
    assert_fixes(&app.cycle(), &[("applied", "")]);
    assert_eq!(app.model.calls(), 1);
}

#[test]
fn with_no_reviewer_a_person_approves_and_the_fix_lands_on_later_commits() {
    let app = Crashed::new(&format!("{REPLAY}\nreviewers = []"), [good_fix()]);
    app.cycle();
    assert_fixes(&app.cycle(), &[("waiting", "no reviewer")]);
    app.write("later.txt", "x");
    app.commit_all("Later");
    let (project, cancel) = (project(&app), Cancel::default());
    assert_eq!(evolve::waiting(&project).unwrap().len(), 1);
    assert_eq!(evolve::approve(&project, "fix-1", &cancel).unwrap().result, FixResult::Applied);
    assert_eq!(app.git(&["log", "--format=%s"]), "Use the variable that was assigned\nLater\nStart");
    assert_eq!(evolve::undo(&project, "fix-1", &cancel).unwrap().result, FixResult::Reverted);
    assert_eq!(app.read("app.py"), APP);
    assert!(evolve::approve(&project, "fix-1", &cancel).is_err());
}

#[test]
fn without_a_replay_the_model_writes_a_reproduction_or_a_person_decides() {
    let app = Crashed::new("", [good_fix(), Step::text("```python\nimport app\n```")]);
    let fixes = app.cycle();
    assert_fixes(&fixes, &[("applied", "")]);
    assert_eq!(fixes[0]["reproduction"], "import app\n");

    let app = Crashed::new("", [good_fix(), Step::text("```python\nprint('fine')\n```")]);
    assert_fixes(&app.cycle(), &[("waiting", "cannot be reproduced offline")]);
}

#[test]
fn a_failing_test_is_the_reproduction_and_the_check_may_lose_nothing() {
    let tests = "import unittest\nfrom app import average\n\nclass T(unittest.TestCase):
    def test_mean(self):\n        self.assertEqual(average([1, 3]), 2)
    def test_text(self):\n        self.assertRaises(TypeError, average, 'ab')\n";
    let source = APP.split("\n\nprint").next().unwrap();
    let app = Crashed::with(
        &[("app.py", source), ("test_app.py", tests)],
        "",
        [
            fix(
                "Skip text",
                &format!("    total = sum(values)\n    count = len(values)\n{LINE}"),
                "    return 2",
            ),
            good_fix(),
        ],
        [Step::text(YES)],
    );
    app.write("ratchet.toml", format!("check = 'python3 -m unittest -v'\n{}", app.read("ratchet.toml")));
    app.run("python3 -B -c 'import app; app.average([1])'");
    let fixes = app.cycle();
    assert_fixes(&fixes, &[("rejected", "test_text"), ("applied", "")]);
    assert!(app.git(&["log", "-1"]).contains("the check shows the failure before the fix"));
}

#[test]
fn a_fix_from_outside_meets_the_same_gates() {
    let app = Crashed::new(REPLAY, [Step::text("unused")]);
    let fingerprint =
        app.ratchet(&["evolve", "failures", "--json"]).json()[0]["fingerprint"].as_str().unwrap().to_owned();
    let submit = |fingerprint: &str, replace: &str| {
        let (file, description, find) = ("app.py".into(), format!("Write {replace}"), "totl".into());
        let submission = FixSubmission {
            fingerprint: fingerprint.into(),
            file,
            description,
            find,
            replace: replace.into(),
            reproduction: None,
        };
        evolve::submit(&project(&app), &submission, &Cancel::default()).map(|fix| fix.result)
    };
    assert!(submit("000000000000", "total").is_err());
    assert_eq!(submit(&fingerprint, "eval('total')").unwrap(), FixResult::Rejected);
    assert_eq!(submit(&fingerprint, "total").unwrap(), FixResult::Applied);
    assert_eq!((app.model.calls(), app.reviewer.calls()), (0, 1));
}

#[test]
fn a_dry_run_shows_the_fix_and_changes_nothing() {
    let app = Crashed::new(REPLAY, [good_fix()]);
    app.ratchet(&["evolve", "--dry-run"])
        .expect(0)
        .says("+    return total / count")
        .says("would be applied");
    assert_eq!((history(&app).len(), app.read("app.py")), (0, APP.into()));
    assert_fixes(&app.cycle(), &[("applied", "")]);
}

#[test]
fn a_language_that_cannot_be_checked_is_refused_by_name_at_no_cost() {
    let app = Crashed::with(&[("src/shop/Cart.java", "class Cart {}")], "", [good_fix()], [Step::text(YES)]);
    app.write("app.log", "java.lang.NullPointerException: x\n\tat shop.Cart.total(Cart.java:1)\n");
    assert_fixes(&app.cycle(), &[("rejected", "Java")]);
    assert_eq!(app.model.calls(), 0);
}

#[test]
fn uncommitted_work_in_the_file_makes_the_fix_wait() {
    let app = Crashed::new(REPLAY, [good_fix()]);
    app.write("app.py", format!("{APP}# mine\n"));
    assert_fixes(&app.cycle(), &[("waiting", "app.py")]);
    app.commit_all("Mine");
    assert_fixes(&app.cycle(), &[("applied", "")]);
    assert!(app.read("app.py").ends_with("# mine\n") && app.model.calls() == 1);
}

#[test]
fn the_target_is_the_main_loop_when_quality_falls_and_the_router_when_calls_fail() {
    let settings = "main_loop = ['brain.py']\nrouter = ['route*.py']\ncandidates = 1";
    let files = [("brain.py", "DEPTH = 1\n"), ("router.py", "TRIES = 1\n")];
    let app = Crashed::with(&files, settings, [Step::text("I wonder.")], [Step::text(YES)]);
    app.write("app.log", "ERROR provider said 429 Too Many Requests\n".repeat(5));
    assert!(app.cycle()[0]["targeting"].as_str().unwrap().contains("API failures are high"));
    app.scores("9", 4);
    app.scores("4", 4);
    assert!(app.cycle()[1]["targeting"].as_str().unwrap().contains("trending down"));
    let asked = app.model.requests();
    assert!(asked[0].text().contains("TRIES = 1") && asked[1].text().contains("DEPTH = 1"));
}
