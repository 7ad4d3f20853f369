//! A backlog file as text: decoded for reading, and encoded again exactly as it was.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};

use super::sheet::{Sheet, fault, span};
use super::{Mark, Task, json, markdown};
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

    fn read_editable(&self) -> Result<Sheet> {
        match Format::of(self.path) {
            Format::Beads => {
                Err(Error::invalid(format!("{} is written only through `bd`", self.path.display())))
            }
            _ => self.read(),
        }
    }

    fn with_marks(
        &self,
        sheet: &Sheet,
        tasks: impl IntoIterator<Item = usize>,
        done: bool,
        former: &mut Vec<FormerMark>,
    ) -> Vec<u8> {
        let mut changed = with_parents(sheet, tasks, done);
        changed.sort_by_key(|&task| sheet.spots[task].mark.start);
        let (mut text, mut copied, mut replaced) = (String::with_capacity(self.text.len()), 0, Vec::new());
        for task in changed {
            let (mark, fingerprint) = (span(&sheet.spots[task].mark), sheet.tasks[task].fingerprint());
            let remembered = former.extract_if(.., |old| old.fingerprint == fingerprint).last();
            if done && self.text[mark.clone()] != *sheet.unticked {
                replaced.push(FormerMark { fingerprint, text: self.text[mark.clone()].to_owned() });
            }
            let unticked = remembered.as_ref().map_or(sheet.unticked, |old| &old.text);
            text.extend([&self.text[copied..mark.start], if done { sheet.ticked } else { unticked }]);
            copied = mark.end;
        }
        former.append(&mut replaced);
        self.encode(&(text + &self.text[copied..]))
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
/// Every other byte stays. `path` is that of the task's [`Place`](super::Place); a task that is gone is `NotFound`.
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
    let sheet = document.read_editable()?;
    let task = sheet.position(id.as_str()).ok_or_else(|| {
        Error::not_found(format!("task {id} is no longer in {}", path.display()))
            .with_hint("give a task an `id:` to keep its identity when its title changes")
    })?;
    if (sheet.tasks[task].mark == Mark::Done) == done {
        return Ok(bytes.to_vec());
    }
    Ok(document.with_marks(&sheet, [task], done, former))
}

/// Ticks every open task that is `wanted`, in one reading of the file.
pub fn tick_all(path: &Path, bytes: &[u8], wanted: impl Fn(&Task) -> bool) -> Result<Vec<u8>> {
    let document = Document::decode(path, bytes)?;
    let sheet = document.read_editable()?;
    let is_wanted = |(_, task): &(usize, &Task)| task.mark.is_open() && !task.is_parent && wanted(task);
    let tasks = sheet.tasks.iter().enumerate().filter(is_wanted).map(|(at, _)| at);
    Ok(document.with_marks(&sheet, tasks, true, &mut Vec::new()))
}

/// The tasks, with the parents that ticking them finishes or unticking them reopens.
fn with_parents(sheet: &Sheet, tasks: impl IntoIterator<Item = usize>, done: bool) -> Vec<usize> {
    let mut open_children = vec![0u32; sheet.tasks.len()];
    let open = sheet.tasks.iter().filter(|task| task.is_required() && task.mark != Mark::Done);
    open.filter_map(|task| task.parent).for_each(|parent| open_children[parent as usize] += 1);
    let mut changed = Vec::new();
    for mut child in tasks {
        changed.push(child);
        for parent in sheet.ancestors(child) {
            if !sheet.tasks[child].is_required() {
                break;
            }
            open_children[parent] -= u32::from(done);
            let Task { mark, is_parent, .. } = sheet.tasks[parent];
            let follows = is_parent && if done { mark.is_open() } else { mark == Mark::Done };
            if !follows || open_children[parent] > 0 {
                break;
            }
            changed.push(parent);
            child = parent;
        }
    }
    changed
}
