//! Backlogs in JSON. A tick replaces one value in the text, so all else stays as it was written.

pub(super) mod beads;
mod prd;
mod task_master;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde::de::{self, Deserializer};
use serde_json::value::RawValue;

use super::sheet::{Naming, Sheet, Spot, fault, range_in};
use super::{Place, Priority};
use crate::{Error, Result};

/// An id or a rank, which tools write as a number or as a string.
#[derive(Debug, Clone, Default)]
pub(super) struct Word(pub String);

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(word) if !word.is_empty() => Ok(Self(word)),
            serde_json::Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(de::Error::custom("expected a number or a word")),
        }
    }
}

pub(super) fn priority(word: Option<&Word>) -> Option<Priority> {
    Priority::from_word(&word?.0)
}

/// Joins the parts of a task's body, each under its label.
pub(super) fn body<'a>(parts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let present = parts
        .into_iter()
        .filter_map(|(label, text)| Some((label, text.filter(|text| !text.trim().is_empty())?)));
    present.map(|(label, text)| format!("{label}{}", text.trim())).collect::<Vec<_>>().join("\n\n")
}

/// A JSON text, whose parts know their offsets and lines.
pub(super) struct Source<'a> {
    name: String,
    text: &'a str,
    /// The last offset asked about and its line, so that a walk through the text counts each line once.
    cursor: (usize, u32),
}

impl<'a> Source<'a> {
    pub fn new(name: &impl fmt::Display, text: &'a str) -> Self {
        Self { name: name.to_string(), text, cursor: (0, 1) }
    }

    pub fn span(&self, part: &str) -> Range<u32> {
        range_in(self.text, part)
    }

    fn spot(&self, whole: &RawValue, mark: &RawValue) -> Spot {
        Spot { naming: Naming::Native, mark: self.span(mark.get()), whole: self.span(whole.get()) }
    }

    fn line(&mut self, part: &str) -> u32 {
        let offset = self.span(part).start as usize;
        let (from, line) = if offset < self.cursor.0 { (0, 1) } else { self.cursor };
        self.cursor =
            (offset, line + memchr::memchr_iter(b'\n', &self.text.as_bytes()[from..offset]).count() as u32);
        self.cursor.1
    }

    /// Parses a part of the text; an error has its line in the whole.
    pub fn parse<T: Deserialize<'a>>(&mut self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|cause| {
            let line = self.line(part) + (cause.line() as u32).saturating_sub(1);
            let message = cause.to_string();
            let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
            let hint =
                if cause.is_eof() { "it is half written: finish saving it" } else { "mend the JSON there" };
            fault(&self.name, line, message).with_hint(hint)
        })
    }
}

pub(super) fn read(path: &Path, text: &str) -> Result<Sheet> {
    let mut sheet = Sheet::new(Place::File(path.to_owned()));
    let mut source = Source::new(&path.display(), text);
    let Entries(top) = source.parse(text)?;
    if let Some((_, stories)) = top.iter().find(|(key, _)| key == "userStories") {
        prd::read(&mut sheet, &mut source, stories)?;
    } else if !task_master::read(&mut sheet, &mut source, &top)? {
        return Err(Error::invalid(format!("{}:1: this JSON holds no list of tasks", path.display()))
            .with_hint("ratchet reads Ralph's `userStories` and Task Master's `tasks`"));
    }
    sheet.settle_families()?;
    Ok(sheet)
}

/// An object's members in their order, with the values unread.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let members = std::collections::BTreeMap::<String, &RawValue>::deserialize(deserializer)?;
        let mut entries: Vec<_> = members.into_iter().collect();
        entries.sort_by_key(|(_, value)| value.get().as_ptr());
        Ok(Self(entries))
    }
}
