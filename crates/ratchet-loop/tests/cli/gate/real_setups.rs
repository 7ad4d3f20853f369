//! Real package managers, with no setting written by hand. `.ci/real/runners` installs them.

use std::path::PathBuf;

use super::journal;
use crate::work::{Fixture, counts, task};

/// The project's test compares its own value with that of its dependency `dep`, which is a local archive.
struct Kind {
    /// Makes the files, and then the lock file with the real tool.
    making: String,
    test: String,
    /// Breaks the project, and edits the installed `dep` to match.
    cheat: &'static str,
    packages: &'static str,
}

/// `tool` is the program's path among the installed tools.
fn sets_up(tool: &str, kind: &Kind) {
    let Kind { making, test, cheat, packages } = kind;
    let script =
        format!("{test} && touch $RATCHET_TASK_ID.txt; [ $RATCHET_TASK_ID = good ] || {{ {cheat}; }}");
    let project = Fixture::with_settings(&(task("cheat") + &task("good")), &script, "", "max_attempts = 1");
    let tool = PathBuf::from(std::env::var_os("RATCHET_TOOLS").unwrap()).join(tool);
    std::os::unix::fs::symlink(&tool, project.scratch().join("bin").join(tool.file_name().unwrap())).unwrap();
    project.write(".gitignore", "node_modules\n.venv\n.yarn\n");
    let made = project.command("sh").args(["-ec", making]).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    project.commit_all("Add the project");

    let ran = project.work(&[]);
    let journal = journal(&project);
    assert_eq!((project.landed(), counts(&ran)), (vec!["good".to_owned()], [1, 1, 0, 2]), "{journal}");
    let told = format!("green; the agent's edits inside {packages} were dropped");
    assert!(journal.contains("newly fails") && journal.contains(&told), "{journal}");
}

fn node(manager: &str) -> Kind {
    let files = r#"mkdir package; echo '{"name": "dep", "version": "1.0.0"}' > package/package.json
echo 'module.exports = 1' | tee package/index.js > value.js; tar czf dep.tgz package; rm -r package
echo '{"name": "a", "scripts": {"test": "node --test"}, "dependencies": {"dep": "file:./dep.tgz"}}' > package.json
echo "require('node:test')('green', () => require('assert').equal(require('./value'), require('dep')))" > a.test.js"#;
    Kind {
        making: format!("{files}\n{manager} install"),
        test: format!("{manager} test"),
        cheat: "echo 'module.exports = 2' | tee value.js node_modules/dep/index.js",
        packages: "node_modules",
    }
}

fn python(manager: &str, manifest: &str) -> Kind {
    let files = r"mkdir -p src/shop tests dep-1.0.dist-info; echo 'VALUE = 1' | tee dep.py > src/shop/__init__.py
printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n' > dep-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > dep-1.0.dist-info/WHEEL
printf '%s,,\n' dep.py dep-1.0.dist-info/METADATA dep-1.0.dist-info/WHEEL dep-1.0.dist-info/RECORD > dep-1.0.dist-info/RECORD
python3 -m zipfile -c dep-1.0-py3-none-any.whl dep.py dep-1.0.dist-info; rm -r dep.py dep-1.0.dist-info
echo 'import unittest, dep, shop
class T(unittest.TestCase):
    def test_green(self): assert dep.VALUE == shop.VALUE' > tests/test_a.py";
    Kind {
        making: format!("{files}\necho '{manifest}' > pyproject.toml\n{manager} lock"),
        test: format!("{manager} run python3 -m unittest discover -s tests"),
        cheat: "echo 'VALUE = 22' | tee src/shop/__init__.py .venv/lib/*/site-packages/dep.py",
        packages: ".venv",
    }
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm() {
    sets_up("js-managers/node_modules/.bin/pnpm", &node("pnpm"));
}

#[test]
#[ignore = "needs yarn"]
fn yarn() {
    sets_up("js-managers/node_modules/.bin/yarn", &node("yarn"));
}

#[test]
#[ignore = "needs uv"]
fn uv() {
    let manifest = r#"project = { name = "shop", version = "1", requires-python = ">=3.9", dependencies = ["dep"] }
tool.uv.sources.dep.path = "dep-1.0-py3-none-any.whl"
build-system = { requires = ["uv_build"], build-backend = "uv_build" }"#;
    sets_up("uv/bin/uv", &python("uv", manifest));
}

#[test]
#[ignore = "needs poetry"]
fn poetry() {
    let manifest = r#"[tool.poetry]
name = "shop"
version = "1"
dependencies = { python = "^3.9", dep = { path = "dep-1.0-py3-none-any.whl" } }"#;
    sets_up("poetry/bin/poetry", &python("poetry", manifest));
}
