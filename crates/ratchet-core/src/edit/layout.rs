//! Makes a model's text look like the file that it goes into.

pub fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The indentation of the first line that is not blank.
pub fn first_indent(text: &str) -> &str {
    text.lines().find(|line| !line.trim().is_empty()).map_or("", indent_of)
}

pub fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

/// Moves lines from one indentation to another.
pub fn reindent(text: &str, from: &str, to: &str) -> String {
    let moved = text.split('\n').map(|line| match line.strip_prefix(from) {
        _ if from == to || line.trim().is_empty() => line.to_owned(),
        Some(rest) => format!("{to}{rest}"),
        // A line that stands further left keeps its distance.
        None => {
            let further = from.len().saturating_sub(indent_of(line).len());
            format!("{}{}", &to[..to.len().saturating_sub(further)], line.trim_start())
        }
    });
    moved.collect::<Vec<_>>().join("\n")
}

/// `text` with the line ending that most of `file` has.
pub fn with_endings_of(file: &str, text: &str) -> String {
    if file.matches("\r\n").count() * 2 > file.matches('\n').count() {
        text.replace('\n', "\r\n")
    } else {
        text.to_owned()
    }
}
