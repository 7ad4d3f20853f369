//! Finds the edits in a reply, among code fences and talk.

use std::path::PathBuf;

use super::{Change, Edit, Language, Proposal};
use crate::{Error, Result};

const SIZE_LIMIT: usize = 1 << 20;
const MOST_EDITS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Keyword {
    File,
    Description,
    Find,
    Replace,
    Content,
    Delete,
    End,
}

/// Reads FIND/REPLACE and SEARCH/REPLACE blocks, unified diffs, whole files and bare code blocks.
pub fn parse(reply: &str) -> Result<Proposal> {
    if reply.len() > SIZE_LIMIT {
        return Err(Error::invalid("the reply is over the limit of 1 MiB"));
    }
    let lines: Vec<_> = reply.trim_start_matches('\u{feff}').lines().collect();
    let mut parser = Parser { rest: &lines, ..Parser::default() };
    while let Some(line) = parser.next() {
        parser.read(line)?;
        if parser.proposal.edits.len() > MOST_EDITS {
            return Err(Error::invalid(format!("the reply holds more than {MOST_EDITS} edits")));
        }
    }
    let mut proposal = parser.proposal;
    // Beside real edits, a block that names no file is an illustration.
    let is_bare = |edit: &Edit| edit.file.is_none() && matches!(edit.change, Change::Code { .. });
    if !proposal.edits.iter().all(is_bare) {
        proposal.edits.retain(|edit| !is_bare(edit));
    }
    if proposal.edits.is_empty() {
        return Err(Error::invalid("the reply holds no edit and no code block"));
    }
    Ok(proposal)
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a [&'a str],
    proposal: Proposal,
    file: Option<PathBuf>,
    /// No edit has used `file` yet, so a bare code block may.
    file_is_new: bool,
    /// Inside a fence that wraps edits, and is no code block itself.
    wrapped: bool,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().copied()
    }

    fn read(&mut self, line: &'a str) -> Result<()> {
        match keyword(line) {
            Some((Keyword::File, name)) => self.name_file(undecorated(name)),
            Some((Keyword::Description, words)) => {
                let words = if words.is_empty() {
                    self.rest.first().filter(|next| keyword(next).is_none()).unwrap_or(&"")
                } else {
                    words
                };
                self.proposal.description.get_or_insert_with(|| words.trim().to_owned());
            }
            Some((Keyword::Find, first)) => {
                let (find, first) = self
                    .until(|line| keyword(line).filter(|(found, _)| *found == Keyword::Replace), "REPLACE:")
                    .map(|(lines, (_, next))| (body(first, lines), next))?;
                let replace = body(first, self.closing_body(false)?);
                self.push(Change::Replace { find, replace });
            }
            Some((Keyword::Content, first)) => {
                let text = body(first, self.closing_body(true)?);
                self.push(Change::Whole(text));
            }
            Some((Keyword::Delete, name)) => {
                self.name_file(undecorated(name));
                self.push(Change::Delete);
            }
            Some(_) => {}
            None if is_marker(line, '<', "SEARCH") => {
                let (lines, ()) =
                    self.until(|line| is_marker(line, '>', "REPLACE").then_some(()), ">>>>>>> REPLACE")?;
                let parts: Vec<_> = lines.split(|line| is_marker(line, '=', "")).collect();
                let [find, replace] = parts[..] else {
                    return Err(Error::invalid(
                        "a SEARCH block needs just one line `=======`; use FIND and REPLACE",
                    ));
                };
                self.push(Change::Replace { find: find.join("\n"), replace: replace.join("\n") });
            }
            None => match fence(line) {
                Some((_, "")) if self.wrapped => self.wrapped = false,
                Some((width, label)) => self.read_fenced(width, label)?,
                None if self.block_follows() => {
                    path_in(line).into_iter().for_each(|path| self.name_file(path))
                }
                None => {}
            },
        }
        Ok(())
    }

    fn block_follows(&self) -> bool {
        let next = self.rest.iter().take(2).find(|line| !line.trim().is_empty());
        next.is_some_and(|line| fence(line).is_some() || is_marker(line, '<', "SEARCH"))
    }

    fn read_fenced(&mut self, width: usize, label: &str) -> Result<()> {
        label.split([' ', ':', '=']).filter_map(path_in).for_each(|path| self.name_file(path));
        let opens_edit = |line: &&str| keyword(line).is_some() || is_marker(line, '<', "SEARCH");
        if self.rest.iter().take(2).take_while(|line| fence(line).is_none()).any(opens_edit) {
            self.wrapped = true;
            return Ok(());
        }
        // A labelled fence inside opens a block of its own, as in a README.
        let mut depth = 1;
        let closes = |line: &str| {
            match fence(line).filter(|(inner, _)| *inner >= width) {
                Some((_, "")) => depth -= 1,
                Some(_) => depth += 1,
                None => {}
            }
            (depth == 0).then_some(())
        };
        let mut lines = match self.until(closes, "closing code fence") {
            Ok((lines, ())) => lines,
            // Small models run on after their answer until they are stopped.
            Err(_) if !self.proposal.edits.is_empty() && !self.file_is_new => {
                self.rest = &[];
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        if matches!(label, "diff" | "patch") {
            self.read_diff(lines);
            return Ok(());
        }
        let comment = lines.first().and_then(|line| line.strip_prefix("# ").or(line.strip_prefix("// ")));
        if let Some(path) = comment.and_then(path_in).filter(|_| !self.file_is_new) {
            self.name_file(path);
            lines = &lines[1..];
        }
        let language = Language::named(label.split([' ', ':']).next().unwrap_or_default());
        let file = self.file.clone().filter(|_| std::mem::take(&mut self.file_is_new));
        if file.is_some() || language.is_some() || label.is_empty() {
            self.proposal
                .edits
                .push(Edit { file, change: Change::Code { text: lines.join("\n"), language } });
        }
        Ok(())
    }

    /// Each hunk becomes a FIND and REPLACE, since models cannot count lines.
    fn read_diff(&mut self, mut lines: &[&str]) {
        let starts_file = |lines: &[&str]| matches!(lines, [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "));
        let (mut find, mut replace) = (Vec::new(), Vec::new());
        loop {
            let line = lines.first().copied();
            if starts_file(lines) || line.is_none_or(|line| line.starts_with("@@")) {
                if find != replace {
                    self.push(Change::Replace { find: find.join("\n"), replace: replace.join("\n") });
                }
                find.clear();
                replace.clear();
            }
            let Some(line) = line else { return };
            if starts_file(lines) {
                let name = lines[1][4..].split('\t').next().unwrap_or_default();
                self.name_file(name.strip_prefix("b/").unwrap_or(name));
                lines = &lines[1..];
            } else if let Some((sign, text)) =
                line.split_at_checked(1).or(line.is_empty().then_some((" ", "")))
            {
                find.extend(matches!(sign, " " | "-").then_some(text));
                replace.extend(matches!(sign, " " | "+").then_some(text));
            }
            lines = &lines[1..];
        }
    }

    /// Takes the lines up to the one that `ends` accepts, and that one.
    fn until<T>(
        &mut self,
        mut ends: impl FnMut(&'a str) -> Option<T>,
        wanted: &str,
    ) -> Result<(&'a [&'a str], T)> {
        let found = self.rest.iter().enumerate().find_map(|(at, line)| Some((at, ends(line)?)));
        let (at, end) =
            found.ok_or_else(|| Error::invalid(format!("the reply breaks off: it has no {wanted}")))?;
        let lines = &self.rest[..at];
        self.rest = &self.rest[at + 1..];
        Ok((lines, end))
    }

    /// The last part of an edit: up to END or, where that was forgotten, to a fence or the next edit.
    fn closing_body(&mut self, is_whole_file: bool) -> Result<&'a [&'a str]> {
        // Only capitals end a body, since `file: x` may well be code.
        let stop = |line: &str| {
            let in_capitals = || !line.split(':').next().unwrap_or_default().contains(char::is_lowercase);
            keyword(line).filter(|_| in_capitals()).map(|(found, _)| found)
        };
        // SQL and Fortran have lines `END` too, so the edit's is the last before anything else begins.
        let (mut last_end, mut other) = (None, None);
        for (at, line) in self.rest.iter().enumerate() {
            match stop(line) {
                Some(Keyword::End) => last_end = Some(at),
                // A document may have lines such as `DELETE: /users/1`.
                Some(Keyword::File | Keyword::Description | Keyword::Delete)
                    if is_whole_file && last_end.is_none() =>
                {
                    other.get_or_insert(at);
                }
                Some(_) => {
                    other.get_or_insert(at);
                    break;
                }
                None if last_end.is_some() && (keyword(line).is_some() || is_marker(line, '<', "SEARCH")) => {
                    break;
                }
                None => {}
            }
        }
        let end = match last_end {
            Some(end) => end,
            None => {
                let lines = &self.rest[..other.unwrap_or(self.rest.len())];
                let fenced =
                    trim_blank(lines).first().is_some_and(|line| fence(line).is_some()) && !self.wrapped;
                let fences: Vec<_> = (0..lines.len()).filter(|&at| fence(lines[at]).is_some()).collect();
                let closed = if fenced { fences.get(1).map(|at| at + 1) } else { fences.first().copied() };
                // A file that may have been cut off, or that holds fences of its own, must not be cut short.
                let own_fences = usize::from(self.wrapped) + 2 * usize::from(fenced);
                let is_clear = fences.len() <= own_fences + usize::from(other.is_some() && self.wrapped)
                    && closed.or(other).is_some();
                if is_whole_file && !is_clear {
                    return Err(Error::invalid("the reply breaks off: it has no END"));
                }
                closed.unwrap_or(lines.len())
            }
        };
        let (lines, rest) = self.rest.split_at(end);
        self.rest = rest;
        Ok(lines)
    }

    fn name_file(&mut self, name: &str) {
        if !name.is_empty() {
            (self.file, self.file_is_new) = (Some(name.into()), true);
        }
    }

    fn push(&mut self, change: Change) {
        self.file_is_new = false;
        self.proposal.edits.push(Edit { file: self.file.clone(), change });
    }
}

/// A line such as `FIND:` or `**File:** app.py`, and what follows the keyword on it.
fn keyword(line: &str) -> Option<(Keyword, &str)> {
    let bare = line.trim_start_matches("## ").trim_start_matches("### ").trim_start_matches("**");
    if bare.trim_end_matches(['*', ' ', '\t']) == "END" {
        return Some((Keyword::End, ""));
    }
    let (word, rest) = bare.split_once(':')?;
    let keyword = match word.trim_end_matches('*') {
        "FILE" | "File" => Keyword::File,
        "DESCRIPTION" | "Description" => Keyword::Description,
        "FIND" | "Find" | "SEARCH" => Keyword::Find,
        "REPLACE" | "Replace" | "REPLACE WITH" | "Replace with" => Keyword::Replace,
        "CONTENT" => Keyword::Content,
        "DELETE" => Keyword::Delete,
        _ => return None,
    };
    Some((keyword, rest.trim_start_matches("**").trim()))
}

fn is_marker(line: &str, sign: char, word: &str) -> bool {
    let rest = line.trim_start_matches(sign);
    (5..=9).contains(&(line.len() - rest.len())) && rest.trim() == word
}

/// A code fence's width and label.
fn fence(line: &str) -> Option<(usize, &str)> {
    let label = line.trim_start_matches('`');
    let width = line.len() - label.len();
    (width >= 3 && !label.contains('`')).then(|| (width, label.trim()))
}

fn undecorated(name: &str) -> &str {
    name.trim_matches([' ', '`', '*', '"', '\'', '#', ':'])
}

/// The path, if the text is nothing else.
fn path_in(text: &str) -> Option<&str> {
    let path = undecorated(text);
    let (stem, extension) = path.rsplit_once('.')?;
    let is_plain = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    (stem.chars().all(is_plain)
        && extension.starts_with(char::is_lowercase)
        && extension.chars().all(char::is_alphanumeric))
    .then_some(path)
}

fn trim_blank<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    let is_text = |line: &&str| !line.trim().is_empty();
    lines
        .iter()
        .position(is_text)
        .zip(lines.iter().rposition(is_text))
        .map_or(&[], |(first, last)| &lines[first..=last])
}

/// The text that starts on a keyword's own line or below it, without a fence around it.
fn body(first: &str, lines: &[&str]) -> String {
    let quoted = first.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    let all: Vec<_> = std::iter::once(quoted.unwrap_or(first)).chain(lines.iter().copied()).collect();
    match trim_blank(&all) {
        [open, inside @ .., close] if fence(open).is_some() && fence(close).is_some() => inside.join("\n"),
        lines => lines.join("\n"),
    }
}
