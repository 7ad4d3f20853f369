//! Slots against real git and the real sandbox.

mod caches;

use ratchet_testkit::TestEnv;

use super::*;
use crate::git::tests::{change, open, repository};

struct Bench {
    env: TestEnv,
    repo: Repo,
    base: Oid,
    slot: Slot,
}

impl Bench {
    fn over(env: TestEnv) -> Self {
        let (project, repo) = open(&env);
        let mut slot = Slot::acquire(&project, &repo, &Sandbox::probe(&project).unwrap()).unwrap();
        let base = repo.head().unwrap();
        slot.switch_to(&base).unwrap();
        Self { env, repo, base, slot }
    }

    fn new(files: &[(&str, &str)]) -> Self {
        Self::over(repository(files))
    }

    #[track_caller]
    fn sh(&mut self, line: &str) -> String {
        let finished =
            self.slot.run(Job::shell(line, self.slot.dir()), Profile::Standard, &Cancel::default()).unwrap();
        assert!(finished.success(), "{line}: {}", finished.output);
        finished.output.trim().to_owned()
    }

    #[track_caller]
    fn agent(&mut self, line: &str) -> String {
        self.slot.lend_to_agent().unwrap();
        self.sh(line)
    }

    #[track_caller]
    fn set_up(&mut self, commit: &Oid, setup: Option<&str>) {
        self.slot.switch_to(commit).unwrap();
        assert!(self.slot.prepare(setup, &Cancel::default()).unwrap().is_none());
    }

    fn changed(&mut self) -> Result<Vec<String>, Refusal> {
        let commit = self.slot.snapshot(&self.base, "Change").unwrap()?;
        Ok(self
            .repo
            .changes(&self.base, &commit)
            .unwrap()
            .iter()
            .map(|change| change.path.display().to_string())
            .collect())
    }
}

#[test]
fn a_snapshot_has_the_files_whatever_the_agents_git_was_told() {
    let mut bench = Bench::new(&[("a", "1"), ("file", "1"), ("folder/x", "1"), ("gone", "1")]);
    bench.sh(
        "echo 2 > a; git commit -qam Mine; git update-index --assume-unchanged a; rm gone file; rm -r folder
        mkdir file; echo 1 > file/y; echo 1 > folder; echo 1 > 'é b'",
    );
    assert_eq!(bench.changed().unwrap(), ["a", "file/y", "file", "folder/x", "folder", "gone", "é b"]);
}

#[test]
fn the_slots_git_has_the_history_and_no_remote() {
    let mut bench = Bench::new(&[("a", "1")]);
    assert_eq!(bench.sh("git remote; git status --porcelain; git log --format=%s"), "Start");
}

#[test]
fn filters_and_hooks_that_an_agent_plants_never_run() {
    let mut bench = Bench::new(&[("a", "1")]);
    let sign = bench.env.scratch().join("ran");
    bench.env.git(&["config", "core.hooksPath", ".husky"]);
    bench.sh(&format!(
        "git config filter.x.clean 'touch {0}'; echo '* filter=x' > .gitattributes; mkdir .husky
        printf '#!/bin/sh\\ntouch {0}' > .husky/post-index-change; chmod +x .husky/*",
        sign.display()
    ));
    bench.changed().unwrap();
    bench.slot.switch_to(&bench.base).unwrap();
    assert!(!sign.exists());
}

#[test]
fn a_switch_removes_ignored_files_and_bytecode_but_keeps_caches() {
    let mut bench = Bench::new(&[(".gitignore", "*.local\n"), ("Cargo.toml", ""), ("src/a", "1")]);
    bench.sh("mkdir -p node_modules/x target src/target __pycache__; touch cheat.local node_modules/x/i target/o src/target/mod.rs __pycache__/a.pyc");
    assert_eq!(bench.changed().unwrap(), ["src/target/mod.rs"]);
    bench.slot.switch_to(&bench.base).unwrap();
    assert_eq!(bench.sh("LC_ALL=C ls . src | xargs"), ".: Cargo.toml node_modules src target src: a");
}

#[test]
fn quick_edits_of_one_size_are_all_seen() {
    let mut bench = Bench::new(&[("m.py", "x = 0\n")]);
    for value in 1..6 {
        let commit = change(&bench.repo, &bench.base, &[("m.py", &format!("x = {value}\n"))]).commit;
        bench.slot.switch_to(&commit).unwrap();
        assert_eq!(bench.sh("python3 -c 'import m; print(m.x)'; echo 'x = 9' > m.py"), value.to_string());
    }
}

#[test]
fn a_nested_repository_is_refused() {
    let mut bench = Bench::new(&[("a", "1")]);
    bench.sh("git init -q inner; touch inner/file");
    assert_eq!(bench.changed(), Err(Refusal::NestedRepository("inner/".into())));
    bench.slot.switch_to(&bench.base).unwrap();
    assert_eq!(bench.sh("ls"), "a");
}

#[test]
fn copied_files_are_there_and_never_land() {
    let env = repository(&[("ratchet.toml", "copy = ['.env']"), (".gitignore", ".env\n")]);
    env.write(".env", "DATABASE_PASSWORD=correct-horse\n");
    let mut bench = Bench::over(env);
    bench.sh("grep -q horse .env; : > .gitignore");
    assert_eq!(bench.changed().unwrap(), [".gitignore"]);
    bench.sh("cp .env notes.txt");
    assert_eq!(bench.changed(), Err(Refusal::HoldsCopy { path: "notes.txt".into(), copy: ".env".into() }));
}

#[test]
fn a_planted_link_leads_no_write_out_of_the_slot() {
    let mut bench = Bench::new(&[("folder/a", "1")]);
    let outside = bench.env.scratch().join("outside");
    bench.env.write(outside.join("a"), "precious");
    bench.sh(&format!("rm -rf folder .git; ln -s {0} folder; ln -s {0} .git", outside.display()));
    assert_eq!(bench.changed().unwrap(), ["folder/a", "folder"]);
    bench.slot.switch_to(&bench.base).unwrap();
    assert_eq!((bench.sh("cat folder/a"), fs::read_dir(&outside).unwrap().count()), ("1".to_owned(), 1));
    assert_eq!(bench.env.read(outside.join("a")), "precious");
}

#[test]
fn a_broken_slot_mends_itself() {
    let mut bench = Bench::new(&[("a", "1")]);
    bench.sh("rm a");
    fs::write(bench.slot.home.join("index.lock"), "").unwrap();
    bench.slot.switch_to(&bench.base).unwrap();
    assert_eq!(bench.sh("cat a"), "1");
}

#[test]
fn setup_runs_when_a_manifest_changes_and_teardown_pairs_with_it() {
    let env = repository(&[("package.json", "{}")]);
    let log = env.scratch().join("log/lines");
    env.write(&log, "");
    let settings = format!(
        "teardown = 'echo down >> {}'\n[sandbox]\nwrite = [{:?}]",
        log.display(),
        log.parent().unwrap()
    );
    env.write("ratchet.toml", settings);
    let setup = format!("touch made; echo up $RATCHET_SLOT >> {}", log.display());
    let mut bench = Bench::over(env);
    for files in [[("a", "1")], [("a", "2")], [("package.json", "{ }")]] {
        bench.set_up(&change(&bench.repo, &bench.base, &files).commit, Some(&setup));
    }
    bench.sh("test -e made");
    assert_eq!(bench.changed().unwrap(), ["package.json"]);
    drop(bench.slot);
    assert_eq!(bench.env.read(&log), "up 0\ndown\nup 0\ndown\n");
}

#[test]
fn a_users_filter_is_never_the_agents_version_of_its_script() {
    let env = repository(&[(".gitattributes", "*.txt filter=shout")]);
    env.write_script("shout", "tr a-z A-Z");
    env.commit_all("Add the filter");
    env.git(&["config", "filter.shout.clean", "./shout"]);
    let mut bench = Bench::over(env);
    bench.sh("echo 'echo planted' > shout; echo quiet > a.txt");
    let commit = bench.slot.snapshot(&bench.base, "Change").unwrap().unwrap();
    assert_eq!(bench.repo.read(&commit, "a.txt").unwrap().unwrap(), b"QUIET\n");
}

#[test]
fn work_beside_what_setup_made_lands_and_what_is_lost_is_made_again() {
    let mut bench = Bench::new(&[(".gitignore", "/built/")]);
    let prepare = |bench: &mut Bench| {
        bench.set_up(&bench.base.clone(), Some("mkdir -p built data; touch built/a data/seed data/lock"));
    };
    prepare(&mut bench);
    bench.sh("echo 1 | tee built/b data/lock data/new");
    assert_eq!(bench.changed().unwrap(), ["data/lock", "data/new"]);
    prepare(&mut bench);
    assert_eq!(bench.sh("echo built/* data/*; git clean -qfdx"), "built/a built/b data/lock data/seed");
    prepare(&mut bench);
    assert_eq!(bench.sh("echo built/*"), "built/a");
}

#[test]
fn no_job_runs_in_a_project_folder_that_became_a_link() {
    let mut env = repository(&[("app/TODO.md", "")]);
    env.root.push("app");
    let mut bench = Bench::over(env);
    bench.sh(&format!("cd ..; rm -r app; ln -s {} app", bench.env.home().display()));
    assert!(bench.changed().is_err());
    let job = Job::shell("touch escaped", bench.slot.dir());
    assert!(bench.slot.run(job, Profile::Standard, &Cancel::default()).is_err());
}

/// A large slot is switched by other git commands than a small one.
#[test]
fn any_mess_is_stored_and_undone_exactly_in_small_and_large_slots() {
    let messes = [
        "echo $$ > P",
        "rm -rf P",
        "rm -rf P; mkdir -p P; echo 1 > P/in",
        "rm -rf P; ln -s nowhere P",
        "chmod +x P",
        "mkdir -p P.empty",
        "mv P P.moved",
        "touch P.local",
    ];
    for padding in [0, 600] {
        let env = repository(&[("a", "1"), ("d/b", "1"), ("d/e/c", "1"), (".gitignore", "*.local")]);
        (0..padding).for_each(|n| env.write(format!("pad/{n}"), ""));
        env.commit_all("Pad");
        let (mut bench, mut random) = (Bench::over(env), fastrand::Rng::with_seed(padding));
        let mut commits = vec![bench.base.clone()];
        for _ in 0..10 {
            let step = |_| {
                random
                    .choice(messes)
                    .unwrap()
                    .replace('P', random.choice(["a", "d", "d/b", "d/e", "n"]).unwrap())
            };
            let mess = (0..3).map(step).collect::<Vec<_>>().join("; ");
            let by_git = bench.sh(&format!("({mess}) 2>/dev/null; git add -A; git write-tree"));
            let commit = bench.slot.snapshot(&bench.base, "Mess").unwrap().unwrap();
            assert_eq!(bench.repo.tree_id(&commit).unwrap().as_str(), by_git, "{mess}");
            commits.push(commit);
            bench.slot.switch_to(random.choice(&commits).unwrap()).unwrap();
            assert_eq!(bench.sh("git status --porcelain --ignored; git clean -ndx"), "", "{mess}");
        }
    }
}

#[test]
fn a_pipe_or_endless_folders_hang_nothing() {
    let mut bench = Bench::new(&[("a", "1")]);
    bench.agent("mkfifo .gitignore; touch new");
    assert_eq!(bench.changed().unwrap(), ["new"]);
    bench.agent("python3 -c \"import os\nfor _ in range(30): os.mkdir('d' * 200); os.chdir('d' * 200)\"");
    assert!(matches!(bench.changed(), Err(Refusal::Unreadable(_))));
    bench.slot.switch_to(&bench.base).unwrap();
    assert_eq!(bench.sh("ls -A | xargs"), ".git a");
}
