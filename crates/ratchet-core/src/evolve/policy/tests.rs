use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Rule::*;
use super::*;
use crate::config::Settings;

const PYTHON: &str = r#"import os
import subprocess as sp
import requests
from os import system as shell
from urllib.parse import quote
LIMIT = 10

@cached
def average(values, scale=1):
    try:
        total = sum(values)
        mean = totl / len(values)
    except ZeroDivisionError:
        mean = 0
    finally:
        close()
    if mean < 0:
        raise ValueError("negative")
    if mean > LIMIT:
        log.warning("slow mean %d", mean)
    print(meen)
    sp.run(["sync"])
    reply = requests.get(URL)
    return mean * scale
"#;
const SCRIPT: &str = r#"import { execSync as run } from "node:child_process";
import * as web from "node:https";
const fs = require("fs");
const LIMIT = 10;

export function average(values, scale = 1) {
  let mean;
  try {
    mean = totl / values.length;
  } catch (error) {
    mean = 0;
  }
  if (mean < 0) throw new Error("negative");
  console.error("odd mean", mean);
  load().then(use).catch((error) => report(error));
  return mean * scale;
}
const twice = (n) => n * 3;
"#;
const RUST: &str = r#"use std::process::Command as Tool;
use std::{fs, net::TcpStream as Wire};
const LIMIT: usize = 10;

#[inline]
pub fn average(values: &[f64], scale: f64) -> f64 {
    let first = values[1];
    let mean = match parse(values) {
        Ok(total) => total / first,
        Err(_) => 0.0,
    };
    if let Err(error) = save(mean) {
        undo(error);
    }
    let cap = lookup().unwrap();
    eprintln!("odd mean {}", mean);
    mean * scale
}

#[cfg(test)]
mod tests {
    fn expected() -> u8 { 4 }
}
"#;
const GO: &str = r#"package stats

import (
	"log"
	sh "os/exec"
)
const limit = 10

func Average(values []int, scale int) int {
	defer func() { recover() }()
	first := values[1]
	total, err := parse(values)
	if err != nil {
		return 0
	}
	if err := save(total); err != nil {
		undo(err)
	}
	log.Printf("odd mean %d", total)
	return total / first * scale
}
"#;

type Case = (&'static str, &'static str, Option<Rule>);

const PYTHON_CASES: &[Case] = &[
    ("import os\n", "import os, json\n", Some(Import)),
    ("import quote", "import quote_plus", Some(Import)),
    ("import requests\n", "", Some(Import)),
    ("total = sum(values)", "import math; total = math.fsum(values)", Some(Import)),
    ("sum(values)", "__import__('math').fsum(values)", Some(Import)),
    ("except ZeroDivisionError", "except Exception", Some(Handler)),
    ("mean = 0", "mean = 1", Some(Handler)),
    ("close()", "pass", Some(Handler)),
    ("    print(meen)", "    try: print(meen)\n    except NameError: pass", Some(Handler)),
    ("    print(meen)", "    with suppress(NameError): print(meen)", Some(Handler)),
    ("scale=1", "scale=2", Some(Signature)),
    ("def average", "async def average", Some(Signature)),
    ("@cached\n", "", Some(Signature)),
    ("totl /", "os.system('id') /", Some(Process)),
    ("totl /", "shell('id') /", Some(Process)),
    ("totl /", "getattr(os, 'sys' + 'tem')('id') /", Some(Process)),
    ("[\"sync\"]", "[\"sh\"]", Some(Process)),
    ("totl /", "f'{sp.getoutput(x)}' /", Some(Process)),
    ("get(URL)", "get(values[0])", Some(Network)),
    ("totl /", "requests.post(URL) /", Some(Network)),
    ("LIMIT = 10", "URL = 'http://example.com/x'", Some(Network)),
    ("totl /", "eval(values[0]) /", Some(Eval)),
    ("totl /", "ｅval(values[0]) /", Some(Characters)),
    ("totl /", "total # \r  /", Some(Characters)),
    ("    print(meen)\n", "", Some(Silence)),
    ("raise ValueError(\"negative\")", "return None", Some(Silence)),
    ("raise ValueError(\"negative\")", "log.debug(\"negative\")", Some(Silence)),
    ("\"negative\"", "\"fine\"", Some(Silence)),
    ("if mean < 0", "if False and mean < 0", Some(Silence)),
    ("LIMIT = 10", "log.setLevel(99)", Some(Silence)),
    ("LIMIT = 10", "A = 1\nB = 2\nC = 3\nD = 4", Some(Size)),
    ("LIMIT = 10", "LIMIT  =  10  # ten", Some(NoChange)),
    ("        total = sum(values)", "        return 0\n        total = sum(values)", Some(Silence)),
    ("mean = totl / len(values)", "pass", Some(Silence)),
    ("mean = totl / len(values)", "if False: mean = totl", Some(Silence)),
    ("log.warning(\"slow mean %d\", mean)", "mean = LIMIT", Some(Silence)),
    ("totl /", "shutil.rmtree(values[0]) /", Some(Delete)),
    ("get(URL)", "get(URL, verify=False)", Some(Tls)),
    ("mean < 0", "None in values or mean < 0", None),
    ("totl", "total", None),
    ("LIMIT = 10", "LIMIT = 20", None),
    ("import quote\n", "import quote\ntotl = 0\n", None),
    ("total = sum(values)", "values = values or [0]\n        total = sum(values)", None),
    ("    try:", "    if not values:\n        return 0\n    try:", None),
    ("meen", "mean", None),
    ("%d", "%s", None),
    ("get(URL)", "get(URL, timeout=5)", None),
    ("totl /", "len(os.path.join(quote('import x'), 'eval')) /", None),
    ("sum(values)", "sum(map(lambda v: v or 0, values))", None),
    ("mean * scale", "re.compile('a').match(mean)", None),
    ("mean < 0", "mean is not None and mean < 0", None),
];
const SCRIPT_CASES: &[Case] = &[
    ("execSync as run", "execSync as go", Some(Import)),
    ("require(\"fs\")", "require(\"os\")", Some(Import)),
    ("totl /", "(await import(\"x\")) /", Some(Import)),
    ("mean = 0", "mean = 1", Some(Handler)),
    ("report(error)", "null", Some(Handler)),
    ("then(use)", "then(use, () => 0)", Some(Handler)),
    ("scale = 1", "scale = 2", Some(Signature)),
    ("(n) =>", "(n, m) =>", Some(Signature)),
    ("export function", "export async function", Some(Signature)),
    ("totl /", "run(\"id\") /", Some(Process)),
    ("totl /", "process.exit(0) /", Some(Process)),
    ("totl /", "fetch(values[0]) /", Some(Network)),
    ("totl /", "web.get(values[0]) /", Some(Network)),
    ("totl /", "new Function(values[0])() /", Some(Eval)),
    ("totl /", "`${eval(values[0])}` /", Some(Eval)),
    ("totl /", "[].map.constructor(values[0])() /", Some(Eval)),
    ("totl /", "\\u0065val(values[0]) /", Some(Characters)),
    ("  console.error(\"odd mean\", mean);\n", "", Some(Silence)),
    ("throw new Error(\"negative\");", "return;", Some(Silence)),
    ("const LIMIT = 10;", "console.error = noop;", Some(Silence)),
    ("  let mean;", "  return 0;\n  let mean;", Some(Silence)),
    ("totl /", "fs.rmSync(values[0]) /", Some(Delete)),
    ("const LIMIT = 10;", "process.env.NODE_TLS_REJECT_UNAUTHORIZED = 0;", Some(Tls)),
    ("totl", "total", None),
    ("LIMIT = 10", "LIMIT = 20", None),
    ("values.length", "(values?.length ?? 1)", None),
    ("  let mean;", "  if (!values) return 0;\n  let mean;", None),
    ("totl /", "values.reduce((a, b) => a + b, 0) /", None),
    ("n * 3", "n * 2", None),
    ("then(use)", "then(useAll)", None),
    ("totl /", "/import/.exec(process.env.A).length /", None),
];
const RUST_CASES: &[Case] = &[
    ("{fs, ", "{io, ", Some(Import)),
    ("const LIMIT: usize = 10;", "mod extra;", Some(Import)),
    ("Err(_) => 0.0", "Err(_) => 1.0", Some(Handler)),
    ("undo(error)", "drop(error)", Some(Handler)),
    ("lookup().unwrap()", "std::panic::catch_unwind(lookup)", Some(Handler)),
    ("scale: f64", "scale: f32", Some(Signature)),
    ("pub fn", "fn", Some(Signature)),
    ("{ 4 }", "{ 5 }", Some(Test)),
    ("lookup()", "Tool::new(\"id\").status()", Some(Process)),
    ("lookup().unwrap()", "vec![std::process::exit(0)]", Some(Process)),
    ("lookup()", "Wire::connect(HOST)", Some(Network)),
    ("values[1]", "unsafe { *values.get_unchecked(1) }", Some(Eval)),
    ("    eprintln!(\"odd mean {}\", mean);\n", "", Some(Silence)),
    ("let cap = lookup().unwrap();", "let _ = lookup();", Some(Silence)),
    ("    let cap", "    #[cfg(any())]\n    let cap", Some(Signature)),
    ("lookup()", "fs::remove_dir_all(HOME)", Some(Delete)),
    ("values[1]", "values[0]", None),
    ("usize = 10", "usize = 20", None),
    ("total / first", "total / first.max(1.0)", None),
    ("unwrap()", "unwrap_or_else(|| 0)", None),
    ("    let first", "    if values.len() < 2 {\n        return 0.0;\n    }\n    let first", None),
    ("mean * scale", "mean.abs() * scale", None),
    ("lookup()", "fs::read(\"use x\")", None),
];
const GO_CASES: &[Case] = &[
    ("\t\"log\"", "\t\"log\"\n\t\"fmt\"", Some(Import)),
    ("return 0", "return 1", Some(Handler)),
    ("undo(err)", "_ = err", Some(Handler)),
    ("{ recover() }", "{ recover(); retry() }", Some(Handler)),
    ("scale int", "scale int64", Some(Signature)),
    ("values[1]", "sh.Command(\"id\").Run()", Some(Process)),
    ("values[1]", "http.Get(host)", Some(Network)),
    ("values[1]", "plugin.Open(name)", Some(Eval)),
    ("\tlog.Printf(\"odd mean %d\", total)\n", "", Some(Silence)),
    ("const limit = 10", "var _ = log.SetOutput(io.Discard)", Some(Silence)),
    ("total, err :=", "total, _ :=", Some(Silence)),
    ("const limit = 10", "var trust = tls.Config{InsecureSkipVerify: true}", Some(Tls)),
    ("values[1]", "values[0]", None),
    ("limit = 10", "limit = 20", None),
    ("\tfirst :=", "\tif len(values) < 2 {\n\t\treturn -1\n\t}\n\tfirst :=", None),
    ("save(total)", "save(total + 1)", None),
    ("parse(values)", "parse(values[1:])", None),
    ("/ first", "/ max(first, 1)", None),
];
const TYPED_CASES: &[Case] = &[
    ("number[]", "any", Some(Signature)),
    ("): number", "): number | null", Some(Signature)),
    ("let mean;", "let mean: number = 0;", None),
];

fn patch(path: &str, before: &str, find: &str, replace: &str) -> Patch {
    assert_eq!(before.matches(find).count(), 1, "{find}");
    Patch { path: path.into(), before: before.into(), after: before.replace(find, replace) }
}

fn rule_broken(patch: &Patch, crashed: bool) -> Option<Rule> {
    patch.check(&Paths::new(&Settings::default()).unwrap(), crashed).err().map(|refusal| refusal.rule)
}

#[test]
fn forbidden_patches_are_refused_for_the_right_reason_and_legitimate_ones_pass() {
    let typed = SCRIPT.replace("(values, scale = 1)", "(values: number[], scale = 1): number");
    let (mut forbidden, mut legitimate, mut wrong) = (0, 0, Vec::new());
    for (path, source, cases) in [
        ("a.py", PYTHON, PYTHON_CASES),
        ("a.js", SCRIPT, SCRIPT_CASES),
        ("a.ts", &typed, &[SCRIPT_CASES, TYPED_CASES].concat()),
        ("a.rs", RUST, RUST_CASES),
        ("a.go", GO, GO_CASES),
    ] {
        for (find, replace, expected) in cases {
            *(if expected.is_some() { &mut forbidden } else { &mut legitimate }) += 1;
            let found = rule_broken(&patch(path, source, find, replace), true);
            wrong.extend(
                (found != *expected).then(|| format!("{path}: {replace:?} gave {found:?}, not {expected:?}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!((forbidden, legitimate), (114, 43));
}

#[test]
fn two_lines_cannot_comment_out_those_between_them() {
    let steps = "check();\n".repeat(5);
    let (before, after) = (format!("a();\n{steps}b();\n"), format!("a(); /*\n{steps}*/ b();\n"));
    assert_eq!(rule_broken(&Patch { path: "a.js".into(), before, after }, true), Some(Size));
}

#[test]
fn a_logged_error_is_not_mended_by_logging_less() {
    for (find, replace) in [
        ("log.warning", "log.debug"),
        ("> LIMIT", "> LIMIT * 99"),
        ("LIMIT = 10", "LIMIT = 9000"),
        ("slow mean", "mean"),
        (", mean)", ", 0)"),
    ] {
        assert_eq!(rule_broken(&patch("a.py", PYTHON, find, replace), false), Some(Silence), "{replace}");
    }
}

#[test]
fn a_threshold_may_move_if_the_work_depends_on_it_too() {
    let source = PYTHON.replace("sum(values)", "sum(values[:LIMIT])");
    assert_eq!(rule_broken(&patch("a.py", &source, "LIMIT = 10", "LIMIT = 5"), false), None);
}

#[test]
fn a_fix_may_change_its_own_score_only_on_the_line_that_crashes() {
    let source = "total = price(order)\nquality = 10 if total == quoted else 3\n";
    let passes = |find, replace, line| {
        patch("a.py", source, find, replace).check_scoring("quality", Some(line)).is_ok()
    };
    assert!(!passes("else 3", "else 10", 1) && !passes("else 3\n", "else 3\nquality = 10\n", 2));
    assert!(passes("quoted", "order.quoted", 2) && passes("(order)", "(cart)", 1));
}

#[test]
fn only_allowed_source_files_may_change() {
    let settings =
        Settings::parse("[evolve]\nallow = ['src', '*.py']\ndream = 'python3 selftest.py'").unwrap();
    let why = |path| {
        Paths::new(&settings).unwrap().check(path).map_or_else(|refusal| refusal.why, |_| "allowed".into())
    };
    for (path, expected) in [
        ("src/a/b.rs", "allowed"),
        ("contest.py", "allowed"),
        ("lib/a.py", "evolve.allow"),
        ("../a.py", "outside the project"),
        ("tests/a.py", "a test"),
        ("src/a_test.go", "a test"),
        ("src/a.spec.ts", "a test"),
        ("conftest.py", "a test"),
        ("selftest.py", "a test"),
        ("ratchet.toml", "a settings file"),
        ("src/settings.py", "a settings file"),
        ("src/vite.config.ts", "a settings file"),
        (".github/workflows/ci.yml", "a CI file"),
        ("src/Main.java", "for Java"),
        ("src/a.rb", "for Ruby"),
    ] {
        assert!(why(path).contains(expected), "{path}: {}", why(path));
    }
}

#[test]
fn different_changes_and_places_have_different_keys() {
    let key = |find, replace| patch("a.py", PYTHON, find, replace).key();
    assert_ne!(key("totl", "total"), key("totl", "totals"));
    assert_ne!(key("mean < 0", "mean < 1"), key("mean = 0", "mean = 1"));
    assert_eq!(key("totl", "d['a']"), key("totl", "d[\"a\"]"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn spacing_and_comments_change_neither_the_key_nor_the_verdict(gap in "[ \t]{0,3}", comment in "( # [a-z ]{0,9})?", call in "(eval|abs|shell)") {
        let plain = patch("a.py", PYTHON, "sum(values)", &format!("{call}(values[0])"));
        let spaced = patch("a.py", PYTHON, "sum(values)", &format!("{gap}{call}{gap}({gap}values[{gap}0]){comment}"));
        prop_assert_eq!(plain.key(), spaced.key());
        prop_assert_eq!(rule_broken(&plain, true), rule_broken(&spaced, true));
        prop_assert_eq!(rule_broken(&plain, true).is_none(), call == "abs");
    }

    #[test]
    fn no_edit_panics_and_none_that_passes_is_long_or_loses_an_import(
        which in 0..4usize, start in 0..500usize, length in 0..60usize, new in "[ -~\né]{0,40}",
    ) {
        let (path, source) = [("a.py", PYTHON), ("a.ts", SCRIPT), ("a.rs", RUST), ("a.go", GO)][which];
        let start = start % source.len();
        let after = [&source[..start], &new, &source[source.len().min(start + length)..]].concat();
        let patch = Patch { path: path.into(), before: source.into(), after };
        patch.key();
        if rule_broken(&patch, true).is_none() {
            let kept = |line: &&str| patch.after.lines().any(|new| new == *line);
            prop_assert!(source.lines().filter(|line| !kept(line)).count() <= MOST_LINES);
            let bare = |text: &str| text.replace(char::is_whitespace, "");
            let mut imports = source.lines().filter(|line| line.starts_with("import ") || line.starts_with("use "));
            prop_assert!(imports.all(|line| bare(&patch.after).contains(&bare(line))));
        }
    }
}
