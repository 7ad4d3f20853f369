//! FIND and REPLACE.

use std::ops::Range;

use super::layout::{first_indent, indent_of, reindent, with_endings_of};

pub enum Mismatch {
    Nowhere,
    Several,
}

/// Replaces the one place where `find` is: as written or, failing that, whatever its lines' indentation.
pub fn replace_once(file: &str, find: &str, replace: &str) -> Result<String, Mismatch> {
    let wanted = with_endings_of(file, find);
    // `x = 1` is not in `max = 10`.
    let in_word = |at: usize| {
        let pair = at.checked_sub(1).and_then(|before| file.as_bytes().get(before..=at));
        pair.is_some_and(|pair| pair.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_'))
    };
    let exact = only_place(file, &wanted, |at| !in_word(at) && !in_word(at + wanted.len()))?;
    let (place, new) = match exact {
        Some(exact) => match whole_lines(file, find, Some(&exact)) {
            Ok(Some(lines)) => over_lines(file, lines, find, replace),
            _ => (exact, replace.to_owned()),
        },
        None => over_lines(file, whole_lines(file, find, None)?.ok_or(Mismatch::Nowhere)?, find, replace),
    };
    Ok([&file[..place.start], &with_endings_of(file, &new), &file[place.end..]].concat())
}

fn only_place(
    text: &str,
    wanted: &str,
    fits: impl Fn(usize) -> bool,
) -> Result<Option<Range<usize>>, Mismatch> {
    let start = |(at, _): (usize, &str)| fits(at).then_some(at);
    match (text.match_indices(wanted).find_map(start), text.rmatch_indices(wanted).find_map(start)) {
        (first, last) if first != last => Err(Mismatch::Several),
        (first, _) => Ok(first.map(|start| start..start + wanted.len())),
    }
}

/// The lines that equal `find` but for the space around each, without the last one's ending.
/// With `around`, only the lines that it touches are looked at.
fn whole_lines(
    file: &str,
    find: &str,
    around: Option<&Range<usize>>,
) -> Result<Option<Range<usize>>, Mismatch> {
    let mut start = 0;
    let lines = file.split_inclusive('\n').map(|line| {
        start += line.len();
        let begins = start - line.len();
        begins..begins + line.trim_end_matches(['\r', '\n']).len()
    });
    let lines: Vec<_> =
        lines.filter(|line| around.is_none_or(|at| line.end >= at.start && line.start <= at.end)).collect();
    let bare = |lines: &mut dyn Iterator<Item = &str>| {
        lines.fold(String::from("\n"), |all, line| all + line.trim() + "\n")
    };
    let haystack = bare(&mut lines.iter().map(|line| &file[line.clone()]));
    Ok(only_place(&haystack, &bare(&mut find.split('\n')), |_| true)?.map(|found| {
        let first = haystack[..found.start].matches('\n').count();
        lines[first].start..lines[first + find.matches('\n').count()].end
    }))
}

fn over_lines(file: &str, lines: Range<usize>, find: &str, replace: &str) -> (Range<usize>, String) {
    if replace.is_empty() {
        let rest = &file[lines.end..];
        return (lines.start..lines.end + rest.find('\n').map_or(0, |newline| newline + 1), String::new());
    }
    let (old, said) = (&file[lines.clone()], first_indent(find));
    let actual = first_indent(old);
    // Some models drop the indentation of the first line alone.
    let later = find.lines().zip(old.lines()).skip(1).find(|(line, _)| !line.trim().is_empty());
    let new = match later {
        _ if first_indent(replace) == actual => replace.to_owned(),
        Some((line, real)) if said != actual && indent_of(line) == indent_of(real) => {
            format!("{actual}{}", replace.trim_start())
        }
        _ => reindent(replace, said, actual),
    };
    (lines, new)
}
