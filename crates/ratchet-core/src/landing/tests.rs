//! Landings against real git.

use std::cell::Cell;

use ratchet_testkit::TestEnv;

use super::*;
use crate::git::tests::{change, open, repository};
use crate::types::TaskId;

const OPEN: &str = "- [ ] One\n  - id: one\n\n## Later\n\n- [ ] Two\n\n## Last\n";
const TICKED: &str = "- [x] One\n  - id: one\n\n## Later\n\n- [ ] Two\n\n## Last\n";

struct Bench {
    env: TestEnv,
    project: Project,
    repo: Repo,
    plan: Plan<()>,
    records: Cell<u32>,
}

impl Bench {
    /// A landing of `files` on main that ticks `one`, worked out but not begun.
    fn new(files: &[(&str, &str)]) -> Self {
        let env =
            repository(&[("TODO.md", OPEN), ("a", "1"), ("b", "1"), ("d/x", "1"), (".gitignore", "*.local")]);
        let (project, repo) = open(&env);
        let from = repo.head().unwrap();
        let to = change(&repo, &from, &[&[("TODO.md", TICKED)], files].concat()).commit;
        let ticks = vec![Tick { path: "TODO.md".into(), task: TaskId::new("one"), done: true }];
        let plan = Plan { target: Target::Branch("main".into()), from, to, ticks, payload: () };
        Self { env, project, repo, plan, records: Cell::new(0) }
    }

    fn record(&self) -> Result<()> {
        self.records.set(self.records.get() + 1);
        Ok(())
    }

    fn land(&self) -> Outcome {
        land(&self.project, &self.repo, "test", self.plan.clone(), |_, _| self.record()).unwrap()
    }

    #[track_caller]
    fn is_blocked_by(&self, cause: &str) {
        let before = (self.status(), self.env.git(&["show-ref", "--head"]));
        let outcome = self.land();
        assert!(matches!(&outcome, Outcome::Blocked(why) if why.contains(cause)), "{outcome:?}");
        assert_eq!((self.status(), self.env.git(&["show-ref", "--head"])), before);
    }

    /// Leaves what a power cut does: the intent, and the ref moved with nothing else.
    fn lose_power(&self) {
        let act = |plan: &Plan<()>| -> Result<()> {
            self.env.git(&["update-ref", "refs/heads/main", plan.to.as_str()]);
            Err(Error::interrupted())
        };
        self.project.store.intend("test", self.plan.clone(), act, |_, _, _| Ok(())).unwrap_err();
    }

    fn recover(&self, kind: &'static str) {
        recover::<()>(&self.project, &self.repo, kind, |_, _| self.record()).unwrap();
    }

    fn status(&self) -> String {
        self.env.git(&["status", "--porcelain"])
    }
}

#[test]
fn the_users_other_work_stays() {
    let bench = Bench::new(&[("a", "2"), ("new/é *", "2")]);
    bench.env.write("b", "staged");
    bench.env.git(&["add", "b"]);
    ["b", "loose", "my.local"].iter().for_each(|path| bench.env.write(path, "mine"));
    assert_eq!((bench.land(), bench.records.get()), (Outcome::Landed, 1));
    assert_eq!(bench.status(), "MM b\n?? loose");
    assert_eq!(["a", "b", "my.local"].map(|path| bench.env.read(path)), ["2", "mine", "mine"]);
    assert_eq!(bench.env.git(&["show", ":b"]), "staged");
}

#[test]
fn files_and_folders_change_places() {
    let bench = Bench::new(&[("a", ""), ("a/inner", "2"), ("d/x", ""), ("d", "2"), ("b", "")]);
    assert_eq!(bench.land(), Outcome::Landed);
    assert_eq!([bench.status(), bench.env.read("a/inner"), bench.env.read("d")], ["", "2", "2"]);
}

#[test]
fn work_in_the_way_blocks_and_is_named() {
    for (landed, users) in
        [("a", "a"), ("new", "new"), ("x.local", "x.local"), ("new/inner", "new"), ("d", "d/my.local")]
    {
        let bench = Bench::new(&[(landed, "2")]);
        bench.env.write(users, "mine");
        bench.is_blocked_by(users);
        assert_eq!(bench.env.read(users), "mine");
    }
    for hidden_by in ["--assume-unchanged", "--skip-worktree"] {
        let bench = Bench::new(&[("a", "2")]);
        bench.env.git(&["update-index", hidden_by, "a"]);
        bench.env.write("a", "mine");
        bench.is_blocked_by("uncommitted a");
    }
}

#[test]
fn staged_and_removed_files_block_and_one_that_was_only_saved_again_does_not() {
    let work = |line: &str| {
        let bench = Bench::new(&[("a", "2"), ("d/x", ""), ("d", "2")]);
        assert!(bench.env.command("sh").args(["-c", line]).status().unwrap().success());
        bench
    };
    for line in
        ["rm a", "git rm -q a", "git rm -q --cached a", "chmod +x a", "echo 3 > a; git add a; printf 1 > a"]
    {
        work(line).is_blocked_by("uncommitted a");
    }
    work("touch d/y; git add d/y; rm d/y").is_blocked_by("uncommitted d/y");
    assert_eq!(work("cp a same; mv same a").land(), Outcome::Landed);
}

#[test]
fn a_merge_in_progress_or_another_gits_lock_blocks() {
    for (file, cause) in [(".git/MERGE_HEAD", "a merge"), (".git/index.lock", "index.lock")] {
        let bench = Bench::new(&[]);
        bench.env.write(file, bench.plan.from.as_str());
        bench.is_blocked_by(cause);
        assert!(bench.env.root.join(file).exists());
    }
}

#[test]
fn a_dirty_backlog_gets_the_tick_and_new_tasks_in_index_and_file() {
    let landed = TICKED.to_owned() + "- [ ] From the agent\n";
    let bench = Bench::new(&[("TODO.md", &landed)]);
    bench.env.write("TODO.md", format!("# Staged\n{OPEN}"));
    bench.env.git(&["add", "TODO.md"]);
    bench.env.write("TODO.md", format!("# Unstaged\n{OPEN}"));
    assert_eq!(bench.land(), Outcome::Landed);
    assert_eq!(bench.env.read("TODO.md"), format!("# Unstaged\n{landed}"));
    assert_eq!(bench.env.git(&["show", ":TODO.md"]) + "\n", format!("# Staged\n{landed}"));
}

#[test]
fn a_users_commit_is_never_overwritten() {
    let bench = Bench::new(&[("a", "2")]);
    bench.env.commit_all("Mine");
    assert_eq!((bench.land(), bench.records.get()), (Outcome::Moved, 0));
}

#[test]
fn after_a_switch_the_first_branch_moves_wherever_it_is() {
    for is_in_worktree in [false, true] {
        let bench = Bench::new(&[("a", "2")]);
        bench.env.git(&["switch", "-qc", "other"]);
        if is_in_worktree {
            bench.env.git(&["worktree", "add", "-q", "../linked", "main"]);
        }
        assert_eq!(bench.land(), Outcome::Landed);
        assert_eq!([bench.env.git(&["show", "main:a"]), bench.env.read("a"), bench.status()], ["2", "1", ""]);
        assert!(!is_in_worktree || bench.env.read("../linked/a") == "2");
    }
}

#[test]
fn a_head_that_is_no_longer_detached_is_not_moved() {
    let mut bench = Bench::new(&[("a", "2")]);
    bench.plan.target = Target::Detached;
    bench.is_blocked_by("on a branch now");
}

#[test]
fn recovery_brings_the_checkout_up_and_tells_only_the_owner_once() {
    let bench = Bench::new(&[("a", "2"), ("b", "2"), ("d/x", ""), ("new", "2")]);
    bench.lose_power();
    bench.env.write("b", "mine");
    bench.recover("another");
    assert_eq!(bench.records.get(), 0);
    bench.recover("test");
    bench.recover("test");
    assert_eq!((bench.records.get(), bench.status()), (1, " M b".into()));
    assert_eq!(["a", "b", "TODO.md"].map(|path| bench.env.read(path)), ["2", "mine", TICKED]);
}

impl Bench {
    /// A landing whose child runs `action` just before the git command `verb`.
    fn with_interference(verb: &str, action: &str) -> Self {
        let mut bench = Self::new(&[("a", "2")]);
        let real = bench.project.host.which("git").unwrap();
        let script = format!("[ \"$1\" != {verb} ] || {{ {action}; }}\nexec {} \"$@\"", real.display());
        // Git puts this folder first on the PATH of an alias.
        bench.env.write_script("../exec/git", &script);
        bench.env.set("GIT_EXEC_PATH", bench.env.scratch().join("exec"));
        (bench.project, bench.repo) = open(&bench.env);
        bench
    }
}

#[test]
fn locks_that_a_killed_landing_left_are_removed() {
    let in_update_ref = r#"echo "$5" > .git/refs/heads/main.lock; : > .git/HEAD.lock; kill -9 0"#;
    let in_restore = r#": > "$GIT_INDEX_FILE.lock"; kill -9 0"#;
    for (verb, death, records) in [("update-ref", in_update_ref, 0), ("restore", in_restore, 1)] {
        let mut bench = Bench::with_interference(verb, death);
        land(&bench.project, &bench.repo, "test", bench.plan.clone(), |_, _| bench.record()).unwrap_err();
        assert!(bench.env.root.join(".git/index.lock").exists());
        bench.env.vars.remove(std::ffi::OsStr::new("GIT_EXEC_PATH"));
        (bench.project, bench.repo) = open(&bench.env);
        bench.recover("test");
        assert_eq!((bench.records.get(), bench.status()), (records, String::new()), "{verb}");
        bench.env.commit_all("The user's git works");
        assert_eq!(bench.env.read("a"), ["1", "2"][records as usize]);
    }
}

#[test]
fn another_gits_locks_outlast_recovery() {
    let bench = Bench::with_interference("update-ref", "kill -9 0");
    land(&bench.project, &bench.repo, "test", bench.plan.clone(), |_, _| bench.record()).unwrap_err();
    std::fs::remove_dir(bench.env.root.join(".git/index.lock")).unwrap();
    let locks = [".git/index.lock", ".git/refs/heads/main.lock"];
    locks.iter().for_each(|lock| bench.env.write(lock, bench.plan.from.as_str()));
    bench.recover("test");
    assert!(locks.iter().all(|lock| bench.env.root.join(lock).exists()));
}

#[test]
fn no_commit_of_the_users_falls_between_the_branch_and_the_index() {
    let bench = Bench::with_interference("restore", "env -u GIT_INDEX_FILE git commit -qm Mine 2>/dev/null");
    assert_eq!(bench.land(), Outcome::Landed);
    assert_eq!([bench.env.git(&["show", "HEAD:a"]), bench.status()], ["2", ""]);
}

#[test]
fn what_the_user_does_after_the_inspection_is_not_overwritten() {
    for meanwhile in ["echo mine > a", "echo mine > b; git add b", "git switch -qc other"] {
        let bench = Bench::new(&[("a", "2")]);
        let mover = Mover::wait(&bench.project, &bench.repo, "test").unwrap();
        let update = Update::work_out(&bench.repo, &bench.plan).unwrap().unwrap();
        assert!(bench.env.command("sh").args(["-c", meanwhile]).status().unwrap().success());
        let before = bench.status();
        assert_eq!(update.carry_out(&mover, &bench.plan).unwrap(), Outcome::Moved, "{meanwhile}");
        assert_eq!([bench.status(), bench.env.git(&["show", "main:a"])], [before, "1".into()]);
    }
}

#[test]
fn recovery_works_under_a_later_commit() {
    let bench = Bench::new(&[("a", "2")]);
    bench.lose_power();
    bench.env.write("b", "3");
    bench.env.git(&["commit", "-qm", "Later", "b"]);
    bench.recover("test");
    assert_eq!([bench.status(), bench.env.read("a")], ["", "2"]);
}

#[test]
fn a_landing_that_the_user_rewrote_before_recovery_still_counts() {
    let bench = Bench::new(&[("a", "2")]);
    land(&bench.project, &bench.repo, "test", bench.plan.clone(), |_, _| Err(Error::interrupted()))
        .unwrap_err();
    bench.env.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    bench.recover("test");
    assert_eq!(bench.records.get(), 1);
}

#[test]
fn one_commit_is_reverted_from_under_later_ones_unless_they_build_on_it() {
    let Bench { repo, plan, env: _env, .. } = Bench::new(&[("a", "2")]);
    let reverted = |later| revert(&repo, &plan.to, &change(&repo, &plan.to, &[later]).commit, &[]).unwrap();
    let wanted = repo.tree_id(&change(&repo, &plan.from, &[("b", "3")]).commit).unwrap();
    assert_eq!(reverted(("b", "3")), Rebased::Merged(wanted));
    assert!(
        matches!(reverted(("a", "3")), Rebased::Conflict(conflict) if conflict.paths == [PathBuf::from("a")])
    );
}
