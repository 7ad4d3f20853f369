//! A backlog file as text: decoded for reading, and encoded again exactly as it was.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};

use super::sheet::{Sheet, fault, span};
use super::{Mark, Place, Task, json, markdown};
use crate::types::TaskId;
use crate::{Error, Result};

/// The largest backlog file, in bytes.
pub const LARGEST_FILE: u64 = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Markdown,
    Json,
    Beads,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default() {
            extension if extension.eq_ignore_ascii_case("json") => Self::Json,
            extension if extension.eq_ignore_ascii_case("jsonl") => Self::Beads,
            _ => Self::Markdown,
        }
    }
}

pub(super) struct Document<'a> {
    path: &'a Path,
    bom: &'a [u8],
    encoding: &'static Encoding,
    pub text: Cow<'a, str>,
}

impl<'a> Document<'a> {
    pub fn decode(path: &'a Path, bytes: &'a [u8]) -> Result<Self> {
        let (encoding, bom_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (bom, content) = bytes.split_at(bom_length);
        let (text, damaged) = encoding.decode_without_bom_handling(content);
        let bad = if damaged { text.find('\u{fffd}') } else { memchr::memchr(0, text.as_bytes()) };
        match bad {
            None => Ok(Self { path, bom, encoding, text }),
            Some(at) => Err(fault(&path.display(), line_at(&text, at), "this is not UTF-8 text")
                .with_hint("save the file as UTF-8, or restore it if a crash damaged it")),
        }
    }

    pub fn encode(&self, text: &str) -> Vec<u8> {
        let mut bytes = self.bom.to_vec();
        match self.encoding {
            encoding if encoding == UTF_16LE => bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            encoding if encoding == UTF_16BE => bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
            _ => bytes.extend(text.as_bytes()),
        }
        bytes
    }

    pub fn read(&self) -> Result<Sheet> {
        read_text(self.path, &self.text)
    }
}

pub(super) fn read_text(path: &Path, text: &str) -> Result<Sheet> {
    match Format::of(path) {
        Format::Markdown => markdown::read(path, text),
        Format::Json => json::read(path, text),
        Format::Beads => json::beads::read(path, text),
    }
}

pub(super) fn line_at(text: &str, offset: usize) -> u32 {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() as u32 + 1
}

/// Ticks or unticks one task in a file's content, with the parents that this finishes or reopens.
/// Every other byte stays. `path` is that of the task's [`Place`]; a task that is gone is `NotFound`.
pub fn set_mark(path: &Path, bytes: &[u8], id: &TaskId, done: bool) -> Result<Vec<u8>> {
    change_mark(path, bytes, id, done, &mut Vec::new())
}

/// A mark such as "in progress" that a tick replaced, and that unticking is to bring back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FormerMark {
    fingerprint: u64,
    text: String,
}

pub(super) fn change_mark(
    path: &Path,
    bytes: &[u8],
    id: &TaskId,
    done: bool,
    former: &mut Vec<FormerMark>,
) -> Result<Vec<u8>> {
    let document = Document::decode(path, bytes)?;
    let sheet = document.read()?;
    if matches!(*sheet.place, Place::Beads(_)) {
        return Err(Error::invalid(format!("{} is written only through `bd`", path.display())));
    }
    let task = sheet.position(id.as_str()).ok_or_else(|| {
        Error::not_found(format!("task {id} is no longer in {}", path.display()))
            .with_hint("give a task an `id:` to keep its identity when its title changes")
    })?;
    if (sheet.tasks[task].mark == Mark::Done) == done {
        return Ok(bytes.to_vec());
    }
    let mut changed = vec![task];
    for parent in sheet.ancestors(task) {
        let child = changed[changed.len() - 1];
        let holds_parent_open = |(index, other): (usize, &Task)| {
            index != child
                && other.parent == Some(parent as u32)
                && other.is_required()
                && other.mark != Mark::Done
        };
        let mark = sheet.tasks[parent].mark;
        let follows = sheet.tasks[parent].is_parent && if done { mark.is_open() } else { mark == Mark::Done };
        if !follows
            || !sheet.tasks[child].is_required()
            || sheet.tasks.iter().enumerate().any(holds_parent_open)
        {
            break;
        }
        changed.push(parent);
    }
    changed.sort_by_key(|&task| std::cmp::Reverse(sheet.spots[task].mark.start));
    let mut text = document.text.to_string();
    for task in changed {
        let (mark, fingerprint) = (span(&sheet.spots[task].mark), sheet.tasks[task].fingerprint());
        let remembered = former.extract_if(.., |old| old.fingerprint == fingerprint).last();
        if done && text[mark.clone()] != *sheet.unticked {
            former.push(FormerMark { fingerprint, text: text[mark.clone()].to_owned() });
        }
        let unticked = remembered.as_ref().map_or(sheet.unticked, |old| &old.text);
        text.replace_range(mark, if done { sheet.ticked } else { unticked });
    }
    Ok(document.encode(&text))
}
