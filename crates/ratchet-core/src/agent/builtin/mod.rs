//! The built-in agent: shows a model the task, the files that matter and the last failure, and applies its edits.

mod files;
mod prompt;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use files::Files;

use crate::budget::Meter;
use crate::host::Cancel;
use crate::model::{Model, Turn, is_overflow};
use crate::types::Tokens;
use crate::{ErrorKind, Project, Result, edit, text};

/// Questions in one run. The later ones mend an unusable edit, bring more files or fit a small context.
const ROUNDS: usize = 4;
const LONGEST_WORDS: usize = 32_000;

pub struct Assignment<'a> {
    /// The project's root inside a slot.
    pub folder: &'a Path,
    /// Standing instructions. The embedded model is spared them.
    pub standing: &'a str,
    /// The task's own words: its title and body.
    pub task: &'a str,
    /// All that a capable model is told about the task, the last failure included.
    pub prompt: &'a str,
    /// The output of the check that refused the last attempt.
    pub failure: Option<&'a str>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// The model's last reply.
    pub words: String,
    /// Why its edits could not be applied.
    pub problem: Option<String>,
    pub tokens: Tokens,
    pub cost: Option<f64>,
}

pub fn run(
    project: &Project,
    model: &Model,
    work: &Assignment<'_>,
    meter: &Meter,
    cancel: &Cancel,
) -> Result<Outcome> {
    let files = Files::rank(work, &project.settings.copy);
    let (mut room, mut asked_for, mut later_turns) = (prompt::ROOM, Vec::new(), Vec::new());
    let mut outcome = Outcome::default();
    for round in 0..ROUNDS {
        let (request, shown) = if model.is_embedded() {
            prompt::small(work, &files, round > 0)
        } else {
            prompt::full(work, &files, &asked_for, room, &later_turns)
        };
        let reply = match model.ask(&request, meter, cancel) {
            Err(error) if is_overflow(&error) => {
                (room, outcome.problem) = (room / 4, Some(error.to_string()));
                continue;
            }
            other => other?,
        };
        outcome.tokens += reply.tokens;
        outcome.cost = reply.cost.map(|cost| cost + outcome.cost.unwrap_or_default());
        outcome.words = text::clip(&reply.text, LONGEST_WORDS).into();
        let wanted: Vec<PathBuf> =
            reply.text.lines().filter_map(|line| Some(line.strip_prefix("READ:")?.trim().into())).collect();
        let problem = match edit::parse(&reply.text) {
            _ if reply.cut_short => "the reply was too long and was cut off; make smaller edits".to_owned(),
            Err(_) if !wanted.is_empty() => {
                asked_for.splice(..0, wanted);
                "the files that can be read are now shown above; the edits are still to come".to_owned()
            }
            // Words alone are a question, or say that nothing needs to change. The gate judges which.
            Err(_) if !prompt::tries_to_edit(&reply.text) => return Ok(Outcome { problem: None, ..outcome }),
            parsed => match parsed.and_then(|proposal| edit::apply(work.folder, &proposal, &shown)) {
                Ok(changed) if changed.is_empty() && model.is_embedded() => {
                    "the model changed nothing".to_owned()
                }
                Ok(_) => return Ok(Outcome { problem: None, ..outcome }),
                Err(error) if *error.kind() == ErrorKind::Invalid => error.to_string(),
                Err(error) => return Err(error),
            },
        };
        later_turns = vec![
            Turn::assistant(&outcome.words),
            Turn::user(format!("No file was changed: {problem}. Give all of the edits.")),
        ];
        outcome.problem = Some(problem);
    }
    Ok(outcome)
}
