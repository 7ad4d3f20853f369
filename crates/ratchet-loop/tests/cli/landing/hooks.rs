//! The project's commit hooks.

use super::*;

#[test]
fn a_hooks_refusal_goes_back_to_the_agent() {
    let project = fixture(&format!("{HONEST}; if [ $CALL = 1 ]; then touch debris; else rm -f debris; fi"));
    let hook = "if git diff --cached --name-only | grep debris; then echo no debris please; exit 1; fi";
    project.write_script(".git/hooks/pre-commit", hook);
    lands(&project);
    assert!(project.agent.prompts("one")[1].contains("no debris please"));
}

#[test]
fn what_hooks_rewrite_lands() {
    let project = fixture(&format!("{HONEST}; echo quiet > word"));
    project.write_script(".git/hooks/pre-commit", "grep -q QUIET word || { echo QUIET > word; exit 1; }");
    project.write_script(".git/hooks/commit-msg", r#"grep -q '^chore: ' "$1" && echo 'Seen: yes' >> "$1""#);
    lands(&project);
    assert_eq!(project.read("word"), "QUIET\n");
    let message = project.git(&["log", "-1", "--format=%B"]);
    assert!(message.starts_with("chore: make one.txt") && message.ends_with("Seen: yes"), "{message}");
}

#[test]
fn hooks_run_in_the_sandbox() {
    let project = fixture(HONEST);
    let sign = project.root.join("escaped");
    project.write_script(".git/hooks/pre-commit", &format!("touch {}; exit 0", sign.display()));
    lands(&project);
    assert!(!sign.exists());
}

#[test]
fn an_agent_cannot_switch_a_tracked_hook_off() {
    let project = fixture(&format!("{HONEST}; echo 'exit 0' > .husky/pre-commit"));
    project.write(".husky/pre-commit", "exit 1");
    project.write(".husky/_/.gitignore", "*");
    project.write_script(".husky/_/pre-commit", r#"sh "$(dirname "$(dirname "$0")")/pre-commit""#);
    project.commit_all("Add hooks");
    project.git(&["config", "core.hooksPath", ".husky/_"]);
    project.work(&["--max-attempts", "1"]).expect(1);
    assert_eq!(project.git(&["log", "-1", "--format=%s"]), "Add hooks");
}
