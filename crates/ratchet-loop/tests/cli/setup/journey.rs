//! From an empty folder and a requirements document to a tested project.

use super::plan::PLAN;

const MISSING: &str =
    "- [ ] Add `triple`\n  - id: missing-triple\n  - check: `python3 -m unittest tests.test_triple`\n";

const WORK: &str = r#"
add() {
  printf 'def %s(n):\n    return n * %s\n' $1 $2 >> calc.py
  printf 'import unittest\nimport calc\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(calc.%s(1), %s)\n' $1 $2 > tests/test_$3.py
}
case $RATCHET_TASK_ID in
  scaffold) mkdir tests; touch tests/__init__.py; add same 1 smoke ;;
  double) add double 2 double ;;
  missing-triple) add triple 3 triple ;;
  plan) if [ ! -e calc.py ]; then printf %s "$PLAN" > TODO.md
        elif grep -q triple calc.py; then echo NOTHING MISSING
        else printf %s "$MISSING"; fi ;;
esac
"#;

#[test]
fn an_empty_folder_with_a_document_becomes_a_tested_project() {
    let env = crate::env();
    env.write("PRD.md", "A calculator that doubles and triples.\n");
    env.add_program("agent", &format!("cat > /dev/null\nPLAN='{PLAN}'\nMISSING='{MISSING}'\n{WORK}"));
    env.ratchet(&["init", "--yes", "--agent-cmd", "agent"]).expect(0);
    env.ratchet(&["plan", "PRD.md"]).expect(0);
    let run = env.ratchet(&["work", "--json"]).expect(0).says("Add `triple`");
    assert_eq!((run.json()["landed"].as_u64(), env.read("TODO.md").contains("triple")), (Some(2), false));

    env.ratchet(&["plan", "--accept"]).expect(0).says("Added 1 task to TODO.md");
    env.ratchet(&["plan", "--accept"]).expect(2);
    env.ratchet(&["work"]).expect(0).says("found nothing missing");
    assert_eq!(env.read("TODO.md").matches("- [x]").count(), 3);
    let tests = env.command("python3").args(["-m", "unittest"]).output().unwrap();
    ratchet_testkit::Ran::from(tests).expect(0).says("Ran 3 tests");
}
