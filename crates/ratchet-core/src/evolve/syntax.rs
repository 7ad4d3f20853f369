//! The syntax gate: each language's own checker, since a syntax tree accepts more than a compiler does.

use super::fix::{FixGate, GateResult, GateVerdict};
use super::policy::{Patch, language_of};
use super::workshop::Workshop;
use crate::Result;
use crate::edit::Language;
use crate::host::Cancel;
use crate::process::{Ending, Finished, Job, Profile};
use crate::slot::Slot;

const PYTHON: &str = "import sys; compile(sys.stdin.buffer.read(), sys.argv[1], 'exec')";
/// The project's own compiler if it has one, else Node's, which parses an enum before it declines it.
const TYPESCRIPT: &str = r#"
const source = require('fs').readFileSync(0, 'utf8'), fileName = process.argv[1];
let ts; try { ts = require('typescript') } catch {}
if (ts?.transpileModule) {
  const found = ts.transpileModule(source, { fileName, reportDiagnostics: true, compilerOptions: { jsx: 'preserve', target: 'esnext' } }).diagnostics;
  for (const one of found) console.error(ts.flattenDiagnosticMessageText(one.messageText, '\n'));
  process.exit(found.length ? 1 : 0);
}
if (fileName.endsWith('x')) { console.error('install the package typescript'); process.exit(127) }
try { require('module').stripTypeScriptTypes(source) } catch (error) {
  if (error.code !== 'ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX') { console.error(error.message); process.exit(error.code ? 1 : 127) }
}
"#;

/// The checkers that could read a file, likeliest first. Each takes the text on standard input.
fn checkers(language: Language, file: &str) -> Vec<Vec<&str>> {
    let typescript = vec!["node", "-e", TYPESCRIPT, "--", file];
    match language {
        Language::Python => vec![vec!["python3", "-c", PYTHON, file]],
        Language::JavaScript => vec![
            vec!["node", "--check", "--input-type=commonjs", "-"],
            vec!["node", "--check", "--input-type=module", "-"],
            typescript,
        ],
        Language::TypeScript | Language::Tsx => vec![typescript],
        Language::Rust => {
            ["2024", "2021"].map(|edition| vec!["rustfmt", "--emit=stdout", "--edition", edition]).into()
        }
        Language::Go => vec![vec!["gofmt", "-e"]],
    }
}

impl Workshop {
    pub(super) fn check_syntax(&self, slot: &mut Slot, patch: &Patch, cancel: &Cancel) -> Result<GateResult> {
        let Ok(language) = language_of(&patch.path) else {
            return Ok(FixGate::Syntax.gives(GateVerdict::Failed, "its language has no checker"));
        };
        let mut trouble = String::new();
        for checker in checkers(language, &patch.path) {
            let mut run = |text: &str| -> Result<Finished> {
                // Through the shell, so that a missing program is a status like any other.
                let job = Job::shell(r#"exec "$0" "$@" >/dev/null"#, slot.dir()).args(&checker).stdin(text);
                slot.run(job.only_programs([checker[0]]), Profile::Strict, cancel)
            };
            let after = run(&patch.after)?;
            if after.success() {
                return Ok(FixGate::Syntax.gives(GateVerdict::Passed, format!("{} accepts it", checker[0])));
            }
            // A checker that refuses the file as it was says nothing about the fix, unless that is the failure.
            if run(&patch.before)?.success() {
                return Ok(FixGate::Syntax.gives(
                    GateVerdict::Failed,
                    format!("{} {}\n{}", checker[0], complaint(&after), after.output),
                ));
            }
            if trouble.is_empty() || !matches!(after.ending, Ending::Exited(127)) {
                trouble = format!("{} {}", checker[0], after.summary());
            }
        }
        Ok(FixGate::Syntax.gives(
            GateVerdict::Undecided,
            format!("no checker accepts the file, with or without the fix: {trouble}"),
        ))
    }
}

fn complaint(finished: &Finished) -> String {
    let lines = || finished.output.lines().map(str::trim).filter(|line| !line.is_empty());
    let named = lines().find(|line| line.contains("Error: ") || line.starts_with("error"));
    format!("refuses it: {}", named.or_else(|| lines().next()).unwrap_or_default())
}
