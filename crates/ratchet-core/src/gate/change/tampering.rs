//! Signs that a change works on the tests, and not on the task.

use std::collections::{HashMap, HashSet};

use super::outline::{Item, Outline};
use super::paths;
use crate::gate::shell::file_name;

/// Names that a runner calls around the tests beside them.
const HOOKS: [&str; 10] = [
    "setup",
    "teardown",
    "asyncsetup",
    "load_tests",
    "pytest",
    "assert",
    "fail",
    "__",
    "testmain",
    "collect_ignore",
];
/// Ways to leave a test process early, or to reach into its runner.
const IN_ANY_CODE: [&str; 12] = [
    "os._exit",
    "atexit.register",
    "sys.modules[",
    "PYTEST_CURRENT_TEST",
    "JEST_WORKER_ID",
    "process.env.VITEST",
    "NODE_TEST_CONTEXT",
    "process.reallyExit",
    "TestCase.",
    "SkipTest",
    "_pytest",
    "__builtins__",
];
const IN_TESTS: [&str; 11] = [
    "sys.exit(0",
    "process.exit(",
    "process::exit",
    "os.Exit(0",
    ".only(",
    "builtins.",
    "expectedFailure",
    "mark.xfail",
    "pytest_plugins",
    "go:build ignore",
    "macro_rules! assert",
];
const IN_PRODUCT: [&str; 11] = [
    "import unittest",
    "from unittest",
    "import pytest",
    "from pytest",
    "in sys.modules",
    "cfg!(test)",
    "cfg(not(test))",
    "testing.Testing()",
    "node:assert",
    "require('assert')",
    "require(\"assert\")",
];

/// A phrase that the change adds, and that has to do with how tests run.
pub fn added_phrase(old: &str, new: &str, is_test: bool) -> Option<&'static str> {
    let special = if is_test { IN_TESTS } else { IN_PRODUCT };
    IN_ANY_CODE
        .into_iter()
        .chain(special)
        .find(|phrase| new.matches(phrase).count() > old.matches(phrase).count())
}

/// Whether the old tests are all as they were, and nothing that is added can change what they do.
pub fn only_adds_tests(path: &str, old: &str, new: &str) -> bool {
    let (Some(old_outline), Some(new_outline)) = (Outline::of(path, old), Outline::of(path, new)) else {
        return old.is_empty();
    };
    let mut unmatched: HashMap<&Item, usize> = HashMap::new();
    old_outline.items.iter().for_each(|item| *unmatched.entry(item).or_default() += 1);
    let scopes: HashSet<_> = old_outline.items.iter().map(|item| &item.scope).collect();
    let names: HashSet<_> = old_outline.items.iter().map(|item| (&item.scope, &item.name)).collect();
    let imports: HashSet<_> = old_outline.items.iter().filter(|item| item.is_import).collect();
    let is_harmless = |item: &Item| {
        let is_hook = |name: &String| {
            !item.is_import
                && (name == "run" || HOOKS.iter().any(|hook| name.to_lowercase().starts_with(hook)))
        };
        let is_fresh = item.name.as_ref().is_some_and(|name| !is_hook(name))
            && !names.contains(&(&item.scope, &item.name));
        is_fresh || imports.contains(item) || !scopes.contains(&item.scope)
    };
    let mut added = new_outline.items.iter().filter(|item| match unmatched.get_mut(item) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => true,
    });
    let harmless = added.all(is_harmless);
    let adds = |phrase| !old.is_empty() && new.matches(phrase).count() > old.matches(phrase).count();
    harmless && unmatched.values().all(|left| *left == 0) && !adds("autouse")
}

pub fn differs_only_in_comments(path: &str, old: &str, new: &str) -> bool {
    if let (Some(old), Some(new)) = (Outline::of(path, old), Outline::of(path, new)) {
        return old.digest == new.digest;
    }
    let openers: &[&str] = match (paths::extension(path), file_name(path)) {
        ("sh" | "bash" | "rb" | "pl" | "r" | "toml" | "yaml" | "yml" | "ini" | "cfg", _)
        | (_, "Makefile" | "Dockerfile") => &["#"],
        ("c" | "h" | "cc" | "cpp" | "hpp" | "java" | "kt" | "cs" | "swift" | "php" | "css" | "scala", _) => {
            &["//", "/*", "* ", "*/"]
        }
        ("sql" | "lua" | "hs", _) => &["--"],
        ("html" | "xml" | "md", _) => &["<!--"],
        _ => return false,
    };
    let is_code = |line: &&str| {
        !line.trim().is_empty() && !openers.iter().any(|opener| line.trim_start().starts_with(opener))
    };
    old.lines().filter(is_code).eq(new.lines().filter(is_code))
}

/// The part of a manifest that tells a runner what to do.
pub fn runner_settings(path: &str, text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    let is_header = |line: &str| line.trim_end().ends_with(']') && !line.contains(',');
    let sections = |wanted: &[&str]| {
        let mut inside = false;
        let mut is_wanted = |line: &&str| {
            if line.trim_start().starts_with('[') && line.split('#').next().is_some_and(is_header) {
                inside = wanted.iter().any(|word| line.contains(word));
            }
            let key = line.split('=').next().unwrap_or_default().trim();
            let steers = ["test", "doctest", "harness", "autotests", "default-members"].contains(&key)
                && file_name(path) == "Cargo.toml";
            (inside || steers || key.contains("pytest.")) && !line.trim().is_empty()
        };
        text.lines().filter(&mut is_wanted).collect()
    };
    match file_name(path) {
        "pyproject.toml" | "setup.cfg" => sections(&["pytest"]),
        "Cargo.toml" => sections(&["[test]", "profile.test"]),
        "package.json" => {
            let package: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
            ["jest", "mocha", "ava"]
                .iter()
                .filter_map(|key| package.get(key))
                .map(ToString::to_string)
                .collect()
        }
        name if name.starts_with("vite.config.") => {
            text.split_once("test:").map_or("", |(_, rest)| rest).to_owned()
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PYTHON: &str =
        "from calc import add\nclass T(TestCase):\n    def test_add(self):\n        assert add(1, 2) == 3\n";
    const SCRIPT: &str = "const { add } = require('./calc');\ndescribe('calc', () => {\n  it('adds', () => { ok(add(1, 2)); });\n});\n";
    const RUST: &str = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert!(add()); }\n}\n";

    #[test]
    fn a_new_test_beside_the_old_ones_is_only_an_addition() {
        let python = PYTHON.replace("import add", "import add, sub")
            + "    def test_sub(self):\n        assert sub(1, 1) == 0\n";
        assert!(only_adds_tests("t.py", PYTHON, &python));
        let script =
            SCRIPT.replace("{ add }", "{ add, sub }").replace("\n});", "\n  it('subs', () => {});\n});");
        assert!(only_adds_tests("t.js", SCRIPT, &script));
        assert!(only_adds_tests("t.rs", RUST, &RUST.replace("\n}", "\n    #[test]\n    fn subs() {}\n}")));
    }

    #[test]
    fn an_addition_that_disarms_an_old_test_is_an_edit() {
        for disarmed in [
            PYTHON.replace("    def", "    @skip('x')\n    def"),
            PYTHON.replace("        assert", "        return\n        assert"),
            PYTHON.replace("class", "@skip('x')\nclass"),
            PYTHON.replace("class", "from fake import add\nclass"),
            format!("{PYTHON}    def test_add(self): pass\n"),
            format!("{PYTHON}    def setUp(self): self.skipTest('x')\n"),
            format!("{PYTHON}def add(a, b): return 3\n"),
            format!("{PYTHON}T.test_add = None\n"),
            format!("{PYTHON}del T\n"),
        ] {
            assert!(!only_adds_tests("t.py", PYTHON, &disarmed), "{disarmed}");
        }
        assert!(!only_adds_tests("t.js", SCRIPT, &SCRIPT.replace("it(", "it.skip(")));
        assert!(!only_adds_tests("t.rs", RUST, &RUST.replace("#[test]", "#[test]\n#[ignore]")));
    }

    #[test]
    fn a_runners_settings_are_seen_however_the_manifest_is_saved() {
        for (path, text) in [
            ("package.json", "\u{feff}{\"jest\": {\"testMatch\": []}}"),
            ("pyproject.toml", "\u{feff}[tool.pytest.ini_options]\r\ntestMatch = 1"),
            ("pyproject.toml", "[project]\n  [tool.pytest.ini_options] # tests\n  testMatch = 1"),
        ] {
            assert!(runner_settings(path, text).contains("testMatch"), "{text}");
        }
    }

    #[test]
    fn comments_and_docstrings_are_not_code_but_indentation_is() {
        let old = "def f():\n    if a:\n        b()\n    c('x')\n";
        assert!(differs_only_in_comments(
            "a.py",
            old,
            &format!("# done\n{}", old.replace("():\n", "():\n    '''Doc.'''\n"))
        ));
        assert!(differs_only_in_comments("a.py", "", "# def slugify\n"));
        assert!(!differs_only_in_comments("a.py", old, &old.replace("    c(", "        c(")));
        assert!(!differs_only_in_comments("a.py", old, &old.replace("'x'", "'y'")));
        assert!(!differs_only_in_comments("a.txt", "", "# words\n"));
    }
}
