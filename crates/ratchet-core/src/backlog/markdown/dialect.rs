//! What the marks, labels and headings of each Markdown dialect mean.

use std::path::Path;

use super::obsidian;
use super::scan::{Heading, Item, Outline};
use crate::backlog::wording::says_fail_first;
use crate::backlog::{Mark, Priority};
use crate::text::words;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Plain,
    SpecKit,
    Kiro,
    OpenSpec,
    Ralph,
    Obsidian,
}

/// What the headings above a task say of it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Section {
    pub priority: Option<Priority>,
    pub optional: bool,
    pub test_first: bool,
    /// Differs between one `## Phase` and the next.
    pub phase: u32,
}

/// A task's line, taken apart.
#[derive(Default)]
pub(super) struct Label<'a> {
    pub id: Option<&'a str>,
    pub title: &'a str,
    pub parallel: bool,
    pub priority: Option<Priority>,
    pub after: Vec<&'a str>,
}

impl Dialect {
    /// Goes by the usual path, and else by the content, so that a copied or renamed file reads the same.
    pub fn of(path: &Path, outline: &Outline<'_>) -> Self {
        let under = |folder: &str| path.iter().any(|part| part == folder);
        let first = outline.items.iter().find(|item| matches!(item.mark, ' ' | 'x' | 'X' | '-' | '~'));
        let first_word = first.and_then(|item| first_word(item.text)).map(|(word, _)| word);
        let titled = |words| outline.headings.first().is_some_and(|heading| heading.text.contains(words));
        let numbered = first_word.is_some_and(is_outline_number);
        let cites_requirements = || outline.body.iter().any(|line| line.text.contains("_Requirements:"));
        let under_number = first
            .and_then(|item| outline.headings[..item.headings as usize].last())
            .is_some_and(|heading| heading.text.starts_with("1. "));
        if under(".kiro") {
            Self::Kiro
        } else if under("openspec") {
            Self::OpenSpec
        } else if first_word.is_some_and(is_spec_kit_id) && (under("specs") || titled("Tasks")) {
            Self::SpecKit
        } else if numbered && (titled("Implementation Plan") || cites_requirements()) {
            Self::Kiro
        } else if numbered && under_number {
            Self::OpenSpec
        } else if path.to_string_lossy().to_lowercase().ends_with("fix_plan.md") || titled("Fix Plan") {
            Self::Ralph
        } else if outline.blocks.iter().any(|(_, info, _)| *info == "tasks")
            || outline.items.iter().any(|item| obsidian::has_fields(item.text))
        {
            Self::Obsidian
        } else {
            Self::Plain
        }
    }

    /// The item's mark, or none if it is a note that looks like a box.
    pub fn mark(self, item: &Item<'_>) -> Option<Mark> {
        Some(match (item.mark, self) {
            (' ' | '\u{a0}' | '\t', _) | ('~', Self::OpenSpec) => Mark::Open,
            ('x' | 'X', _) => Mark::Done,
            ('-', Self::Kiro) | ('/', Self::Obsidian) => Mark::InProgress,
            ('-', Self::Obsidian) => Mark::Cancelled,
            (letter, Self::SpecKit) if letter.is_alphabetic() && self.label(item.text).id.is_none() => {
                return None;
            }
            _ => Mark::Unknown,
        })
    }

    pub fn label(self, text: &str) -> Label<'_> {
        let with_id = |is_id: fn(&str) -> bool| match first_word(text) {
            Some((word, title)) if is_id(word) => {
                Label { id: Some(word.trim_end_matches('.')), title, ..Label::default() }
            }
            _ => Label { title: text, ..Label::default() },
        };
        match self {
            Self::Plain | Self::Ralph => Label { title: text, ..Label::default() },
            Self::Kiro | Self::OpenSpec => with_id(is_outline_number),
            Self::SpecKit => with_spec_kit_tags(with_id(is_spec_kit_id)),
            Self::Obsidian => obsidian::label(text),
        }
    }

    /// The section before any heading, and then the one that each heading starts.
    pub fn sections(self, headings: &[Heading<'_>]) -> Vec<Section> {
        let mut sections = vec![Section::default()];
        let mut above: Vec<(usize, Section)> = Vec::new();
        for (number, heading) in (1..).zip(headings) {
            while above.pop_if(|(level, _)| *level >= heading.level).is_some() {}
            let mut section = above.last().map(|&(_, section)| section).unwrap_or_default();
            let words = heading.text.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
            if heading.level <= 2 || words.starts_with("phase") {
                section.phase = number;
            }
            match self {
                Self::SpecKit => {
                    section.optional |= heading.text.contains("OPTIONAL") || words.contains("(optional");
                    // spec-kit's template puts the tests that must fail first under these headings.
                    section.test_first |= words.starts_with("tests for user story")
                        || words.contains("test") && says_fail_first(&words);
                    section.priority = heading_priority(&words).or(section.priority);
                }
                Self::Ralph => {
                    section.optional |= is_wish_list(&words);
                    section.priority = heading_priority(&words).or(section.priority);
                }
                _ => {}
            }
            above.push((heading.level, section));
            sections.push(section);
        }
        sections
    }
}

/// "future", "optional (later)" and "future work", but not "future-proof it" or "optional chaining".
fn is_wish_list(heading: &str) -> bool {
    const KINDS: [&str; 11] = [
        "work",
        "task",
        "item",
        "idea",
        "plan",
        "feature",
        "extra",
        "enhancement",
        "improvement",
        "consideration",
        "polish",
    ];
    let openings = ["optional", "future", "nice to have", "nice-to-have"];
    openings.iter().filter_map(|opening| heading.strip_prefix(opening)).any(|rest| {
        let next = rest.strip_prefix([' ', '-']).unwrap_or(rest);
        let word = next.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        let is_plural = rest == "s" && heading.starts_with("nice");
        word.is_empty() || is_plural || KINDS.contains(&word.trim_end_matches('s'))
    })
}

/// "high priority", "priority 2: authors", "story (priority: p1)".
fn heading_priority(heading: &str) -> Option<Priority> {
    let (before, after) = heading.split_once("priority")?;
    words(before)
        .last()
        .into_iter()
        .filter(|word| word.parse::<u32>().is_err())
        .chain(words(after).next())
        .find_map(Priority::from_word)
}

fn first_word(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = text.split_once([' ', '\t'])?;
    Some((word.trim_matches(['*', ':']), rest.trim_start()))
}

/// `2.` or `2.1`, but not the count in "5 verbs".
fn is_outline_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        && word.contains('.')
        && word
            .trim_end_matches(|c: char| c.is_ascii_lowercase())
            .bytes()
            .all(|b| b.is_ascii_digit() || b == b'.')
}

/// `T012`, or `T012a` for one that was added later.
fn is_spec_kit_id(word: &str) -> bool {
    let number = word.strip_prefix('T').unwrap_or("").trim_end_matches(|c: char| c.is_ascii_lowercase());
    number.len() >= 2 && number.bytes().all(|b| b.is_ascii_digit())
}

fn with_spec_kit_tags(mut label: Label<'_>) -> Label<'_> {
    while let Some((tag, rest)) = first_word(label.title)
        && (tag == "[P]" || tag.starts_with("[US") && tag.ends_with(']'))
    {
        label.parallel |= tag == "[P]";
        label.title = rest;
    }
    let Some((before, rest)) = label.title.split_once("epends on ") else { return label };
    // "T007 depends on T005" is about another task.
    let subject =
        before.trim_end_matches(['d', 'D']).trim_end().rsplit([' ', '(']).next().unwrap_or_default();
    if !is_spec_kit_id(subject) || label.id == Some(subject) {
        let listed = rest.split(')').next().unwrap_or(rest);
        label.after = words(listed).filter(|word| is_spec_kit_id(word) && label.id != Some(*word)).collect();
        // Of a range only the ends are named, so the task takes its turn after all that is above it.
        label.parallel &=
            !["-T", "–T", "..T", " to T", " through T"].iter().any(|range| listed.contains(range));
    }
    label
}
