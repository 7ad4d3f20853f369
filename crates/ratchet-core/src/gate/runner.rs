//! Makes the test runners in a check name every test, or run only some.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::results::{REPEAT, WITHIN, stem};
use super::shell::{self, Command, quote};

/// More names than this are not worth a filter, and might not fit on a command line.
const MOST_FILTERED: usize = 50;
/// By default pytest names no passing test, and runs nothing if one file fails to load.
const PYTEST_OPTIONS: &str = "-rpfExX --continue-on-collection-errors";

/// The `scripts` of a package.json.
pub type Scripts = BTreeMap<String, String>;

pub fn scripts(package_json: &str) -> Scripts {
    #[derive(serde::Deserialize)]
    struct Package {
        scripts: BTreeMap<String, serde_json::Value>,
    }
    let package = serde_json::from_str::<Package>(package_json.trim_start_matches('\u{feff}'));
    // A list under the name `//` is how people write a comment there.
    let entries = package.into_iter().flat_map(|package| package.scripts);
    entries.filter_map(|(name, script)| Some((name, script.as_str()?.to_owned()))).collect()
}

/// The script that `npm test`, `pnpm run lint` or the like runs.
pub fn script_name(command: &Command) -> Option<&str> {
    let name = command.operands().find(|word| !["run", "run-script"].contains(word));
    name.filter(|_| ["npm", "pnpm", "yarn"].contains(&command.program()))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Runner {
    Libtest,
    Nextest,
    Pytest,
    Unittest,
    Go,
    Node,
    Jest,
    Vitest,
    Mocha,
}

impl Runner {
    pub fn of(command: &Command) -> Option<Self> {
        let module =
            command.value_of("-m").filter(|_| command.is_python() || command.program() == "coverage");
        Some(match (module.unwrap_or(command.program()), command.operands().next()) {
            ("cargo", Some("test")) => Self::Libtest,
            ("cargo", Some("nextest")) if command.has("run") => Self::Nextest,
            ("pytest" | "py.test", _) => Self::Pytest,
            ("unittest", _) => Self::Unittest,
            ("go", Some("test")) => Self::Go,
            ("node", _) if command.has("--test") => Self::Node,
            ("jest", _) => Self::Jest,
            ("vitest", _) => Self::Vitest,
            ("mocha", _) => Self::Mocha,
            _ => return None,
        })
    }

    /// The arguments that make it name every test, and go on after a failure.
    fn verbose(self, command: &Command) -> &'static str {
        match self {
            Self::Libtest | Self::Nextest if !command.args().any(|arg| arg.ends_with("fail-fast")) => {
                "--no-fail-fast"
            }
            Self::Pytest => PYTEST_OPTIONS,
            Self::Unittest | Self::Go => "-v",
            Self::Jest if !command.has("--verbose") => "--verbose",
            // Unless it is told to run once, vitest 2 watches for ever, with no terminal too.
            Self::Vitest => {
                match (command.has("--run"), command.args().any(|arg| arg.starts_with("--reporter"))) {
                    (false, false) => "--run --reporter=verbose",
                    (false, true) => "--run",
                    (true, false) => "--reporter=verbose",
                    (true, true) => "",
                }
            }
            _ => "",
        }
    }

    /// The arguments that select at least these tests, if each is a test that it can select.
    fn filter(self, command: &Command, tests: &[String]) -> Option<String> {
        let each = |select: fn(&str) -> Option<&str>| -> Option<Vec<&str>> {
            let names: BTreeSet<_> = tests.iter().map(|test| select(test)).collect::<Option<_>>()?;
            Some(names.into_iter().collect())
        };
        let pattern = |names: Vec<&str>| names.into_iter().map(escape).collect::<Vec<_>>().join("|");
        let flagged = |flag: &str, names: Vec<&str>| {
            names.iter().map(|name| format!("{flag}{}", quote(name))).collect::<Vec<_>>().join(" ")
        };
        let filtered =
            |flags: &[&str]| command.args().any(|arg| flags.iter().any(|flag| arg.starts_with(flag)));
        Some(match self {
            Self::Libtest | Self::Nextest => {
                let names = each(|test| Some(test.split_once(WITHIN)?.1))?;
                format!("{}{}", if command.has("--") { "" } else { "-- " }, flagged("", names))
            }
            Self::Pytest => format!(
                "-k {}",
                quote(&each(|test| identifier(stem(test).rsplit_once("::")?.1))?.join(" or "))
            ),
            Self::Unittest => {
                flagged("-k ", each(|test| test.rsplit('.').next().filter(|name| name.starts_with("test")))?)
            }
            Self::Go => {
                let names = each(|test| identifier(test.split_once(WITHIN)?.1.split('/').next()?))?;
                format!("-count=1 -run {}", quote(&format!("^({})$", pattern(names))))
            }
            _ if filtered(&["-t", "-g", "-f", "--grep", "--testNamePattern", "--test-name-pattern"]) => {
                return None;
            }
            _ if tests.iter().any(|test| test.contains(REPEAT)) => return None,
            Self::Jest => format!("-t {}", quote(&pattern(each(|test| Some(test.split_once(WITHIN)?.1))?))),
            Self::Vitest => format!("-t {}", quote(&pattern(each(|test| Some(test.rsplit_once(" > ")?.1))?))),
            Self::Mocha => format!(
                "--grep {}",
                quote(&pattern(each(|test| Some(test).filter(|test| !test.contains("\" hook")))?))
            ),
            Self::Node => {
                let names =
                    each(|test| Some(test).filter(|test| !test.ends_with("js") && !test.ends_with(".ts")))?;
                format!("--test-name-pattern={}", quote(&pattern(names)))
            }
        })
    }
}

fn identifier(name: &str) -> Option<&str> {
    name.chars().all(|c| c.is_alphanumeric() || c == '_').then_some(name)
}

/// Escapes only what every dialect of regular expression lets be escaped.
fn escape(text: &str) -> String {
    let escaped = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

/// The check, with its runners told to name every test.
pub fn verbose(line: &str, scripts: &Scripts) -> String {
    rewrite(line, scripts, &[]).0
}

/// The check, running little more than `tests`. None where no runner in it can be told so.
pub fn narrowed(line: &str, scripts: &Scripts, tests: &[String]) -> Option<String> {
    let few = (1..=MOST_FILTERED).contains(&tests.len());
    few.then(|| rewrite(line, scripts, tests)).and_then(|(line, narrowed)| narrowed.then_some(line))
}

fn rewrite(line: &str, scripts: &Scripts, tests: &[String]) -> (String, bool) {
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let (mut runners, mut filtered) = (0, 0);
    for command in shell::commands(line).iter().filter(|command| !command.feeds_another) {
        // A package manager hands its arguments to the last command of the script.
        let script = script_name(command).and_then(|name| shell::commands(scripts.get(name)?).pop());
        let inner = script.as_ref().unwrap_or(command);
        let Some(runner) = Runner::of(inner) else { continue };
        let takes_options = script.is_none() || runner != Runner::Node || inner.operands().next().is_none();
        let filter = runner.filter(inner, tests).filter(|_| takes_options && !tests.is_empty());
        runners += 1;
        filtered += usize::from(filter.is_some());
        let (verbose, filter) = (runner.verbose(inner), filter.unwrap_or_default());
        let mut insert =
            |at: usize, text: &str| edits.extend((!text.is_empty()).then(|| (at..at, format!(" {text}"))));
        let after = |word| command.place_of(word).map_or(command.end(), |place| place.end);
        match runner {
            Runner::Libtest | Runner::Nextest if script.is_none() => {
                insert(after(if runner == Runner::Libtest { "test" } else { "run" }), verbose);
                insert(command.end(), &filter);
                edits.extend(
                    ["-q", "--quiet"]
                        .iter()
                        .filter_map(|flag| Some((command.place_of(flag)?, String::new()))),
                );
            }
            Runner::Node if script.is_none() => insert(after("--test"), &filter),
            _ => {
                let passes_on = command.program() == "npm" && !command.has("--");
                let added = format!("{verbose} {filter}");
                if passes_on && !added.trim().is_empty() {
                    insert(command.end(), "--");
                }
                insert(command.end(), added.trim());
            }
        }
    }
    edits.sort_by_key(|(place, _)| place.start);
    let mut line = line.to_owned();
    for (place, text) in edits.into_iter().rev() {
        line.replace_range(place, &text);
    }
    // With two runners, one would be handed the other's names, find none and fail.
    (line, runners == 1 && filtered == 1)
}

/// Whether one failing test leaves nothing else unrun: the runner is the only step, and does not stop early.
pub fn runs_to_the_end(line: &str, scripts: &Scripts) -> bool {
    let only_step = |line: &str| {
        let mut steps = shell::commands(line);
        steps.retain(|step| !["cd", "export", "source", "."].contains(&step.program()));
        steps.pop().filter(|_| steps.is_empty())
    };
    let command = only_step(line).and_then(|command| match script_name(&command) {
        Some(name) if scripts.contains_key(&format!("post{name}")) => None,
        Some(name) => only_step(scripts.get(name)?),
        None => Some(command),
    });
    let stops = |arg: &str| {
        ["-x", "-f", "-b", "--bail", "--exitfirst", "--maxfail", "--failfast", "-failfast", "--fail-fast"]
            .iter()
            .any(|flag| arg.starts_with(flag))
    };
    command.is_some_and(|command| Runner::of(&command).is_some() && !command.args().any(stops))
}

/// Shell code that reaches a pytest which a script or a Makefile starts.
pub fn environment() -> String {
    format!("export PYTEST_ADDOPTS=\"$PYTEST_ADDOPTS {PYTEST_OPTIONS}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package() -> Scripts {
        scripts(r#"{"scripts": {"test": "tsc && jest", "unit": "node --test test/", "//": ["A note"]}}"#)
    }

    fn only(line: &str, test: &str) -> Option<String> {
        narrowed(line, &package(), &[test.to_owned()])
    }

    #[test]
    fn runners_are_told_to_name_their_tests() {
        for (line, expected) in [
            (
                "python3 -m unittest discover -s t 2>&1 && true",
                "python3 -m unittest discover -s t -v 2>&1 && true",
            ),
            ("cargo test -q -- --test-threads 1", "cargo test --no-fail-fast  -- --test-threads 1"),
            ("npm test", "npm test -- --verbose"),
            ("pnpm test", "pnpm test --verbose"),
            ("go test ./... | grep ok", "go test ./... | grep ok"),
            ("echo 'pytest -q'", "echo 'pytest -q'"),
        ] {
            assert_eq!(verbose(line, &package()), expected);
        }
    }

    #[test]
    fn a_name_reaches_the_shell_as_one_quoted_word() {
        assert_eq!(
            only("npm test", "a.test.js › it's $(x)").unwrap(),
            r"npm test -- --verbose -t 'it'\''s \$\(x\)'"
        );
        assert_eq!(only("cargo test", "core › a::b").unwrap(), "cargo test --no-fail-fast -- 'a::b'");
        assert_eq!(
            only("go test ./...", "m/p › TestA/b").unwrap(),
            "go test ./... -v -count=1 -run '^(TestA)$'"
        );
    }

    #[test]
    fn only_a_lone_runner_leaves_nothing_unrun() {
        for line in ["pytest -q", "cd app && cargo test", "npm run unit"] {
            assert!(runs_to_the_end(line, &package()), "{line}");
        }
        for line in ["pytest -x", "pytest a && pytest b", "make test && jest", "npm test"] {
            assert!(!runs_to_the_end(line, &package()), "{line}");
        }
    }

    #[test]
    fn what_cannot_be_selected_is_not_narrowed() {
        assert_eq!(only("make test", "t.py::test_a"), None);
        assert_eq!(only("pytest", "tests/test_broken.py"), None);
        assert_eq!(only("npm run unit", "adds"), None);
        assert_eq!(only("pytest a && pytest b", "t.py::test_a"), None);
    }
}
