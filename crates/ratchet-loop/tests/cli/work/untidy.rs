//! What real backlogs hold besides plain tasks.

use super::{Fixture, HONEST, counts, task, tasks};

#[test]
fn a_persons_task_waits_without_an_attempt_and_skip_frees_the_rest() {
    let persons = "- [ ] Sign the contract (manual)\n  - id: sign\n";
    let project =
        Fixture::new(&[persons.into(), task("a"), "  - after: sign\n".into(), task("b")].concat(), HONEST);
    assert_eq!(counts(&project.work(&[]).expect(1)), [1, 0, 2, 1]);
    assert_eq!(project.status_of("sign"), "waiting");
    project.ratchet(&["skip", "sign"]).expect(0);
    project.work(&[]).expect(0);
    assert_eq!(project.landed(), ["b", "a"]);
    assert!(project.read("TODO.md").starts_with(persons));
}

#[test]
fn a_person_can_approve_a_task_that_they_did_themselves() {
    let project = Fixture::new("- [ ] Sign the contract (manual)\n  - id: sign\n", HONEST);
    project.ratchet(&["approve", "sign"]).expect(0);
    assert_eq!((project.status_of("sign"), project.landed()), ("done".to_owned(), vec!["sign".to_owned()]));
}

#[test]
fn a_failing_test_lands_together_with_its_implementation() {
    let backlog = "- [ ] Write a failing test for double\n  - id: test\n\
        - [ ] Implement double\n  - id: code\n  - after: test\n  - check: `python3 -c 'import m; assert m.double(2) == 4'`\n";
    let script = r#"case $RATCHET_TASK_ID in
        test) printf 'import unittest, m\nclass T(unittest.TestCase):\n    def test_double(self):\n        self.assertEqual(m.double(3), 6)\n' > test_double.py;;
        code) printf 'def double(x):\n    return 2 * x\n' > m.py;;
    esac"#;
    let project = Fixture::with_settings(backlog, script, "check = 'python3 -m unittest'", "");
    project.write("m.py", "");
    project.write(
        "test_old.py",
        "import unittest\nclass T(unittest.TestCase):\n    def test_import(self):\n        import m\n",
    );
    project.commit_all("Add a module");
    assert_eq!(counts(&project.work(&[]).expect(0))[..3], [2, 0, 0]);
    assert_eq!(project.git(&["show", "--name-only", "--format="]), "TODO.md\nm.py\ntest_double.py");
    assert_eq!(project.landed(), ["test", "code"]);
}

#[test]
fn a_dry_run_shows_the_order_and_changes_nothing() {
    let project = Fixture::new(&[task("a"), "  - after: t2\n".into(), tasks(2)].concat(), HONEST);
    let plan = project.work(&["--dry-run", "--branch", "night"]).expect(0).json();
    let order: Vec<_> =
        plan["order"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap()).collect();
    assert_eq!(order, ["t2", "a", "t1"]);
    assert_eq!((project.agent.calls(), project.git(&["branch", "--list", "night"])), (0, String::new()));
    project.ratchet(&["work", "--dry-run"]).expect(0).says("test ! -e broken").says("Estimate");
}
