//! Reading, writing and shortening text.

mod write;

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

pub use write::{rewrite, write_atomically};

use crate::{Error, Result};

/// Reads a file that the user supplied, refusing one of more than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let unreadable = |cause| Error::invalid(format!("cannot read {}", path.display())).with_cause(cause);
    let file = File::open(path).map_err(unreadable)?;
    let stated = file.metadata().map_err(unreadable)?.len();
    let mut bytes = Vec::new();
    if stated <= limit {
        bytes.reserve(stated as usize);
        file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if stated.max(bytes.len() as u64) > limit {
        let message = format!("{} is over the limit of {} MiB", path.display(), limit >> 20);
        return Err(Error::invalid(message).with_hint("split it into smaller files"));
    }
    Ok(bytes)
}

/// Reads a text file that the user supplied: UTF-8, or whatever its byte order mark says.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => {
            Err(Error::invalid(format!("{} is not UTF-8 text", path.display())).with_hint("save it as UTF-8"))
        }
    }
}

/// Keeps the start and the longer end of `text`, about `limit` bytes in all.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 3);
    let tail = text.ceil_char_boundary(text.len() - (limit - limit / 3));
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// Puts `text` on one line of at most `limit` characters, with nothing that could steer a terminal.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// "1 task", "2 tasks".
pub fn count<N: std::fmt::Display>(number: N, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// A length of time, as exact as a reader cares: "0.4s", "12s", "3m 20s", "4h 5m".
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..3600 => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
        seconds => humantime::format_duration(Duration::from_secs(seconds / 60 * 60)).to_string(),
    }
}

/// The known word that `typed` was most likely meant to be.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |word: &str| strsim::jaro_winkler(&typed, &word.to_lowercase());
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Marks text as data with a fence that the text itself cannot close.
pub fn fenced(label: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{label}\n{}\n{fence}", text.trim_end())
}

/// The runs of letters, digits and underscores: what could be a name in code.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_both_ends_and_whole_characters() {
        assert_eq!(clip("ééééééééé", 9), "é\n[10 bytes left out]\nééé");
    }

    #[test]
    fn one_line_drops_control_characters() {
        assert_eq!(one_line("  a\n\tb\x1b[2Jc", 20), "a b [2Jc");
        assert_eq!(one_line("abc def", 5), "abc …");
    }

    #[test]
    fn a_file_past_the_limit_is_refused() {
        let error = read_bytes(Path::new("/dev/zero"), 1 << 20).unwrap_err();
        assert_eq!(error.to_string(), "/dev/zero is over the limit of 1 MiB");
    }
}
