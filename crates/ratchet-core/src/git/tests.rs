//! The git module against the real program.

use ratchet_testkit::TestEnv;

use super::*;
use crate::types::{Candidate, Oid};

/// A repository with one commit of `files`.
pub(crate) fn repository(files: &[(&str, &str)]) -> TestEnv {
    let env = TestEnv::new();
    files.iter().for_each(|(path, content)| env.write(path, content));
    env.commit_all("Start");
    env
}

pub(crate) fn open(env: &TestEnv) -> (Project, Repo) {
    let project = Project::open(Host::new(&env.root, env.vars.clone())).unwrap();
    let repo = Repo::open(&project).unwrap();
    (project, repo)
}

/// A commit on `base` in which each file has the given content, or is gone if that is empty.
pub(crate) fn change(repo: &Repo, base: &Oid, files: &[(&str, &str)]) -> Candidate {
    let edit = |&(path, content): &(&str, &str)| match content {
        "" => Edit::Set(path.into(), None),
        _ => Edit::Write(path.into(), content.into()),
    };
    let tree = repo.edit_tree(base, &files.iter().map(edit).collect::<Vec<_>>()).unwrap();
    Candidate { base: base.clone(), commit: repo.commit(&tree, base, "Change").unwrap() }
}

#[test]
fn edits_in_memory_give_the_tree_that_git_would() {
    for format in ["sha1", "sha256"] {
        let env = TestEnv::new();
        env.git(&["init", "-q", "--object-format", format]);
        ["a/old", "a.b", "file", "gone/only"].iter().for_each(|path| env.write(path, "1"));
        env.write_script("run", "true");
        env.commit_all("Start");
        let (_, repo) = open(&env);
        let base = repo.head().unwrap();
        let files = [("a/é b", "2"), ("a-", "2"), ("file/inner", "2"), ("gone/only", ""), ("run", "2")];
        let made = change(&repo, &base, &files).commit;

        env.git(&["rm", "-q", "file", "gone/only"]);
        files.iter().filter(|file| !file.1.is_empty()).for_each(|(path, content)| env.write(path, content));
        env.commit_all("The same");
        assert_eq!(repo.tree_id(&made).unwrap().as_str(), env.git(&["rev-parse", "HEAD^{tree}"]));
        let changed: Vec<_> = repo.changes(&base, &made).unwrap().into_iter().map(|c| c.path).collect();
        assert_eq!(changed, ["a/é b", "a-", "file/inner", "file", "gone/only", "run"].map(Path::new));
        assert!(repo.diff(&base, &made).unwrap().contains("b/a/é b"));
        repo.files(&base).unwrap();
        assert_eq!(
            repo.files(&made).unwrap(),
            ["a/old", "a/é b", "a-", "a.b", "file/inner", "run"].map(Path::new)
        );
        env.git(&["fsck", "--strict"]);
    }
}

#[test]
fn paths_outside_the_tree_cannot_be_written() {
    let env = repository(&[("a", "1")]);
    let (_, repo) = open(&env);
    for path in ["../x", "/x", ".git/hooks/x", "a/.GIT/x", ""] {
        assert!(
            repo.edit_tree(&repo.head().unwrap(), &[Edit::Write(path.into(), vec![])]).is_err(),
            "{path}"
        );
    }
}

#[test]
fn rebasing_merges_files_and_lines_and_shows_a_conflict() {
    let env = repository(&[("d/a", "1\n2\n3\n4\n5\n"), ("d/b", "b\n")]);
    let (_, repo) = open(&env);
    let base = repo.head().unwrap();
    let tip = change(&repo, &base, &[("d/a", "one\n2\n3\n4\n5\n")]).commit;
    let rebase = |files: &[(&str, &str)]| repo.rebase(&change(&repo, &base, files), &tip).unwrap();
    let tree =
        |files: &[(&str, &str)]| Rebased::Merged(repo.tree_id(&change(&repo, &tip, files).commit).unwrap());

    assert_eq!(rebase(&[("d/b", ""), ("d/c", "c")]), tree(&[("d/b", ""), ("d/c", "c")]));
    assert_eq!(rebase(&[("d/a", "1\n2\n3\n4\nfive\n")]), tree(&[("d/a", "one\n2\n3\n4\nfive\n")]));
    let Rebased::Conflict(conflict) = rebase(&[("d/a", "uno\n2\n3\n4\n5\n")]) else { panic!("merged") };
    assert_eq!(conflict.to_string(), "conflicts in d/a");
    assert_eq!(
        conflict.text,
        "CONFLICT (content): Merge conflict in d/a\n\nd/a:\n<<<<<<< the branch\none\n=======\nuno\n>>>>>>> this change\n"
    );
}

#[test]
fn readiness_names_what_is_missing() {
    let env = TestEnv::new();
    env.git(&["init", "-q"]);
    let complaint = |env: &TestEnv| open(env).1.require_ready().unwrap_err().to_string();
    assert_eq!(complaint(&env), "the repository has no commit yet");
    env.commit_all("Start");
    open(&env).1.require_ready().unwrap();
    env.git(&["config", "commit.gpgSign", "true"]);
    env.git(&["config", "gpg.program", "false"]);
    assert!(complaint(&env).contains("cannot sign"));
    std::fs::remove_file(env.home().join(".gitconfig")).unwrap();
    assert_eq!(complaint(&env), "git has no identity to commit with");
    env.add_program("git", "echo git version 2.30.2");
    assert_eq!(complaint(&env), "git 2.30.2 is too old");
}

#[test]
fn the_tip_follows_commits_and_packing() {
    let env = repository(&[("a", "1")]);
    let (_, repo) = open(&env);
    let target = repo.target(None).unwrap();
    assert_eq!(target, Target::Branch("main".into()));
    for _ in 0..2 {
        repo.tip(&target).unwrap();
        env.commit_all("More");
        env.git(&["gc", "-q"]);
        assert_eq!(repo.tip(&target).unwrap().as_str(), env.git(&["rev-parse", "HEAD"]));
    }
    assert!(repo.target(Some("two words")).is_err());
}

#[test]
fn pruning_drops_old_pins_but_not_kept_ones() {
    let env = repository(&[("a", "1")]);
    let (project, repo) = open(&env);
    let [kept, old] = ["2", "3"].map(|text| change(&repo, &repo.head().unwrap(), &[("a", text)]).commit);
    repo.pin("work/1", &kept).unwrap();
    repo.pin("work/2", &old).unwrap();
    let pins = || env.git(&["for-each-ref", "--format=%(refname)", "refs/ratchet"]);
    prune(&project, jiff::Timestamp::UNIX_EPOCH, &[]).unwrap();
    assert_eq!(pins(), "refs/ratchet/work/1\nrefs/ratchet/work/2");
    prune(&project, jiff::Timestamp::MAX, &[kept]).unwrap();
    assert_eq!(pins(), "refs/ratchet/work/1");
}

#[test]
fn a_snapshot_of_the_checkout_leaves_the_index_alone() {
    let env = repository(&[("a", "1"), (".gitignore", "secret")]);
    ["a", "new", "secret"].iter().for_each(|path| env.write(path, "2"));
    let (_, repo) = open(&env);
    let snapshot = repo.snapshot_checkout().unwrap();
    assert_eq!(repo.files(&snapshot).unwrap(), [".gitignore", "a", "new"].map(Path::new));
    assert_eq!(repo.read(&snapshot, "a").unwrap().unwrap(), b"2");
    assert_eq!(env.git(&["status", "--porcelain"]), " M a\n?? new");
}

#[test]
fn a_lock_that_a_kill_left_on_a_pin_is_removed() {
    let env = repository(&[("a", "1")]);
    let (_, repo) = open(&env);
    env.write(".git/refs/ratchet/work/1.lock", "");
    repo.pin("work/1", &repo.head().unwrap()).unwrap();
    assert_eq!(env.git(&["rev-parse", "refs/ratchet/work/1"]), env.git(&["rev-parse", "HEAD"]));
}

#[test]
fn every_object_that_commits_add_is_among_those_synced() {
    let env = repository(&[("d/e/a", "1"), ("d/b", "1"), ("f", "1")]);
    let (_, repo) = open(&env);
    let base = repo.head().unwrap();
    let first = change(&repo, &base, &[("d/e/a", "2")]).commit;
    let second = change(&repo, &first, &[("f/new", "3")]).commit;
    let listing = env.git(&["rev-list", "--objects", "--no-object-names", &format!("{base}..{second}")]);
    let file = |id: &str| env.root.join(".git/objects").join(&id[..2]).join(&id[2..]);
    let synced = BTreeSet::from_iter(repo.loose_files(&second, Some(&base)).unwrap());
    assert_eq!(synced, listing.lines().map(file).collect());
}
