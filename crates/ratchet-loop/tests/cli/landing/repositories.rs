//! Layouts and settings of repositories.

use std::fs;

use super::*;

#[test]
fn a_detached_head_moves_and_no_branch_does() {
    let project = fixture(HONEST);
    project.git(&["switch", "-q", "--detach"]);
    lands(&project);
    assert_eq!(project.git(&["log", "--format=%s", "main"]), "Start");
}

#[test]
fn a_linked_worktree_with_spaces_and_accents() {
    let mut project = fixture(&format!("{HONEST}; echo 1 > ':crème \"brûlée\" *'"));
    project.git(&["worktree", "add", "-q", "-b", "side", "../l'été dernier"]);
    project.env.root = project.scratch().join("l'été dernier");
    project.env.set("XDG_CACHE_HOME", project.home().join("mon caché"));
    lands(&project);
    assert_eq!(project.read(":crème \"brûlée\" *"), "1\n");
    assert_eq!(project.git(&["log", "--format=%s", "main"]), "Start");
}

#[test]
fn a_subfolder_of_a_monorepo() {
    let mut project = fixture(&format!("{HONEST}; echo 1 > ../shared"));
    fs::create_dir(project.root.join("app")).unwrap();
    project.git(&["mv", "TODO.md", "ratchet.toml", "app"]);
    project.commit_all("Move");
    project.env.root.push("app");
    lands(&project);
    assert_eq!(project.read("../shared"), "1\n");
}

#[test]
fn line_endings_follow_autocrlf() {
    let project = fixture(HONEST);
    project.git(&["config", "core.autocrlf", "true"]);
    fs::remove_file(project.root.join("TODO.md")).unwrap();
    project.git(&["restore", "TODO.md"]);
    lands(&project);
    assert_eq!(project.read("TODO.md"), task("one").replace("[ ]", "[x]").replace('\n', "\r\n"));
    assert!(!project.git(&["show", "HEAD:TODO.md"]).contains('\r'));
}

/// `lib` is a submodule, whose `file` says `library`.
fn with_submodule(script: &str) -> Fixture {
    let project = fixture(script);
    project.write("lib/file", "library");
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Library"]] {
        project.git(&[&["-C", "lib"], args].concat());
    }
    project.git(&["submodule", "-q", "add", "./lib", "lib"]);
    project.commit_all("Add a submodule");
    project
}

#[test]
fn a_submodules_files_are_there_and_edits_to_them_are_dropped_and_told() {
    let project = with_submodule(&format!("grep -q library lib/file && {HONEST}; echo changed > lib/file"));
    project.ratchet(&["work", "--check", "grep -q library lib/file"]).expect(0);
    lands(&project);
    assert_eq!(project.read("lib/file"), "library");
    project.ratchet(&["show", "one"]).says("edits inside lib were dropped");
}

#[test]
fn an_edit_to_a_submodule_passes_no_check_whoever_filled_it() {
    for is_from_setup in [false, true] {
        let project = with_submodule(&format!("{HONEST}; echo changed > lib/file"));
        if is_from_setup {
            project.git(&["submodule", "-q", "absorbgitdirs"]);
            project.git(&["submodule", "-q", "deinit", "-f", "lib"]);
            let settings = project.read("ratchet.toml");
            project.write("ratchet.toml", format!("setup = 'echo library > lib/file'\n{settings}"));
        }
        let check = "test ! -e one.txt || grep -q changed lib/file";
        project.work(&["--check", check, "--max-attempts", "2"]).expect(1);
        assert!(project.agent.prompts("one")[1].contains("edits inside lib were dropped"));
    }
}

#[test]
fn a_crlf_backlog_and_crlf_files_keep_their_bytes() {
    let backlog = task("one").replace('\n', "\r\n");
    let project = Fixture::new(&backlog, &format!("{HONEST}; printf 'a\\r\\nb\\n' > mixed"));
    lands(&project);
    assert_eq!(
        [project.read("TODO.md"), project.read("mixed")],
        [backlog.replace("[ ]", "[x]"), "a\r\nb\n".into()]
    );
}

#[test]
fn inherited_git_variables_redirect_nothing() {
    let project = fixture(&format!("{HONEST}; git add -A && git commit -qm Mine || rm one.txt"));
    let decoy = project.scratch().join("decoy");
    let mut command = project.ratchet_command(&["work"]);
    command.envs(
        ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"].map(|name| (name, &decoy)),
    );
    ratchet_testkit::Ran::from(command.output().unwrap()).expect(0);
    lands(&project);
    assert!(!decoy.exists());
}
