//! Eval suites: the cases to run, and how each answer is judged.

mod assertion;
mod builtin;
mod compiler;
mod files;
mod prompt;
mod promptfoo;
mod promptfoo_sheet;
mod sheet;
mod table;
mod template;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use assertion::{Assertion, Check, TextCheck, json_objects};
use files::Format;
use serde_json::Value;

use crate::memory::Key;
use crate::model::Turn;
use crate::{Context, Error, Project, Result, text};

pub const BUILT_IN: &str = "built-in";
const MOST_CASES: usize = 100_000;
/// A smaller suite has no cases to spare, and a handful held out would measure nothing.
const HOLD_OUT_FROM: usize = 40;
/// A shorter instruction, such as "Answer:", does not tell one task from another.
const TELLING_WORDS: usize = 4;
const DEFAULT_AREA: &str = "general";

#[derive(Debug, Clone)]
pub struct Suite {
    /// Its path from the project's root, or [`BUILT_IN`].
    pub name: String,
    /// Where the files that it names are.
    pub folder: PathBuf,
    /// What its cases' prompts have in common.
    pub instruction: Option<Key>,
    pub cases: Vec<Case>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Case {
    /// Stays the same from run to run, for a built-in case's variants too.
    pub id: String,
    pub name: String,
    pub area: String,
    pub weight: f64,
    /// Scored, but never learned from, and no evidence for any choice.
    pub held_out: bool,
    /// What sets it apart from the suite's other cases: its input without the template around it.
    pub topic: String,
    pub system: String,
    /// Turns that the suite puts before the input.
    pub history: Vec<Turn>,
    pub input: String,
    pub assertions: Vec<Assertion>,
    /// The score that passes. When absent, every assertion must hold.
    pub threshold: Option<f64>,
    /// A right answer, where the suite gives one.
    pub solution: Option<String>,
}

impl Case {
    fn new(topic: String, input: String, assertions: Vec<Assertion>) -> Self {
        Self {
            id: String::new(),
            name: text::one_line(&crate::redact::redact(&topic), 80),
            area: DEFAULT_AREA.to_owned(),
            weight: 1.0,
            held_out: false,
            topic,
            system: String::new(),
            history: Vec::new(),
            input,
            solution: assertions.iter().find_map(Assertion::solution),
            assertions,
            threshold: None,
        }
    }

    /// Under this it counts as evidence, once, and is kept from its own lessons.
    pub fn key(&self) -> Key {
        Key::of_case(&self.topic)
    }

    /// The text that the answer must be, where nothing else is asked of it.
    pub fn exact_answer(&self) -> Option<&str> {
        match &self.assertions[..] {
            [Assertion { check: Check::Text(TextCheck::Equals(_) | TextCheck::EqualsTrimmed(_)), .. }] => {
                self.solution.as_deref()
            }
            _ => None,
        }
    }

    /// Changes when anything changes that could alter its outcome.
    pub fn fingerprint(&self) -> Key {
        let history = self.history.iter().map(|turn| &turn.text);
        let demands = self.assertions.iter().map(|assertion| &assertion.demand);
        let key = Key::of([&self.system, &self.input].into_iter().chain(history).chain(demands))
            .and(self.threshold.unwrap_or(-1.0).to_le_bytes());
        let weighted = self.assertions.iter().enumerate().filter(|(_, assertion)| assertion.weight != 1.0);
        weighted.fold(key, |key, (place, assertion)| key.and(format!("{place} {}", assertion.weight)))
    }
}

/// What a reader makes of a file.
#[derive(Default)]
struct Parsed {
    cases: Vec<Case>,
    /// The prompts without their variables.
    common_text: String,
    warnings: Vec<String>,
}

impl Parsed {
    fn push(&mut self, case: Case) -> Result<()> {
        if self.cases.len() == MOST_CASES {
            return Err(too_many_cases());
        }
        self.cases.push(case);
        Ok(())
    }
}

fn too_many_cases() -> Error {
    Error::invalid(format!("it is over the limit of {MOST_CASES} cases"))
        .with_hint("split it into smaller suites")
}

impl Suite {
    /// The suite that the settings name, or fresh variants of the built-in one. `draw` tells seeded runs apart.
    pub fn load(project: &Project, draw: u64) -> Result<Self> {
        let settings = &project.settings.learn;
        let Some(path) = &settings.suite else {
            let seed = settings.seed.map_or_else(|| fastrand::u64(..), |seed| seed ^ draw.rotate_left(32));
            return Ok(Self::built_in(&project.root, seed));
        };
        let path = project.root.join(path);
        let mut suite = Self::read(&path, settings.system.as_deref().unwrap_or_default())?;
        let path = path.canonicalize().unwrap_or(path);
        suite.name = path.strip_prefix(&project.root).unwrap_or(&path).display().to_string();
        suite.hold_out(settings.held_out_percent);
        Ok(suite)
    }

    fn built_in(folder: &Path, seed: u64) -> Self {
        Self {
            name: BUILT_IN.to_owned(),
            folder: folder.to_owned(),
            instruction: Some(Key::of([BUILT_IN])),
            cases: builtin::cases(seed),
            warnings: Vec::new(),
        }
    }

    fn read(path: &Path, system: &str) -> Result<Self> {
        let folder = path.parent().unwrap_or(path).to_owned();
        let format = Format::of(path).ok_or_else(|| {
            Error::invalid(format!("cannot tell the format of {} from its name", path.display()))
                .with_hint("a suite's name ends in .yaml, .json, .jsonl, .csv or .tsv")
        })?;
        let Parsed { mut cases, common_text, warnings } = parse(&files::read_file(path)?, format, &folder)
            .context(|| format!("cannot use the suite {}", path.display()))?;
        let mut ids = HashSet::new();
        for (index, case) in cases.iter_mut().enumerate() {
            if case.system.is_empty() {
                system.clone_into(&mut case.system);
            }
            if case.id.is_empty() {
                case.id = (index + 1).to_string();
            }
            if !ids.insert(case.id.clone()) {
                case.id = format!("{}#{}", case.id, index + 1);
            }
        }
        let instruction = format!("{system} {common_text}");
        let telling = instruction.split_whitespace().count() >= TELLING_WORDS;
        let name = path.display().to_string();
        Ok(Self { name, folder, instruction: telling.then(|| Key::of_case(&instruction)), cases, warnings })
    }

    /// By the case's key, so that a case stays on its side as the suite grows, and its copies go with it.
    fn hold_out(&mut self, percent: u8) {
        let marked: HashSet<_> = self.cases.iter().filter(|case| case.held_out).map(Case::key).collect();
        let by_lot = marked.is_empty() && self.cases.len() >= HOLD_OUT_FROM;
        for case in &mut self.cases {
            let key = case.key();
            case.held_out = marked.contains(&key) || (by_lot && key.0 % 100 < percent.into());
        }
    }

    /// Whether every load gives new cases.
    pub fn is_generated(&self) -> bool {
        self.name == BUILT_IN
    }

    /// Changes when the suite is edited.
    pub fn fingerprint(&self) -> Key {
        let written = self.cases.iter().filter(|_| !self.is_generated());
        let labelled = |case: &Case| {
            case.fingerprint().and(&case.area).and(case.weight.to_le_bytes()).and([case.held_out.into()])
        };
        Key::of(written.map(|case| labelled(case).bytes())).and(&self.name)
    }
}

fn parse(text: &str, format: Format, folder: &Path) -> Result<Parsed> {
    let parsed = match format {
        _ if text.trim().is_empty() => Parsed::default(),
        Format::Csv => table::from_csv(text)?,
        Format::JsonLines => table::from_objects("line", files::json_lines(text))?,
        Format::Json | Format::Yaml => {
            match if format == Format::Json { files::json(text)? } else { files::yaml(text)? } {
                Value::Array(mut rows) => {
                    if format == Format::Yaml {
                        files::respell(&mut rows, text)?;
                    }
                    table::from_objects("row", (1..).zip(rows).map(Ok))?
                }
                config => promptfoo::read(&config, folder)?,
            }
        }
    };
    match parsed.cases.iter().map(|case| case.weight).reduce(f64::max) {
        None => Err(Error::invalid("it has no cases")),
        Some(0.0) => Err(Error::invalid("every case has the weight 0")),
        Some(_) => Ok(parsed),
    }
}

/// A value as it appears in a prompt or an answer.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// Reads a weight, a threshold or the like.
fn amount(name: &str, written: &str) -> Result<f64> {
    written.trim().parse().ok().filter(|number| (0.0..=1e12).contains(number)).ok_or_else(|| {
        Error::invalid(format!(
            "the {name} `{}` is not a number such as 2 or 0.5",
            text::one_line(written, 40)
        ))
    })
}
