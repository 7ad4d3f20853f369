//! Standard output, standard error and the exit code, which are contracts.

use std::fmt::Display;
use std::io::{BufWriter, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use ratchet_core::{Error, ErrorKind};
use serde::Serialize;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// It ran, but tasks or cases are left failing.
    Failing = 1,
    /// Bad usage, settings or input.
    Invalid = 2,
    Limit = 3,
    Interrupted = 130,
}

/// Failed writes are dropped: a reader that went away must not end a night's work.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints a command's result: `value` under `--json`, else what `for_people` makes of it.
    pub fn report<T: Serialize + ?Sized>(self, value: &T, for_people: impl FnOnce(&T) -> String) {
        if self.json {
            let mut stdout = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
            let _ = serde_json::to_writer(&mut stdout, value);
            let _ = writeln!(stdout);
        } else {
            let _ = writeln!(anstream::stdout(), "{}", for_people(value).trim_end());
        }
    }

    /// Prints a line of progress, which goes to standard error under `--json`.
    pub fn say(self, line: impl Display) {
        let _ = if self.json {
            writeln!(anstream::stderr(), "{line}")
        } else {
            writeln!(anstream::stdout(), "{line}")
        };
    }

    pub fn warn(self, line: impl Display) {
        let _ = writeln!(anstream::stderr(), "{WARN}warning:{WARN:#} {line}");
    }

    /// Whether a person is watching.
    pub fn is_live(self) -> bool {
        std::io::stdout().is_terminal() && std::io::stderr().is_terminal()
    }

    pub fn can_ask(self) -> bool {
        !self.json && self.is_live() && std::io::stdin().is_terminal()
    }

    /// Asks a yes-or-no question. With nobody to ask, the answer is no.
    pub fn confirm(self, question: &str) -> bool {
        if !self.can_ask() {
            return false;
        }
        let _ = write!(anstream::stderr(), "{question} [y/N] ");
        let answer = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    pub fn complain(self, error: &str, hint: Option<&str>) {
        let mut stderr = anstream::stderr();
        let _ = writeln!(stderr, "{BAD}error:{BAD:#} {}", printable(error));
        if let Some(hint) = hint {
            let _ = writeln!(stderr, "{BOLD}hint:{BOLD:#} {}", printable(hint));
        }
    }

    pub fn error(self, error: &Error) -> Exit {
        self.complain(&error.to_string(), error.hint());
        if self.json {
            self.report(&serde_json::json!({ "error": error.to_string(), "hint": error.hint() }), |_| {
                String::new()
            });
        }
        match error.kind() {
            ErrorKind::Interrupted => Exit::Interrupted,
            ErrorKind::Limit => Exit::Limit,
            ErrorKind::Outage(outage) if !outage.needs_person() => Exit::Failing,
            _ => Exit::Invalid,
        }
    }
}

/// Text from a task, a log or a model, with nothing left in it that could steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

/// Lines up rows under a header. Cells may be styled; the last column is not padded.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let header = header.map(|title| format!("{DIM}{title}{DIM:#}"));
    let rows: Vec<_> = std::iter::once(header).chain(rows).collect();
    let width =
        |cell: &str| anstream::adapter::strip_str(cell).map(|part| part.chars().count()).sum::<usize>();
    let widths: Vec<_> =
        (0..N - 1).map(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0)).collect();
    let mut text = String::new();
    for row in &rows {
        for (cell, wanted) in row.iter().zip(&widths) {
            text.push_str(cell);
            text.extend(std::iter::repeat_n(' ', wanted - width(cell) + 2));
        }
        text.push_str(&row[N - 1]);
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}
