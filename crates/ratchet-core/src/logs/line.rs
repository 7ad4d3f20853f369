//! Splits a line into what a logger put in front of it and what the program said.

use std::borrow::Cow;

/// A prefix has at most this many words.
const PREFIX_WORDS: usize = 14;
/// Host and logger names that may stand between two parts of a prefix.
const NAMES_IN_A_ROW: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    pub fn named(word: &str) -> Option<Self> {
        let is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
        [
            (Self::Info, &["info", "notice"][..]),
            (Self::Error, &["error", "err", "err!", "fatal", "critical", "crit", "severe", "panic"]),
            (Self::Warn, &["warn", "warning"]),
            (Self::Debug, &["debug", "trace"]),
        ]
        .into_iter()
        .find_map(|(level, names)| is(names).then_some(level))
    }
}

#[derive(Debug, Default)]
pub struct Line<'a> {
    pub whole: &'a str,
    /// What follows the prefix, with its indentation.
    pub body: &'a str,
    pub level: Option<Level>,
    pub pid: Option<u32>,
    /// The prefix without its times and level, which tells interleaved writers apart.
    pub stream: String,
    pub stamped: bool,
}

enum Word {
    Time,
    Level(Level),
    /// Such as `[worker-2]` or `app[412]:`.
    Tag(Option<u32>),
    /// The `|` of Compose, or a container runtime's `stderr F`.
    Bar,
    Dash,
    Name,
}

impl<'a> Line<'a> {
    pub fn parse(whole: &'a str) -> Self {
        let mut line = Self { whole, body: whole, ..Self::default() };
        if !whole.starts_with([' ', '\t']) {
            line.read_prefix();
            line.read_fields();
        }
        line
    }

    fn read_prefix(&mut self) {
        let (mut rest, mut names, mut kept) = (self.whole, 0, 0);
        for index in 0..PREFIX_WORDS {
            let trimmed = rest.trim_start_matches(' ');
            let (word, after) = trimmed.split_once([' ', '\t']).unwrap_or((trimmed, ""));
            let starts_with_name = index > 0 && self.body.len() == self.whole.len();
            match classify(word, after) {
                Word::Dash => {
                    rest = after;
                    continue;
                }
                Word::Name => {
                    if self.level.is_none()
                        && let Some((level, message)) = python_default(trimmed)
                    {
                        (self.level, self.body) = (Some(level), message);
                        break;
                    }
                    names += 1;
                    if names > NAMES_IN_A_ROW || self.level.is_some() || word.ends_with(':') {
                        break;
                    }
                    self.stream.push_str(word);
                    rest = after;
                    continue;
                }
                Word::Time if names > 0 || self.level.is_some() && self.stamped => break,
                Word::Tag(None) if starts_with_name => break,
                Word::Level(_) if self.level.is_some() => break,
                Word::Time => self.stamped = true,
                Word::Level(level) => self.level = Some(level),
                Word::Tag(pid) => {
                    self.pid = pid.or(self.pid);
                    self.stream.push_str(word);
                }
                Word::Bar => {}
            }
            (self.body, rest, names, kept) = (after, after, 0, self.stream.len());
        }
        self.stream.truncate(kept);
    }

    /// The `key=value` style.
    fn read_fields(&mut self) {
        if !self.body.contains('=') {
            return;
        }
        self.pid = self.pid.or_else(|| field(self.body, "pid=")?.parse().ok());
        if self.level.is_none() {
            self.level = field(self.body, "level=").and_then(Level::named);
        }
    }

    /// The message, without quotes that would hide it from the fingerprint.
    pub fn message(&self) -> Cow<'a, str> {
        let body = self.body.trim().trim_start_matches("- ");
        match (field(body, "msg="), field(body, "error=").or_else(|| field(body, "err="))) {
            (Some(message), Some(error)) => format!("{message}: {error}").into(),
            (Some(message), None) => message.into(),
            _ => body.into(),
        }
    }

    /// Whether ratchet wrote it, which happens when its output shares a log with the service.
    pub fn is_ratchets(&self) -> bool {
        let about_a_fix = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
        self.stream.contains("ratchet[")
            || self.stamped
                && (self.body.starts_with("evolve ")
                    || self.body.strip_prefix("fix-").is_some_and(about_a_fix))
    }
}

fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let (at, _) = text.match_indices(key).find(|(at, _)| *at == 0 || text.as_bytes()[at - 1] == b' ')?;
    let value = &text[at + key.len()..];
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(' ').next(),
    }
}

/// `ERROR:root:message`, as Python's logging writes when it is not configured.
fn python_default(text: &str) -> Option<(Level, &str)> {
    let (level, rest) = text.split_once(':')?;
    let (logger, message) = rest.split_once(':')?;
    (is_shouted(level) && !logger.contains(' ')).then_some((Level::named(level)?, message))
}

fn is_shouted(word: &str) -> bool {
    !word.bytes().any(|byte| byte.is_ascii_lowercase())
}

fn classify(word: &str, after: &str) -> Word {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let unlabelled = word.trim_end_matches(':');
    let bare = unlabelled.trim_matches(['[', ']']);
    let bracketed = word.starts_with('[');
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    if bracketed
        && unlabelled.ends_with(']')
        && let Ok(pid) = bare.parse()
    {
        return Word::Tag(Some(pid));
    }
    if starts_with_digit(bare.trim_start_matches('+'))
        && bare.bytes().all(|byte| byte.is_ascii_digit() || b"-:/.,TZ+".contains(&byte))
        || MONTHS.contains(&bare) && starts_with_digit(after.trim_start())
    {
        return Word::Time;
    }
    if (bracketed || is_shouted(bare))
        && let Some(level) = Level::named(bare)
    {
        return Word::Level(level);
    }
    match word {
        "|" | "F" => Word::Bar,
        "-" | "--" | "---" => Word::Dash,
        _ if !unlabelled.ends_with(']') => Word::Name,
        _ if bracketed => Word::Tag(None),
        _ => match bare.rsplit_once('[').and_then(|(_, pid)| pid.parse().ok()) {
            Some(pid) if word.ends_with(':') => Word::Tag(Some(pid)),
            _ => Word::Name,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_prefixes_are_split_off() {
        let error = Some(Level::Error);
        for (text, body, level, pid) in [
            ("2026-03-01 10:00:00,123 ERROR it broke", "it broke", error, None),
            ("2026-03-01 10:00:00,123 - app.db - ERROR - it broke", "it broke", error, None),
            ("[2026-03-01 10:00:00 +0000] [77] [ERROR] it broke", "it broke", error, Some(77)),
            ("ERROR:root:it broke", "it broke", error, None),
            ("Mar  1 10:00:00 pi app[412]: it broke", "it broke", None, Some(412)),
            ("web-1  | it broke", "it broke", None, None),
            ("2026-03-01T10:00:00.1Z stderr F it broke", "it broke", None, None),
            ("time=10:00 level=error pid=9 msg=\"it broke\"", "it broke", error, Some(9)),
            ("10:00:00 INFO saw an ERROR go by", "saw an ERROR go by", Some(Level::Info), None),
            ("TypeError: 3 [x] is no list", "TypeError: 3 [x] is no list", None, None),
        ] {
            let line = Line::parse(text);
            assert_eq!((&*line.message(), line.level, line.pid), (body, level, pid), "{text}");
        }
    }
}
