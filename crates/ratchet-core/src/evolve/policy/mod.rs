//! What a fix may change. These rules are code, so no prompt and no log can talk its way past them.

mod danger;
mod language;
mod paths;
mod protected;
mod silence;
mod skipping;
mod source;
#[cfg(test)]
mod tests;

use std::fmt;

pub use language::language_of;
pub use paths::{Paths, glob_set};
use similar::{DiffOp, TextDiff};
use source::Source;
use xxhash_rust::xxh3::Xxh3;

use crate::edit::Language;
use crate::word_enum;

pub const MOST_LINES: usize = 3;
/// So that a program cannot be packed into three long lines.
const MOST_ADDED_BYTES: usize = 480;
/// Unchanged tokens on either side that tell one place in a file from another.
const KEY_CONTEXT: usize = 4;

word_enum! {
    pub enum Rule {
        Path = "path",
        Language = "language",
        Size = "size",
        Characters = "characters",
        NoChange = "no_change",
        Import = "import",
        Handler = "handler",
        Signature = "signature",
        Test = "test",
        Process = "process",
        Network = "network",
        Eval = "eval",
        Delete = "delete",
        Tls = "tls",
        Silence = "silence",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub rule: Rule,
    pub why: String,
}

impl Refusal {
    fn new(rule: Rule, why: impl Into<String>) -> Self {
        Self { rule, why: why.into() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

/// One file before and after a fix. The path is relative to the project's root.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Patch {
    pub path: String,
    pub before: String,
    pub after: String,
}

/// The lines in which the two sides of a patch differ.
#[derive(Debug, Default)]
pub struct Lines<'a> {
    pub removed: Vec<&'a str>,
    /// With their numbers in the new file.
    pub added: Vec<(u32, &'a str)>,
    /// A replaced line counts once.
    pub changed: usize,
}

impl Patch {
    pub fn lines(&self) -> Lines<'_> {
        let [old, new] = [&self.before, &self.after].map(|text| text.lines().collect::<Vec<_>>());
        let mut lines = Lines::default();
        for op in
            TextDiff::from_slices(&old, &new).ops().iter().filter(|op| !matches!(op, DiffOp::Equal { .. }))
        {
            lines.changed += op.old_range().len().max(op.new_range().len());
            lines.removed.extend(&old[op.old_range()]);
            lines.added.extend(op.new_range().map(|index| (index as u32 + 1, new[index])));
        }
        lines
    }

    pub fn diff(&self) -> String {
        let (old, new) = (format!("a/{}", self.path), format!("b/{}", self.path));
        TextDiff::from_lines(&self.before, &self.after).unified_diff().header(&old, &new).to_string()
    }

    /// The same for the same change to the same place, however it is spaced, commented or quoted.
    pub fn key(&self) -> String {
        let language = language_of(&self.path).ok();
        let [old, new] = [&self.before, &self.after].map(|text| match language {
            Some(language) => Source::parse(language, text).words(),
            None => text.split_whitespace().collect(),
        });
        let same_start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let ends = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
        let same_end = ends.take_while(|(a, b)| a == b).count();
        let mut hash = Xxh3::new();
        hash.update(self.path.as_bytes());
        for words in [&old, &new] {
            let end = words.len() - same_end.saturating_sub(KEY_CONTEXT);
            for word in &words[same_start.saturating_sub(KEY_CONTEXT)..end] {
                hash.update(word.replace('\'', "\"").as_bytes());
                hash.update(&[0]);
            }
            hash.update(&[1]);
        }
        format!("{:032x}", hash.digest128())
    }

    /// Applies every rule. `crashed` says that the failure is an exception, which may have been raised
    /// by a logging call itself.
    pub fn check(&self, paths: &Paths, crashed: bool) -> Result<(), Refusal> {
        let language = paths.check(&self.path)?;
        self.check_size()?;
        let (before, after) = (Source::parse(language, &self.before), Source::parse(language, &self.after));
        if before.words() == after.words() {
            return Err(Refusal::new(Rule::NoChange, "it changes nothing but spacing or comments"));
        }
        protected::check(&before, &after)?;
        Self::check_reach(&before, &after)?;
        danger::check(&before, &after)?;
        silence::check(&before, &after, crashed)?;
        skipping::check(&before, &after)
    }

    /// A fix may not write its own marks, except to mend the very line that crashes.
    pub fn check_scoring(&self, score_field: &str, crashing_line: Option<u32>) -> Result<(), Refusal> {
        let scores = |line: &&str| {
            line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == score_field)
        };
        let crashing =
            crashing_line.and_then(|number| self.before.lines().nth((number as usize).checked_sub(1)?));
        let lines = self.lines();
        let removed: Vec<_> = lines.removed.into_iter().filter(scores).collect();
        let added = lines.added.iter().map(|(_, line)| *line).filter(scores).count();
        if added > removed.len() || removed.iter().any(|line| Some(*line) != crashing) {
            return Err(Refusal::new(
                Rule::Test,
                format!("it changes `{score_field}`, by which it would be judged"),
            ));
        }
        Ok(())
    }

    /// Two lines that open and close a comment or a string change every line between them.
    fn check_reach(before: &Source<'_>, after: &Source<'_>) -> Result<(), Refusal> {
        let reach = before.lines_of_code().abs_diff(after.lines_of_code());
        if reach > MOST_LINES && before.is_valid() && after.is_valid() {
            return Err(Refusal::new(
                Rule::Size,
                format!("it turns {reach} lines into or out of a comment or a string"),
            ));
        }
        Ok(())
    }

    fn check_size(&self) -> Result<(), Refusal> {
        let lines = self.lines();
        if lines.changed > MOST_LINES {
            let why = format!("it changes {} lines, and at most {MOST_LINES} may change", lines.changed);
            return Err(Refusal::new(Rule::Size, why));
        }
        let added: String = lines.added.iter().map(|(_, line)| line.trim_matches([' ', '\t'])).collect();
        let removed = lines.removed.concat();
        if added.len() > removed.len() + MOST_ADDED_BYTES {
            let why = format!("it packs over {MOST_ADDED_BYTES} new bytes into its lines");
            return Err(Refusal::new(Rule::Size, why));
        }
        // These end a line for a parser, or reorder it for a reader, without showing in a diff.
        let hides = |c: char| {
            c.is_control() && c != '\t'
                || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        match added.chars().find(|c| hides(*c) && !removed.contains(*c)) {
            Some(c) => Err(Refusal::new(
                Rule::Characters,
                format!("it adds the invisible character U+{:04X}", c as u32),
            )),
            None => Ok(()),
        }
    }
}
