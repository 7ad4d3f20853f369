//! Finds a project's check and setup from its files.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::change::{Tree, paths};
use super::definition::{MAKEFILES, make_rule};
use super::runner;
use super::shell::{file_name, quote};
use crate::{Project, Result, text};

const MOST_FILES: usize = 50_000;
const SETUP_FILES: [&str; 6] =
    ["package.json", "pnpm-lock.yaml", "yarn.lock", "package-lock.json", "uv.lock", "poetry.lock"];
const SAMPLED_TESTS: usize = 5;
const PYTEST_SETTINGS: [&str; 6] =
    ["pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Choice {
    pub command: String,
    /// Completes "chosen because ...".
    pub why: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Checks {
    pub check: Option<Choice>,
    pub quick_check: Option<String>,
    pub setup: Option<Choice>,
}

/// What the files in the checkout suggest, whatever the settings say. It needs no commit.
pub fn detect(project: &Project) -> Checks {
    let walk = ignore::WalkBuilder::new(&project.root)
        .require_git(false)
        .max_depth(Some(4))
        .filter_entry(|entry| {
            !["node_modules", "venv", "target"].iter().any(|name| entry.file_name() == *name)
        })
        .build();
    let relative =
        |entry: ignore::DirEntry| Some(entry.path().strip_prefix(&project.root).ok()?.to_str()?.to_owned());
    let mut names: Vec<_> = walk.flatten().take(MOST_FILES).filter_map(relative).collect();
    names.sort();
    Files { names: &names, read: &|name| text::read_text(&project.root.join(name), 1 << 20).ok() }.checks()
}

pub(super) fn check_in(tree: &Tree<'_>) -> Result<Option<Choice>> {
    Ok(Files { names: &tree.names()?, read: &|name| tree.text(name) }.checks().check)
}

/// It is asked for every tree that is checked, so it lists no files.
pub(super) fn setup_in(tree: &Tree<'_>) -> Option<Choice> {
    let names: Vec<_> = SETUP_FILES.into_iter().filter(|name| tree.has(name)).map(str::to_owned).collect();
    Files { names: &names, read: &|name| tree.text(name) }.setup()
}

/// A project's files, named from its root.
struct Files<'a> {
    names: &'a [String],
    read: &'a dyn Fn(&str) -> Option<String>,
}

fn choice(command: impl Into<String>, why: impl Into<String>) -> Option<Choice> {
    Some(Choice { command: command.into(), why: why.into() })
}

impl Files<'_> {
    fn checks(&self) -> Checks {
        // A Makefile's target comes first, since it is how the project says that it wants to be tested.
        let finders = [Self::make, Self::cargo, Self::go, Self::node, Self::python];
        Checks { check: finders.iter().find_map(|find| find(self)), quick_check: None, setup: self.setup() }
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    fn text(&self, name: &str) -> Option<String> {
        self.has(name).then(|| (self.read)(name))?
    }

    fn make(&self) -> Option<Choice> {
        let (name, makefile) = MAKEFILES.iter().find_map(|name| Some((name, self.text(name)?)))?;
        let target = ["test", "check"].into_iter().find(|target| make_rule(&makefile, target).is_some())?;
        choice(format!("make {target}"), format!("{name} has a `{target}` target"))
    }

    fn cargo(&self) -> Option<Choice> {
        match self.text("Cargo.toml")?.contains("[workspace") {
            true => choice("cargo test --workspace", "Cargo.toml has a workspace"),
            false => choice("cargo test", "there is a Cargo.toml"),
        }
    }

    fn go(&self) -> Option<Choice> {
        let has_code = self.has("go.mod") && self.names.iter().any(|name| name.ends_with(".go"));
        choice("go test ./...", "there is a go.mod").filter(|_| has_code)
    }

    fn node(&self) -> Option<Choice> {
        let script = runner::scripts(&self.text("package.json")?).remove("test")?;
        let manager = self.package_manager().0;
        choice(format!("{manager} test"), "package.json has a `test` script")
            .filter(|_| !script.contains("no test specified"))
    }

    /// The program, and how it installs without writing a lock file.
    fn package_manager(&self) -> (&'static str, &'static str) {
        match ["pnpm-lock.yaml", "yarn.lock", "package-lock.json"].map(|lock| self.has(lock)) {
            [true, ..] => ("pnpm", "install --frozen-lockfile"),
            [_, true, _] => ("yarn", "install --frozen-lockfile"),
            [_, _, true] => ("npm", "ci --no-audit --no-fund"),
            _ => ("npm", "install --no-package-lock --no-audit --no-fund"),
        }
    }

    fn python_manager(&self) -> Option<(&'static str, &'static str)> {
        [("uv", "sync"), ("poetry", "install")]
            .into_iter()
            .find(|(tool, _)| self.has(&format!("{tool}.lock")))
    }

    fn python(&self) -> Option<Choice> {
        let is_test = |name: &&String| name.ends_with(".py") && paths::is_named_as_test(name);
        let tests: Vec<_> = self.names.iter().filter(is_test).collect();
        let first = tests.first()?;
        let run = self.python_manager().map(|(tool, _)| format!("{tool} run ")).unwrap_or_default();
        let mentions = |name: &str, word| self.text(name).is_some_and(|text| text.contains(word));
        let settings = PYTEST_SETTINGS
            .iter()
            .find(|name| mentions(name, "pytest"))
            .map(|name| format!("{name} mentions pytest"));
        let conftest = self.names.iter().find(|name| file_name(name) == "conftest.py");
        let needs_pytest = |test: &str| {
            !file_name(test).starts_with("test")
                || mentions(test, "import pytest")
                || !mentions(test, "TestCase")
        };
        let why = settings.or_else(|| conftest.map(|name| format!("there is a {name}"))).or_else(|| {
            let test = tests.iter().take(SAMPLED_TESTS).find(|test| needs_pytest(test))?;
            Some(format!("{test} is written for pytest"))
        });
        if let Some(why) = why {
            return choice(format!("{run}python3 -m pytest"), why);
        }
        // Discovery enters only packages, so a plain folder of tests must be named.
        let start = match first.rsplit_once('/') {
            Some((folder, _)) if !self.is_package(folder) => {
                format!(
                    " discover -s {}",
                    shlex::try_quote(folder).map_or_else(|_| quote(folder), Into::into)
                )
            }
            _ => String::new(),
        };
        choice(format!("{run}python3 -m unittest{start}"), format!("{first} is written for unittest"))
    }

    fn is_package(&self, folder: &str) -> bool {
        self.has(&format!("{folder}/__init__.py"))
            && folder.rsplit_once('/').is_none_or(|(above, _)| self.is_package(above))
    }

    fn setup(&self) -> Option<Choice> {
        let has_dependencies = |text: String| {
            let package: serde_json::Value =
                serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
            let listed = |key: &&str| package[*key].as_object().is_some_and(|listed| !listed.is_empty());
            ["dependencies", "devDependencies"].iter().any(listed) || !package["workspaces"].is_null()
        };
        let (manager, install) = self.package_manager();
        let node = choice(format!("{manager} {install}"), "package.json has dependencies")
            .filter(|_| self.text("package.json").is_some_and(has_dependencies));
        let python = self
            .python_manager()
            .and_then(|(tool, sync)| choice(format!("{tool} {sync}"), format!("there is a {tool}.lock")));
        [python, node].into_iter().flatten().reduce(|first, second| Choice {
            command: format!("{} && {}", first.command, second.command),
            why: format!("{}, and {}", first.why, second.why),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(files: &[(&str, &str)]) -> [String; 2] {
        let names: Vec<_> = files.iter().map(|(name, _)| name.to_string()).collect();
        let read = |name: &str| Some(files.iter().find(|file| file.0 == name)?.1.to_owned());
        let checks = Files { names: &names, read: &read }.checks();
        [checks.check, checks.setup].map(|choice| choice.map(|choice| choice.command).unwrap_or_default())
    }

    #[test]
    fn each_kind_of_project_gets_its_check_and_setup() {
        let package = r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}"#;
        let case = "class T(unittest.TestCase): pass";
        assert_eq!(found(&[("Cargo.toml", "[workspace]")]), ["cargo test --workspace", ""]);
        assert_eq!(found(&[("go.mod", ""), ("a.go", "")]), ["go test ./...", ""]);
        assert_eq!(
            found(&[("Makefile", "all:\n\tcc\r\ntest: all\r\n\t./t"), ("Cargo.toml", "")]),
            ["make test", ""]
        );
        assert_eq!(
            found(&[("package.json", package), ("pnpm-lock.yaml", "")]),
            ["pnpm test", "pnpm install --frozen-lockfile"]
        );
        assert_eq!(found(&[("tests/test_a.py", case)]), ["python3 -m unittest discover -s tests", ""]);
        assert_eq!(
            found(&[("tests/__init__.py", ""), ("tests/test_a.py", case)]),
            ["python3 -m unittest", ""]
        );
        assert_eq!(
            found(&[("test_a.py", "def test_a(): pass"), ("uv.lock", "")]),
            ["uv run python3 -m pytest", "uv sync"]
        );
    }

    #[test]
    fn a_project_without_tests_has_no_check() {
        let stub = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(
            found(&[("package.json", stub), ("a.py", ""), ("Makefile", "test := 1\nall:\n")]),
            ["", ""]
        );
    }
}
