//! Real checkers and toolchains in the strict sandbox, and a long idle run. See .ci/real/evolve.

use std::fs;

use jiff::Timestamp;
use ratchet_core::driver::{self, Loop, Patience};
use ratchet_core::evolve::{EvolveLoop, EvolveOptions};
use ratchet_core::host::{Cancel, Clock, Host};
use ratchet_core::types::LoopKind;
use ratchet_core::{Project, Result};

use super::*;

/// Each program reads one past the end of a list. The first fix has a syntax error, and the second mends nothing.
fn is_mended(files: &[(&str, &str)], replay: &str) {
    let edit = |description: &str, index: &str| {
        Step::text(format!(
            "FILE: {}\nDESCRIPTION: {description}\nFIND:\n[at + 1]\nREPLACE:\n{index}\nEND",
            files[0].0
        ))
    };
    let fixes =
        [edit("Open a bracket", "[(at]"), edit("Go further", "[at + 2]"), edit("Stay in range", "[at]")];
    let app = Crashed::with(files, &format!("replay = '{replay}'"), fixes, [Step::text(YES)]);
    app.run(replay);
    assert_fixes(&app.cycle(), &[("rejected", "syntax: "), ("rejected", "still shows"), ("applied", "")]);
}

const SCRIPT: &str = "function last(items) {\n  const at = items.length - 1;\n  return items[at + 1].name;\n}\nconsole.log(last([{ name: 'a' }]));\n";

#[test]
#[ignore = "needs Node"]
fn node() {
    is_mended(&[("app.js", SCRIPT)], "node app.js");
    is_mended(&[("app.mjs", &format!("export {SCRIPT}"))], "node app.mjs");
}

#[test]
#[ignore = "needs Node 26"]
fn typescript() {
    is_mended(
        &[("app.ts", &SCRIPT.replace("(items)", "(items: { name: string }[]): string"))],
        "node app.ts",
    );
    // Node cannot run an enum, but the syntax gate must still read the file.
    let source = format!("enum Size {{ Small }}\n{SCRIPT}");
    let loader = "const text = require('fs').readFileSync('app.ts', 'utf8').replace(/^enum.*/, '');\n\
        require('vm').runInThisContext(text, require.resolve('./app.ts'));\n";
    is_mended(&[("app.ts", &source), ("run.js", loader)], "node run.js");
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let source = "package main\n\nfunc last(items []int) int {\n\tat := len(items) - 1\n\treturn items[at + 1]\n}\n\nfunc main() { println(last([]int{1})) }\n";
    is_mended(&[("main.go", source), ("go.mod", "module shop\n\ngo 1.21\n")], "go run .");
}

#[test]
#[ignore = "needs cargo and rustfmt"]
fn rust() {
    let source = "fn main() {\n    let items = vec![1];\n    let at = items.len() - 1;\n    println!(\"{}\", items[at + 1]);\n}\n";
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    is_mended(&[("src/main.rs", source), ("Cargo.toml", manifest)], "cargo run -q");
}

#[test]
#[ignore = "needs a sandbox that hides programs"]
fn a_replay_can_run_only_the_programs_that_its_command_needs() {
    let source = APP.replace(
        "import sys\n",
        "import shutil, sys\nassert shutil.which('git') and not shutil.which('perl')\n",
    );
    let app = Crashed::with(&[("app.py", &source)], REPLAY, [good_fix()], [Step::text(YES)]);
    app.run("python3 -O app.py");
    assert_fixes(&app.cycle(), &[("applied", "")]);
}

const CYCLES: u64 = 31_000;
const BLOCK: u64 = 3100;

/// The product's own loop, with a service that logs a scored line each cycle.
struct Measured<'a> {
    looped: EvolveLoop,
    log: fs::File,
    cycles: u64,
    /// Resident kilobytes and CPU nanoseconds at the end of each block.
    marks: &'a mut Vec<(u64, u64)>,
}

impl Loop for Measured<'_> {
    const KIND: LoopKind = LoopKind::Evolve;

    fn step(&mut self, now: Timestamp, cancel: &Cancel) -> Result<driver::Step> {
        std::io::Write::write_all(&mut self.log, format!("{now} INFO served quality=8\n").as_bytes())
            .unwrap();
        let step = self.looped.step(now, cancel);
        self.cycles += 1;
        if self.cycles.is_multiple_of(BLOCK) {
            let number = |file, key| {
                let text = fs::read_to_string(file).unwrap();
                text.split_once(key).unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
            };
            self.marks
                .push((number("/proc/self/status", "VmRSS:"), number("/proc/thread-self/schedstat", "")));
        }
        step
    }
}

#[test]
#[ignore = "needs a process of its own, and Linux"]
fn idles_for_31000_simulated_cycles_with_no_growth() {
    let env = crate::env();
    env.write("ratchet.toml", "[evolve]\nlogs = ['app.log']\nscore_field = 'quality'\n");
    env.commit_all("Start");
    let host = Host { clock: Clock::simulated(Timestamp::now()), ..Host::new(&env.root, env.vars.clone()) };
    let project = Project::open(host).unwrap();
    let looped = EvolveLoop::new(&project, EvolveOptions { cycles: Some(CYCLES), interval: None }).unwrap();
    let (log, mut marks) = (fs::File::create(env.root.join("app.log")).unwrap(), Vec::new());
    let mut measured = Measured { looped, log, cycles: 0, marks: &mut marks };
    driver::drive(&project, &mut measured, Patience::Unattended, &Cancel::default()).unwrap();

    let per_cycle: Vec<_> = marks.windows(2).map(|pair| (pair[1].1 - pair[0].1) / BLOCK / 1000).collect();
    let resident: Vec<_> = marks.iter().map(|mark| mark.0).collect();
    println!("resident kB: {resident:?}\nCPU microseconds a cycle: {per_cycle:?}");
    assert!(resident[9] < resident[0] + 1536, "memory grows");
    assert_eq!(project.store.journal_end().unwrap(), 2);
}
