//! Any program as the agent: the prompt on standard input, the slot as its folder.

use std::path::Path;

use super::output::OutputFile;
use super::{Mishap, Report, Request};
use crate::budget::{Charge, Meter};
use crate::host::Cancel;
use crate::process::{Flow, Job, Profile, Sandbox};
use crate::{Error, Project, Result};

/// Words that the shell itself understands at the start of a line.
const SHELL_WORDS: [&str; 17] = [
    ".", ":", "case", "cd", "command", "eval", "exec", "exit", "export", "for", "if", "read", "set", "trap",
    "unset", "until", "while",
];

/// By the start of a line.
const INTERPRETERS: [&str; 8] = ["sh ", "bash ", "zsh ", "python", "node ", "bun ", "ruby ", "perl "];

fn is_plain(word: &str) -> bool {
    word.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c))
}

/// A slot has only committed files, so a script that is in the checkout alone is named there.
fn line_for(project: &Project, line: &str, folder: &Path) -> String {
    let in_checkout = |word: &str| {
        let path = project.root.join(word);
        let is_missing = is_plain(word) && path.is_file() && !folder.join(word).exists();
        is_missing.then(|| shlex::try_quote(path.to_str()?).ok().map(|quoted| quoted.into_owned()))?
    };
    let is_interpreted = INTERPRETERS.iter().any(|name| line.trim_start().starts_with(name));
    // The program, or its first argument, as in `python3 agent.py`.
    let words = line.trim_start().splitn(3, ' ').enumerate();
    let runs_a_script = |at, word: &str| at == 0 && word.contains('/') || at == 1 && is_interpreted;
    let placed = words.map(|(at, word)| {
        runs_a_script(at, word).then(|| in_checkout(word)).flatten().unwrap_or(word.to_owned())
    });
    placed.collect::<Vec<_>>().join(" ")
}

pub(super) fn probe(project: &Project, line: &str, folder: &Path) -> Result<()> {
    let line = line_for(project, line, folder);
    let program = line.split_whitespace().next().unwrap_or_default();
    let can_tell = is_plain(program) && !SHELL_WORDS.contains(&program);
    if can_tell && which::which_in(program, project.host.var("PATH"), folder).is_err() {
        return Err(Error::invalid(format!(
            "the agent's program `{program}` is not there, or not executable"
        ))
        .with_hint("correct `--agent-cmd` or `work.agent_cmd`"));
    }
    Ok(())
}

pub(super) fn run(
    project: &Project,
    line: &str,
    request: &Request<'_>,
    meter: &Meter,
    cancel: &Cancel,
) -> Result<Report> {
    let (sandbox, folder) = (Sandbox::probe(project)?, &request.place.dir);
    let job =
        request.equip(Job::shell(&line_for(project, line, folder), folder)).stdin(request.whole_prompt());
    // What a command spends is its own secret, so it is recorded as unknown.
    meter.reserve(&Charge::default(), cancel)?.settle(&Charge::default())?;
    let mut output = OutputFile::open(request.output);
    let finished = sandbox.stream(&job, Profile::Standard, cancel, |line| {
        output.add(line.text);
        Flow::Continue
    })?;
    let mishap = match Mishap::of(finished.ending) {
        Some(Mishap::Failed(_)) => {
            Some(Mishap::Failed(match sandbox.denial(&finished.output, Profile::Standard) {
                Some(denial) => format!("failed: {denial}"),
                None => finished.summary(),
            }))
        }
        other => other,
    };
    Ok(Report { mishap, words: finished.output, ..Report::default() })
}
