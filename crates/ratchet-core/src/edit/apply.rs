//! Works out what a proposal does to files, without writing any.

use std::path::{Path, PathBuf};

use super::definitions::Outline;
use super::files::inside;
use super::layout::with_endings_of;
use super::replace::{Mismatch, replace_once};
use super::splice::Block;
use super::{Change, Language, Proposal};
use crate::redact::MARK;
use crate::{Context, Error, Result};

/// Phrases by which a model leaves out part of a file that it was to write whole.
const ELISIONS: [&str; 4] = ["rest of the", "existing code", "remains the same", "unchanged"];

const NEITHER: &str = "the code is neither the whole file nor whole functions; use FIND and REPLACE";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    /// Relative, with no `..` and no `.git` in it.
    pub path: PathBuf,
    /// None for a new file.
    pub before: Option<String>,
    /// None for a deleted file.
    pub after: Option<String>,
}

/// The files that `proposal` changes; none if its edits change nothing. One bad edit fails them all.
///
/// `shown` are the files that the model saw, the likeliest target first. `read` gives a file's text, or
/// None if there is no such file.
pub fn changes(
    proposal: &Proposal,
    shown: &[PathBuf],
    read: impl FnMut(&Path) -> Result<Option<String>>,
) -> Result<Vec<FileChange>> {
    let mut draft = Draft { files: Vec::new(), read };
    let mut used = false;
    for edit in &proposal.edits {
        let path = match &edit.file {
            // A model copies absolute paths from stack traces.
            Some(path) => {
                shown.iter().find(|known| path.is_absolute() && path.ends_with(known)).unwrap_or(path)
            }
            None => match draft.target(&edit.change, shown, used)? {
                Some(path) => path,
                None => continue,
            },
        };
        let file = draft.open(path)?;
        let changed = change(&file.path, file.after.as_deref(), &edit.change, edit.file.is_some());
        file.after = changed.context(|| file.path.display().to_string())?;
        used = true;
    }
    if !used {
        return Err(Error::invalid("the code names no file and defines no function"));
    }
    draft.files.retain(|file| file.before != file.after);
    Ok(draft.files)
}

struct Draft<R> {
    files: Vec<FileChange>,
    read: R,
}

impl<R: FnMut(&Path) -> Result<Option<String>>> Draft<R> {
    fn open(&mut self, path: &Path) -> Result<&mut FileChange> {
        let path = inside(path)?;
        let at = self.files.iter().position(|file| file.path == path).unwrap_or(self.files.len());
        if at == self.files.len() {
            let before = (self.read)(&path)?;
            self.files.push(FileChange { path, after: before.clone(), before });
        }
        Ok(&mut self.files[at])
    }

    /// The file that an edit without a name is meant for. A code block that is meant for none is talk,
    /// and so is one that only adds something after the answer was `given`.
    fn target<'a>(
        &mut self,
        change: &Change,
        shown: &'a [PathBuf],
        given: bool,
    ) -> Result<Option<&'a PathBuf>> {
        let (mut fitting, mut could_add) = (Vec::new(), None);
        for path in shown {
            let file = self.open(path)?.after.as_deref().unwrap_or_default();
            let fits = match (change, Language::of_path(path)) {
                (Change::Replace { find, replace }, _) => {
                    !matches!(replace_once(file, find, replace), Err(Mismatch::Nowhere))
                }
                (Change::Code { text, language }, Some(own)) if language.is_none_or(|said| said == own) => {
                    let block = Block::new(own, text)?;
                    could_add = could_add.or((!block.outline.definitions.is_empty()).then_some(path));
                    block.redefines(&Outline::of(own, file))
                }
                _ => false,
            };
            fitting.extend(fits.then_some(path));
        }
        match (&fitting[..], change) {
            ([only], _) => Ok(Some(only)),
            ([], Change::Code { .. }) => Ok(could_add.filter(|_| !given)),
            ([], Change::Replace { .. }) => Err(Error::invalid("the FIND text is in none of the files")),
            _ => Err(Error::invalid("say which file is meant, with a line `FILE: path` before the edit")),
        }
    }
}

fn change(path: &Path, old: Option<&str>, change: &Change, named: bool) -> Result<Option<String>> {
    let file = old.unwrap_or_default().trim_start_matches('\u{feff}');
    let byte_order_mark = old.and_then(|old| old.strip_suffix(file)).unwrap_or_default();
    let new = match change {
        Change::Replace { find, replace } if find.trim().is_empty() && file.trim().is_empty() => {
            whole(file, replace)?
        }
        Change::Replace { find, .. } if find.trim().is_empty() => {
            return Err(Error::invalid("FIND is empty, and the file is not"));
        }
        Change::Replace { .. } | Change::Delete if old.is_none() => {
            return Err(Error::invalid("there is no such file"));
        }
        Change::Delete => return Ok(None),
        Change::Replace { find, replace } => replace_once(file, find, replace).map_err(|mismatch| {
            Error::invalid(match mismatch {
                Mismatch::Nowhere => "the FIND text is not in the file; copy it exactly",
                Mismatch::Several => {
                    "the FIND text is in more than one place; add lines that tell them apart"
                }
            })
        })?,
        Change::Whole(text) => whole(file, text)?,
        Change::Code { text, .. } => match Language::of_path(path) {
            Some(language) if !(named && file.trim().is_empty()) => code(language, file, text, named)?,
            _ => whole_unless_excerpt(file, text)?,
        },
    };
    if new.matches(MARK).count() > file.matches(MARK).count() {
        return Err(Error::invalid(format!("{MARK} hides a secret; edit around it with FIND and REPLACE")));
    }
    Ok(Some(format!("{byte_order_mark}{new}")))
}

fn code(language: Language, file: &str, text: &str, named: bool) -> Result<String> {
    let block = Block::new(language, text)?;
    // Around a function that names no file, statements are examples of its use.
    let is_more_than_functions = named && block.outline.has_statements;
    if !block.outline.definitions.is_empty() && !is_more_than_functions {
        block.splice_into(file)
    } else if block.covers(&Outline::of(language, file)) {
        whole_unless_excerpt(file, text)
    } else {
        Err(Error::invalid(NEITHER))
    }
}

/// A code block under a file's name is as often a few lines to put into it.
fn whole_unless_excerpt(file: &str, text: &str) -> Result<String> {
    let lines = |text: &str| text.lines().filter(|line| !line.trim().is_empty()).count();
    if lines(text) * 2 < lines(file) { Err(Error::invalid(NEITHER)) } else { whole(file, text) }
}

fn whole(file: &str, text: &str) -> Result<String> {
    let elides = |line: &&str| line.contains("...") && ELISIONS.iter().any(|phrase| line.contains(phrase));
    if !file.is_empty() && text.lines().filter(elides).take(100).any(|line| !file.contains(line)) {
        return Err(Error::invalid("part of the file is left out; give all of it, or use FIND and REPLACE"));
    }
    Ok(if text.is_empty() { String::new() } else { with_endings_of(file, &format!("{text}\n")) })
}
