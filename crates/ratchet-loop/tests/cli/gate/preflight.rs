//! A slot that is unlike the checkout is explained before any agent runs.

use super::{Calc, MEND, TARGET, unittest};

#[track_caller]
fn refuses(project: &Calc, cause: &str, hint: &str) {
    project.run().expect(2).says(cause).says(hint);
    assert_eq!(project.agent.calls(), 0);
}

#[test]
fn a_missing_env_file_is_named_and_copying_it_mends_the_run() {
    let project = Calc::new(TARGET, MEND);
    project.write(".env", "DATABASE=local\n");
    project.write("tests/test_env.py", unittest("env", "open('.env').close()"));
    refuses(&project, "the checkout has .env", "copy = [");
    project.write("ratchet.toml", format!("copy = ['.env']\n{}", project.read("ratchet.toml")));
    project.lands_as("checked");
}

#[test]
fn an_env_file_that_no_failure_mentions_stops_nothing() {
    let project = Calc::new(TARGET, MEND);
    project.write(".env", "DATABASE=local\n");
    project.lands_as("checked");
}

#[test]
fn missing_node_modules_are_named() {
    let project = Calc::with(TARGET, MEND, "check = 'PATH=node_modules/.bin:$PATH some-runner'", None);
    project.write_script("node_modules/.bin/some-runner", "true");
    refuses(&project, "the checkout has node_modules", "setup");
}

#[test]
fn a_missing_program_is_named() {
    refuses(
        &Calc::with(TARGET, MEND, "check = 'no-such-runner'", None),
        "`no-such-runner` is not installed",
        "install it",
    );
}

#[test]
fn an_install_that_points_at_the_checkout_is_named_and_its_hint_works() {
    let mut project = Calc::new(TARGET, MEND);
    project.write("src/shop/__init__.py", "");
    let source = project.root.join("src");
    project.fixture.env.set("PYTHONPATH", &source);
    refuses(&project, "imports `shop` from your checkout", "PYTHONPATH=src");
    assert!(!source.join("shop/__pycache__").exists());
    project.write(
        "ratchet.toml",
        format!("check = 'PYTHONPATH=src python3 -m unittest'\n{}", project.read("ratchet.toml")),
    );
    project.lands_as("checked");
}

#[test]
fn an_installed_copy_of_the_project_is_named() {
    let mut project = Calc::new(TARGET, MEND);
    let installed = project.scratch().join("site-packages");
    project.write("src/shop/__init__.py", "");
    project.write(installed.join("shop/__init__.py"), "");
    project.fixture.env.set("PYTHONPATH", &installed);
    refuses(&project, "imports `shop` from an installed copy", "PYTHONPATH=src");
}

#[test]
fn a_write_that_the_sandbox_denies_is_named() {
    refuses(&Calc::with(TARGET, MEND, "check = 'touch ~/.gitconfig'", None), "sandbox", "sandbox.write");
}

#[test]
fn a_check_that_does_not_even_start_can_be_mended_by_the_backlog() {
    let project = Calc::with("", MEND, "check = 'python3 calc.py'", Some(super::YES));
    project.write("calc.py", "def add(:\n");
    project.lands_as("reviewed");
}
