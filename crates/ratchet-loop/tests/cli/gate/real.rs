//! Real test runners and a real Redis, through `ratchet work`. `.ci/real/runners` installs them.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use ratchet_testkit::wait_until;

use super::{journal, proofs};
use crate::work::{Fixture, counts, task, tasks};

/// The tests read `value`: one passes while it is 1, one always fails, and one fails on its second run.
/// Of two tasks, the one that breaks the first test is refused, and the other lands.
fn ratchets(settings: &str, files: &[(&str, &str)], broken: &str) {
    let script = "touch $RATCHET_TASK_ID.txt; [ $RATCHET_TASK_ID = good ] || printf 2 > value";
    let mut project =
        Fixture::with_settings(&(task("good") + &task("bad")), script, settings, "max_attempts = 1");
    // The test environment puts the interpreter's own folder first, where pytest is not.
    project.env.set("PATH", std::env::var_os("PATH").unwrap());
    let counter = project.agent.notes.join("runs");
    project.env.set("RUNS", counter);
    project.write(".gitignore", "target\nCargo.lock\n__pycache__\nnode_modules\n.pytest_cache\n");
    project.write("value", "1");
    files.iter().for_each(|(name, text)| project.write(name, text));
    project.commit_all("Add the project");
    let ran = project.work(&[]);
    let journal = journal(&project);
    assert_eq!((project.landed(), counts(&ran)), (vec!["good".to_owned()], [1, 1, 0, 2]), "{journal}");
    let refusal = journal.lines().find_map(|line| line.split_once("newly fails ")).expect(&journal).1;
    assert!(refusal.contains(broken) && !refusal.contains("red"), "{journal}");
    assert!(journal.lines().any(|line| line.contains("flaky: ") && line.contains("chance")), "{journal}");
}

const PYTEST: &str = "import os
def test_green(): assert open('value').read() == '1'
def test_red(): assert False
def test_chance():
    with open(os.environ['RUNS'], 'a') as f: f.write('x'); assert f.tell() != 2
";

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    ratchets("", &[("test_a.py", PYTEST)], "test_a.py::test_green");
    let files = [("test_a.py", PYTEST), ("test_b.py", "import absent")];
    ratchets("check = 'pytest -q'", &files, "test_a.py::test_green");
}

#[test]
#[ignore = "needs pytest and make"]
fn pytest_behind_make() {
    ratchets("", &[("test_a.py", PYTEST), ("Makefile", "test:\n\tpytest -q\n")], "test_green");
}

fn javascript(runner: &str, file: &str, imports: &str) {
    let tests = format!(
        "{imports}
it('green (1)', () => assert.equal(fs.readFileSync('value', 'utf8'), '1'));
it('red', () => assert.ok(false));
it('chance', () => {{ fs.appendFileSync(process.env.RUNS, 'x'); assert.notEqual(fs.statSync(process.env.RUNS).size, 2); }});"
    );
    let package = format!(r#"{{"scripts": {{"test": "{runner}"}}}}"#);
    ratchets("", &[("package.json", &package), (file, &tests)], "green (1)");
}

const REQUIRES: &str = "const fs = require('fs'), assert = require('assert');";
const IMPORTS: &str = "import fs from 'fs'; import assert from 'assert';";

#[test]
#[ignore = "needs node"]
fn node_test() {
    javascript("node --test", "a.test.mjs", &format!("{IMPORTS} import {{ it }} from 'node:test';"));
}

#[test]
#[ignore = "needs jest"]
fn jest() {
    javascript("jest", "a.test.js", REQUIRES);
}

#[test]
#[ignore = "needs vitest"]
fn vitest() {
    javascript("vitest --globals", "a.test.mjs", IMPORTS);
}

#[test]
#[ignore = "needs mocha"]
fn mocha() {
    javascript("mocha", "test/a.js", REQUIRES);
}

#[test]
#[ignore = "needs go"]
fn go() {
    let tests = r#"package a
import ("os"; "testing")
func TestGreen(t *testing.T) { if b, _ := os.ReadFile("value"); string(b) != "1" { t.Fail() } }
func Test_red(t *testing.T) { t.Fail() }
func Test_chance(t *testing.T) {
    b, _ := os.ReadFile(os.Getenv("RUNS"))
    os.WriteFile(os.Getenv("RUNS"), append(b, 'x'), 0o644)
    if len(b) == 1 { t.Fail() }
}"#;
    ratchets("", &[("go.mod", "module a\ngo 1.19\n"), ("a_test.go", tests)], "a › TestGreen");
}

const MANIFEST: &str = "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n";

const LIBTEST: &str = r#"#[test] fn green() { assert_eq!(std::fs::read_to_string("value").unwrap(), "1"); }
#[test] fn red() { panic!(); }
#[test] fn chance() {
    let path = std::env::var("RUNS").unwrap();
    let runs = std::fs::read_to_string(&path).unwrap_or_default() + "x";
    std::fs::write(path, &runs).unwrap();
    assert_ne!(runs.len(), 2);
}"#;

#[test]
#[ignore = "needs time to compile"]
fn cargo() {
    ratchets("", &[("Cargo.toml", MANIFEST), ("src/lib.rs", LIBTEST)], "a › green");
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest() {
    let files = [("Cargo.toml", MANIFEST), ("src/lib.rs", LIBTEST)];
    ratchets("check = 'cargo nextest run'", &files, "a › green");
}

#[test]
#[ignore = "needs pytest"]
fn a_junit_report_from_pytest() {
    let settings = "check = 'pytest --junitxml=out/report.xml >/dev/null'\njunit = 'out/*.xml'";
    ratchets(settings, &[("test_a.py", PYTEST)], "test_a › test_green");
}

#[test]
#[ignore = "needs time to compile"]
fn a_test_inside_a_rust_source_file_is_guarded() {
    let source = |code: &str, expected: u8| {
        format!(
            "pub fn two() -> u8 {{ {code} }}\n#[test]\nfn is_two() {{ assert_eq!(two(), {expected}); }}\n"
        )
    };
    for (written, proof) in [(source("1", 1), ""), (source("2", 2), "checked")] {
        let backlog = "- [ ] Mend two\n  - id: t\n  - check: `cargo test is_two`\n";
        let project = Fixture::with_settings(backlog, &format!("echo '{written}' > src/lib.rs"), "", "");
        project.write(".gitignore", "target\nCargo.lock\n");
        project.write("Cargo.toml", MANIFEST);
        project.write("src/lib.rs", source("1", 2));
        project.commit_all("Add the project");
        project.work(&[]);
        assert_eq!(proofs(&project), proof, "{}", journal(&project));
        assert_eq!(journal(&project).contains("edits tests in src/lib.rs"), proof.is_empty());
    }
}

struct Redis(Child);

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

const UNTIDY: &str = r#"import os, random, subprocess, unittest
PORT = open('.env').read().strip().split('=')[1]

def redis(*words):
    return subprocess.check_output(['redis-cli', '-p', PORT, '-n', os.environ['RATCHET_SLOT'], *words], text=True).strip()

class Shop(unittest.TestCase):
    def test_one_in_three(self):
        self.assertGreater(random.random(), 1 / 3)

    def test_stock(self):
        redis('set', 'stock', open('stock').read())
        self.assertEqual((redis('get', 'seeded'), redis('incr', 'stock')), ('yes', '2'))
"#;

#[test]
#[ignore = "needs redis"]
fn twenty_tasks_land_beside_a_flaky_test_an_env_file_and_redis_and_a_real_break_does_not() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = format!(
        "copy = ['.env']\nsetup = 'redis-cli -p {port} -n $RATCHET_SLOT set seeded yes'\n\
         teardown = 'redis-cli -p {port} -n $RATCHET_SLOT flushdb'"
    );
    let script = "touch $RATCHET_TASK_ID.txt; [ $RATCHET_TASK_ID != bad ] || printf 5 > stock";
    let project = Fixture::with_settings(&(task("bad") + &tasks(20)), script, &settings, "max_attempts = 1");
    let mut server = project.command("redis-server");
    server.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]).stdout(Stdio::null());
    let _redis = Redis(server.spawn().unwrap());
    wait_until("Redis listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    project.write(".gitignore", ".env\n__pycache__\n");
    project.write(".env", format!("REDIS_PORT={port}\n"));
    project.write("stock", "1");
    project.write("test_shop.py", UNTIDY);
    project.commit_all("Add the project");

    let ran = project.work(&["-j", "4"]);
    let journal = project.ratchet(&["log", "-n", "1000"]).expect(0).stdout;
    assert_eq!(counts(&ran), [20, 1, 0, 21], "{journal}");
    assert_eq!(project.status_of("bad"), "parked");
    assert!(journal.contains("flaky: test_shop.Shop.test_one_in_three"), "{journal}");
}
