//! What stays in a slot between jobs, and is in no commit.

use super::*;

const SETUP: &str = "mkdir -p app/node_modules built; echo 1 | tee app/node_modules/dep built/a made.local";
const SHOW: &str = "grep -R . app/node_modules built data made.local target | sort | xargs";
const UNTOUCHED: &str = "app/node_modules/dep:1 built/a:1 data/seed:1 made.local:1 target/o:1";

/// A slot with what `setup` made, a copied folder, and a cache that a check made.
fn warm() -> Bench {
    let ignored = "built\ndata\n*.local";
    let env = repository(&[
        ("ratchet.toml", "copy = ['data']"),
        (".gitignore", ignored),
        ("Cargo.toml", ""),
        ("app/a", "1"),
    ]);
    env.write("data/seed", "1");
    let mut bench = Bench::over(env);
    bench.set_up(&bench.base.clone(), Some(SETUP));
    bench.sh("mkdir target; echo 1 > target/o; touch -t 200101010000 target/o");
    bench.slot.switch_to(&bench.base).unwrap();
    bench
}

#[test]
fn nothing_that_an_agent_does_to_them_reaches_a_check_or_the_next_agent() {
    let mut bench = warm();
    let outside = bench.env.scratch().join("outside");
    bench.env.write(outside.join("node_modules/dep"), "precious");
    for mess in [
        "echo 2 | tee app/node_modules/dep app/node_modules/new built/a data/seed made.local target/o",
        "git clean -qffdx",
        "mkdir node_modules .venv; touch node_modules/x .venv/x; chmod 0 target",
        &format!("rm -r app; ln -s {} app", outside.display()),
        &format!("rm -r built; ln -s {} built", outside.display()),
    ] {
        assert_eq!(bench.agent(SHOW), UNTOUCHED, "before {mess}");
        assert_eq!(bench.agent("find target -type f -mtime +1000"), "target/o");
        bench.agent(mess);
        bench.slot.switch_to(&bench.base).unwrap();
        assert_eq!(bench.sh(SHOW), UNTOUCHED, "{mess}");
        assert_eq!(bench.sh("find . -name x"), "", "{mess}");
        bench.slot.switch_to(&bench.base).unwrap();
    }
    assert_eq!(bench.env.read(outside.join("node_modules/dep")), "precious");
}

#[test]
fn edits_to_packages_are_told_and_the_traces_of_a_build_are_not() {
    let mut bench = warm();
    let mut dropped = |line: &str| {
        bench.slot.switch_to(&bench.base).unwrap();
        bench.agent(line);
        let change = bench.slot.snapshot(&bench.base, "Change").unwrap().unwrap();
        crate::git::list_paths(&bench.slot.dropped_edits(&change).unwrap())
    };
    assert_eq!(dropped("mkdir app/node_modules/.cache data/__pycache__; touch target/o"), "");
    assert_eq!(dropped("echo 22 > app/node_modules/dep; rm data/seed"), "app/node_modules, data");
    assert_eq!(dropped("mkdir .venv; touch .venv/dep"), ".venv");
}

#[test]
fn a_run_that_ends_while_an_agent_works_leaves_the_next_no_edit() {
    for is_killed in [false, true] {
        let mut bench = warm();
        bench.agent("echo 2 > target/o");
        if is_killed {
            bench.slot.loan = None;
        }
        drop(bench.slot);
        let mut bench = Bench::over(bench.env);
        assert_eq!(bench.sh("cat target/o 2>/dev/null; true"), if is_killed { "" } else { "1" });
    }
}

#[test]
fn a_package_that_the_manifest_does_not_list_is_gone() {
    let mut bench = Bench::new(&[("a", "1")]);
    let setup = Some("mkdir -p .venv; touch .venv/$(cat requirements.txt)");
    for (listed, setup) in [("first", setup), ("second", setup), ("", None)] {
        bench.set_up(&change(&bench.repo, &bench.base, &[("requirements.txt", listed)]).commit, setup);
        assert_eq!(bench.sh("ls .venv 2>/dev/null; true"), listed);
    }
}

#[test]
fn a_copied_folder_follows_the_checkout_from_run_to_run() {
    let Bench { env, slot, .. } = warm();
    drop(slot);
    env.write("data/seed", "newer");
    assert_eq!(Bench::over(env).sh("cat data/seed"), "newer");
}
