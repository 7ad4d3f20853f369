//! Each mistake gets its cause and the next step, before an agent runs.

use super::{Fixture, HONEST, task};

#[track_caller]
fn refused(project: &Fixture, args: &[&str], cause: &str) {
    project.ratchet(args).expect(2).says(cause);
    assert_eq!(project.agent.calls(), 0);
}

#[test]
fn no_repository_and_no_commit() {
    let project = Fixture::new(&task("a"), HONEST);
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    refused(&project, &["work"], "is not in a git repository");
    assert!(!project.root.join(".ratchet").exists(), "a refusal leaves nothing behind");
    project.git(&["init", "-q"]);
    refused(&project, &["work"], "no commit");
}

#[test]
fn no_identity() {
    let project = Fixture::new(&task("a"), HONEST);
    project.write(project.home().join(".gitconfig"), "[user]\nuseConfigOnly = true\n");
    refused(&project, &["work"], "user.email");
}

#[test]
fn no_agent() {
    let project = Fixture::new(&task("a"), HONEST);
    refused(&project, &["work", "--agent", "cluade"], "claude");
    refused(&project, &["work", "--agent-cmd", "no-such-program-anywhere"], "no-such-program-anywhere");
}

#[test]
fn mistyped_flags_and_settings() {
    let project = Fixture::new(&task("a"), HONEST);
    refused(&project, &["work", "--max-iteration", "3"], "--max-iterations");
    refused(&project, &["work", "--timeout", "soon"], "such as 90s");
    refused(&project, &["work", "-j", "0"], "--jobs");
    refused(&project, &["work", "-j", "1000"], "at most 64");
    refused(&project, &["work", "--push"], "--branch");
    project.write("ratchet.toml", "[work]\nagnet = 'claude'\n");
    refused(&project, &["work"], "did you mean `agent`?");
}

#[test]
fn a_cycle_a_missing_file_and_no_backlog() {
    let project = Fixture::new(
        &[task("a"), "  - after: b\n".into(), task("b"), "  - after: a\n".into()].concat(),
        HONEST,
    );
    refused(&project, &["work"], "cycle");
    refused(&project, &["status"], "unreadable");
    refused(&project, &["work", "TOOD.md"], "TOOD.md");
    std::fs::remove_file(project.root.join("TODO.md")).unwrap();
    project.write("README.md", "- [ ] Write the docs\n");
    project.commit_all("Only a README");
    refused(&project, &["work"], "ratchet work README.md");
}

#[test]
fn a_damaged_store_is_reported_and_left_as_it_is() {
    let project = Fixture::new(&task("a"), HONEST);
    project.ratchet(&["status"]).expect(0);
    for (content, cause) in [("this is no database, ".repeat(400), "damaged"), (String::new(), "empty")] {
        project.write(".git/ratchet/ratchet.db", &content);
        refused(&project, &["work"], cause);
        assert_eq!(project.read(".git/ratchet/ratchet.db"), content);
    }
}
