//! What the built-in agent asks.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::Assignment;
use super::files::{Files, is_written_as_code, paths_in};
use crate::edit::{Language, functions};
use crate::model::{Request, Turn};
use crate::text;
use crate::text::words;

/// Bytes of files that a model is shown at first.
pub const ROOM: usize = 60_000;
const MOST_SHOWN: usize = 30;
const REPLY_TOKENS: u32 = 8192;
const SMALL_ROOM: usize = 1500;
const SMALL_REPLY_TOKENS: u32 = 320;

const FORMAT: &str = "You have no tools. You change the project by replying with edits, in these forms:

FILE: path
FIND:
lines copied exactly, enough to be found in one place only
REPLACE:
the new lines
END

FILE: path
CONTENT:
all of a new or rewritten file
END

DELETE: path

To see other files first, reply with only a line `READ: path` for each.";

pub fn tries_to_edit(reply: &str) -> bool {
    ["```", "FIND:", "<<<<<<<"].iter().any(|sign| reply.contains(sign))
}

/// The question for a capable model, and the files that it shows whole.
pub fn full(
    work: &Assignment<'_>,
    files: &Files<'_>,
    asked_for: &[PathBuf],
    room: usize,
    later: &[Turn],
) -> (Request, Vec<PathBuf>) {
    let (mut question, mut shown, mut others) = (String::new(), Vec::new(), String::new());
    let mut seen = BTreeSet::new();
    let asked = asked_for.iter().take(MOST_SHOWN).filter(|path| files.paths.contains(path));
    for (rank, path) in asked.chain(&files.paths).enumerate() {
        if !seen.insert(path) {
            continue;
        }
        let content = if rank < MOST_SHOWN { files.read(path) } else { None };
        // The file that matters most is shown even if only part of it fits.
        match content.filter(|content| rank == 0 || question.len() + content.len() <= room) {
            Some(content) => {
                let _ = writeln!(
                    question,
                    "<file path={path:?}>\n{}\n</file>\n",
                    text::clip(content.trim_end(), room)
                );
                shown.extend((content.trim_end().len() <= room).then(|| path.clone()));
            }
            None if others.len() < room / 10 => drop(writeln!(others, "{}", path.display())),
            None => {}
        }
    }
    if !others.is_empty() {
        let _ = writeln!(question, "Other files:\n{others}");
    }
    let mut request =
        Request::new(format!("{}\n\n{FORMAT}", work.standing).trim_start(), question + work.prompt);
    request.turns.extend_from_slice(later);
    (Request { max_tokens: REPLY_TOKENS, ..request }, shown)
}

/// The question for the embedded model, which does best when it is asked for one whole function.
pub fn small(work: &Assignment<'_>, files: &Files<'_>, again: bool) -> (Request, Vec<PathBuf>) {
    let is_test = |path: &Path| {
        path.to_string_lossy().split(['/', '_', '.']).any(|part| matches!(part, "test" | "tests"))
    };
    let named = paths_in(work.task)
        .map(|name| files.paths.iter().find(|path| path.ends_with(name)).map_or(name.into(), Clone::clone));
    let candidates = named.chain(files.paths.iter().cloned()).filter(|path| !is_test(path));
    let target = candidates.filter_map(|path| Some((Language::of_path(&path)?, path))).next();
    let label = target.as_ref().map_or("", |(language, _)| language.label());

    let mut question = format!("{}\n\n", text::clip(work.task.trim(), SMALL_ROOM));
    let mut start = format!("```{label}\n");
    if let Some((language, path)) = &target
        && let Some(source) = files.read(path)
        && let Some(function) = functions(*language, &source)
            .into_iter()
            .filter(|function| words(work.task).any(|word| word == function.name))
            .min_by_key(|function| {
                (!is_written_as_code(work.task, &function.name), work.task.find(&function.name))
            })
    {
        let code = &source[function.place];
        let signature = code.lines().next().unwrap_or_default();
        // A model that gave the old body back would do so again.
        let shown = if again { signature.into() } else { text::clip(code, SMALL_ROOM) };
        let _ = writeln!(question, "```{label}\n{shown}\n```\n");
        start.push_str(signature);
    }
    if let Some(line) = work.failure.and_then(|output| output.lines().rfind(|line| line.contains("Error"))) {
        let _ = writeln!(question, "An earlier version failed with: {}\n", text::one_line(line, 200));
    }
    question.push_str("Write the whole function in one code block.");
    // Without chance, a second try would repeat the first.
    let retry = again || work.failure.is_some();
    let request = Request {
        turns: vec![Turn::user(question), Turn::assistant(start)],
        max_tokens: SMALL_REPLY_TOKENS,
        temperature: Some(if retry { 0.7 } else { 0.0 }),
        seed: retry.then(|| fastrand::u64(..)),
        ..Request::default()
    };
    (request, target.into_iter().map(|(_, path)| path).collect())
}
