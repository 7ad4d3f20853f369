//! Tries the check in a slot before anything is spent, and explains a slot that is unlike the checkout.
//!
//! The checkout is only read. Nothing runs there.

use std::time::Duration;

use super::bench::Bench;
use super::recheck::label;
use super::run::{Exit, Run};
use super::runner::Runner;
use super::shell::{self, quote};
use super::{Baseline, Gate, GateEvent, PINNED_CHECK, Preflight, records};
use crate::host::Cancel;
use crate::process::Profile;
use crate::slot::Slot;
use crate::types::Oid;
use crate::{Error, Result, text};

/// Prints each of the slot's packages that Python would load from the checkout, or from a copy that was
/// installed, without importing it.
const IMPORT_PROBE: &str = "import glob, importlib.util, os, sys
if sys.argv[2] == 'bare': sys.path.pop(0)
for path in glob.glob('src/*') + glob.glob('*'):
    name = os.path.basename(path[:-3] if path.endswith('.py') else path)
    if name.isidentifier() and (path.endswith('.py') or os.path.isfile(path + '/__init__.py')) and name not in sys.modules:
        origin = os.path.realpath(getattr(importlib.util.find_spec(name), 'origin', None) or '/')
        if origin.startswith(sys.argv[1] + '/') and 'site-packages' not in origin: print('from checkout:', name)
        if path == 'src/' + name and 'site-packages' in origin: print('installed:', name)";
const PROBE_LIMIT: Duration = Duration::from_secs(60);

/// A way in which the slot differs from the checkout.
struct Difference {
    what: String,
    hint: String,
    /// The check's output shows that this is why it fails.
    is_cause: bool,
}

impl Gate {
    /// Fails if the check cannot work in a slot. One that is merely red may be what the backlog is to mend.
    pub fn preflight(&self, slot: &mut Slot, tip: &Oid, cancel: &Cancel) -> Result<Preflight> {
        let store = &self.project.store;
        records::forget_failures(store)?;
        let checks = self.foreseen_checks(tip)?;
        store.write(|tx| {
            let found = checks.check.as_ref().filter(|_| self.project.settings.check.is_none());
            found.map_or(Ok(()), |check| tx.set_state(PINNED_CHECK, check))?;
            tx.emit(&GateEvent::CheckChosen { check: checks.check.clone(), setup: checks.setup.clone() })
        })?;
        let mut bench = Bench::new(self, slot, tip, Profile::Standard, cancel)?;
        bench.enter(tip)?;
        let mut commands: Vec<_> =
            [bench.attempt_check(), bench.full_check()].into_iter().flatten().collect();
        commands.dedup();
        let (mut baseline, mut warnings) = (Baseline::NoCheck, Vec::new());
        for command in &commands {
            bench.refuse_imports_from_checkout(command)?;
            let run = bench.run(tip, command)?;
            let summary = format!("{} {} ({})", label(command), run.summary(), text::span(run.duration));
            store.emit(&GateEvent::BaselineMeasured { summary })?;
            for difference in if run.is_clean() { Vec::new() } else { bench.differences(command, &run) } {
                if difference.is_cause {
                    let message = format!(
                        "the check {} {} in a slot: {}",
                        label(command),
                        run.summary(),
                        difference.what
                    );
                    return Err(Error::invalid(message).with_hint(difference.hint));
                }
                warnings.push(format!("{}; if the check needs it, {}", difference.what, difference.hint));
            }
            let is_guess = self.project.settings.check.is_none();
            baseline = match () {
                () if run.passed() => Baseline::Green,
                () if run.has_red_tests() => Baseline::RedTests { failing: run.results.failing() },
                () if run.results.found_none() && is_guess => Baseline::NoCheck,
                () => {
                    let last = text::one_line(
                        run.output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default(),
                        200,
                    );
                    warnings.push(format!(
                        "only a change that makes {} pass can land. It ends with: {last}",
                        label(command)
                    ));
                    Baseline::Red { output: run.output }
                }
            };
        }
        warnings.dedup();
        for warning in &warnings {
            store.emit(&GateEvent::CheckWarning { warning: warning.clone() })?;
        }
        Ok(Preflight { checks, baseline, duration: self.check_duration(), warnings })
    }
}

impl Bench<'_> {
    fn differences(&self, command: &str, run: &Run) -> Vec<Difference> {
        let found = [
            self.missing_modules(run),
            self.missing_env(run),
            self.missing_files(command, run),
            self.denial(run),
            missing_program(run),
        ];
        found.into_iter().flatten().collect()
    }

    fn is_only_in_checkout(&self, name: &str) -> bool {
        self.gate.project.root.join(name).exists() && !self.slot.dir().join(name).exists()
    }

    fn missing_modules(&self, run: &Run) -> Option<Difference> {
        let mut named = run
            .output
            .split(['\'', '"', ':', '\n'])
            .map(str::trim)
            .filter(|word| word.starts_with(|c: char| c.is_alphanumeric() || c == '@'));
        let modules = self.gate.project.root.join("node_modules");
        self.is_only_in_checkout("node_modules").then(|| Difference {
            what: "the checkout has node_modules, and a slot does not".into(),
            hint: "set `setup = \"npm ci\"`, or your package manager's like, in ratchet.toml".into(),
            is_cause: ["Cannot find", "not found"].iter().any(|sign| run.output.contains(sign))
                && named.any(|name| modules.join(name).exists() || modules.join(".bin").join(name).exists()),
        })
    }

    fn missing_env(&self, run: &Run) -> Option<Difference> {
        let name =
            [".env", ".env.test", ".env.local"].into_iter().find(|name| self.is_only_in_checkout(name))?;
        let text = text::read_text(&self.gate.project.root.join(name), 1 << 20).unwrap_or_default();
        let mut variables = text
            .lines()
            .filter_map(|line| Some(line.trim_start_matches("export ").split_once('=')?.0.trim()));
        let is_word = |wanted: &str| {
            run.output.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).any(|word| word == wanted)
        };
        Some(Difference {
            what: format!("the checkout has {name}, and a slot does not"),
            hint: format!("set `copy = [\"{name}\"]` in ratchet.toml"),
            is_cause: is_word(name) || variables.any(|variable| variable.len() > 3 && is_word(variable)),
        })
    }

    fn missing_files(&self, command: &str, run: &Run) -> Option<Difference> {
        let commands = shell::commands(command);
        let mut words = commands.iter().flat_map(|command| command.operands().chain([command.path()]));
        let name = words.find(|word| self.is_only_in_checkout(word))?;
        Some(Difference {
            what: format!("{name} is not committed, so a slot does not have it"),
            hint: "commit it, list it under `copy`, or have `setup` make it".into(),
            is_cause: run.results.ran == 0 || run.output.contains(name),
        })
    }

    fn denial(&self, run: &Run) -> Option<Difference> {
        Some(Difference {
            what: "the sandbox seems to have refused something".into(),
            hint: self.slot.sandbox().denial(&run.output, self.profile)?.to_string(),
            is_cause: run.results.failing().len() >= run.results.ran,
        })
    }

    /// With an editable install the tests import the checkout's code, and so pass whatever an agent does.
    fn refuse_imports_from_checkout(&mut self, command: &str) -> Result<()> {
        let (root, tree) = (&self.gate.project.root, self.gate.files(self.base));
        let mentions = |names: &[&str], word: &str| {
            names.iter().any(|name| tree.text(name).is_some_and(|text| text.contains(word)))
        };
        let has = |name: &&str| self.slot.dir().join(name).exists();
        let commands = shell::commands(command);
        let runs_python =
            |found: &&shell::Command| found.is_python() || Runner::of(found) == Some(Runner::Pytest);
        let Some(python) = commands.iter().find(runs_python) else { return Ok(()) };
        let sets_path = !python.is_python() || python.has("pytest");
        let sets_path = sets_path
            && (mentions(&["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"], "pythonpath")
                || mentions(&["conftest.py", "tests/conftest.py"], "sys.path"));
        if sets_path || !["pyproject.toml", "setup.py", "src"].iter().any(has) {
            return Ok(());
        }
        let sees_root = python.is_python() || ["conftest.py", "tests/__init__.py"].iter().any(has);
        let program = match python.is_python() {
            true => quote(python.path()),
            false => quote(&format!("{}python3", python.path().trim_end_matches(python.program()))),
        };
        let real_root = root.canonicalize().unwrap_or_else(|_| root.clone());
        let line = format!(
            "{}{program} -B -c {} {} {}",
            python.lead(command),
            quote(IMPORT_PROBE),
            quote(&real_root.to_string_lossy()),
            if sees_root { "module" } else { "bare" }
        );
        let output = self.execute(&line, PROBE_LIMIT)?.output;
        let found = |label: &str| output.lines().find_map(|line| line.strip_prefix(label));
        // An earlier step may install the project afresh.
        let is_first_step = std::ptr::eq(python, &commands[0]) && Runner::of(python).is_some();
        let (name, source) = match (found("from checkout: "), found("installed: ")) {
            (Some(name), _) => (name, "your checkout, as after an editable install"),
            (None, Some(name)) if is_first_step => (name, "an installed copy, as after `pip install .`"),
            _ => return Ok(()),
        };
        Err(Error::invalid(format!(
            "in a slot Python imports `{name}` from {source}, so the check would never see an agent's change"
        ))
        .with_hint("start `check` with `PYTHONPATH=src` (or `PYTHONPATH=.`), or give each slot its own environment with `setup`"))
    }
}

/// A missing file of the project's is not one: a task may be about to write it.
fn missing_program(run: &Run) -> Option<Difference> {
    let program = run.output.lines().find_map(|line| {
        let unfound = [": not found", ": command not found", ": No such file or directory"]
            .iter()
            .find_map(|end| line.strip_suffix(end));
        let unfound = unfound.filter(|_| run.exit == Exit::Status(127) || run.output.contains("Error 127"));
        let module = line
            .split_once(": No module named ")
            .filter(|(python, _)| python.contains("python"))
            .map(|(_, module)| module);
        unfound
            .and_then(|line| line.rsplit(": ").next())
            .filter(|name| !name.contains(['/', '.']))
            .or(module.filter(|name| *name == "pytest"))
    })?;
    Some(Difference {
        what: format!("`{program}` is not installed, or not on PATH"),
        hint: "install it, have `setup` install it, or set `check` in ratchet.toml".into(),
        is_cause: true,
    })
}
