//! Splits a line into what a logger put in front of it and what the program said.

use std::borrow::Cow;

use super::classify::exception_name;

/// A prefix has at most this many words.
const PREFIX_WORDS: usize = 14;
/// Host and logger names that may stand between two parts of a prefix.
const NAMES_IN_A_ROW: usize = 2;
/// How far into a line a level is looked for when no space sets it off.
const PREFIX_BYTES: usize = 120;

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
            (Self::Info, &["info", "inf", "notice"][..]),
            (
                Self::Error,
                &["error", "err", "erro", "err!", "fatal", "ftl", "critical", "crit", "severe", "panic"],
            ),
            (Self::Warn, &["warn", "warning", "wrn"]),
            (Self::Debug, &["debug", "debu", "dbg", "trace"]),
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
        if !is_indented(whole) {
            line.read_prefix();
            line.read_fields();
            line.find_level();
        } else if let Some(grouped) = whole.trim_start().strip_prefix("| ") {
            // The margin of Python's exception groups.
            line.body = grouped;
        }
        line
    }

    fn read_prefix(&mut self) {
        let (mut rest, mut names, mut kept) = (self.whole, 0, 0);
        for index in 0..PREFIX_WORDS {
            let trimmed = rest.trim_start_matches(' ');
            let (word, after) = trimmed.split_once([' ', '\t']).unwrap_or((trimmed, ""));
            let starts_with_name = index > 0 && self.body.len() == self.whole.len();
            let tabbed = self.stamped && trimmed[word.len()..].starts_with('\t');
            match Level::named(word).filter(|_| tabbed).map_or_else(|| classify(word, after), Word::Level) {
                Word::Name if self.stamped && names == 0 && ["UTC", "GMT", "AM", "PM"].contains(&word) => {}
                Word::Dash => {
                    rest = after;
                    continue;
                }
                Word::Name => {
                    if self.level.is_none()
                        && let Some((level, message)) =
                            python_default(trimmed).or_else(|| quiet_label(word, after))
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

    /// A level that a custom format joins to its neighbours, as in `10:00:00:INFO:app:` or `[app][INFO]`.
    fn find_level(&mut self) {
        let opens_a_prefix = |c: char| c.is_ascii_digit() || c == '[';
        if self.level.is_some() || is_indented(self.body) || exception_name(self.body).is_some() {
            return;
        }
        if let Some((level, message)) = glog(self.body) {
            (self.level, self.body, self.stamped) = (Some(level), message, true);
            return;
        }
        if !self.stamped && !self.body.starts_with(opens_a_prefix) {
            return;
        }
        let head = &self.body[..self.body.floor_char_boundary(PREFIX_BYTES)];
        let head = head.split(['"', '\'']).next().unwrap_or_default();
        for (at, _) in head.match_indices([':', '|', '[', ',', '-']) {
            let rest = self.body[at + 1..].trim_start_matches(' ');
            let (word, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_uppercase).count());
            if !word.is_empty()
                && after.starts_with([':', '|', ']', ',', '/', ' '])
                && let Some(level) = Level::named(word)
            {
                (self.level, self.stamped) = (Some(level), true);
                self.body = after.trim_start_matches([':', '|', ']', ',', '/', ' ', '-']);
                return;
            }
        }
    }

    /// The message, without quotes that would hide it from the fingerprint.
    pub fn message(&self) -> Cow<'a, str> {
        let body = self.body.trim().trim_start_matches("] ").trim_start_matches("- ");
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
        Some(quoted) => {
            let end = quoted.match_indices('"').find(|(at, _)| !quoted[..*at].ends_with('\\'));
            Some(end.map_or(quoted, |(at, _)| &quoted[..at]))
        }
        None => value.split(' ').next(),
    }
}

/// `ERROR:root:message`, as Python's logging writes when it is not configured.
fn python_default(text: &str) -> Option<(Level, &str)> {
    let (level, rest) = text.split_once(':')?;
    let (logger, message) = rest.split_once(':')?;
    (is_shouted(level) && !logger.contains(' ')).then_some((Level::named(level)?, message))
}

/// `info: message`. An `error:` stays part of its message, by which a runner's summary is known.
fn quiet_label<'a>(word: &str, after: &'a str) -> Option<(Level, &'a str)> {
    let level = Level::named(word.strip_suffix(':').filter(|name| name.starts_with(char::is_lowercase))?)?;
    (level < Level::Error).then_some((level, after))
}

/// `I0301 10:00:00.1 77 main.go:9] message` of glog, or `INFO[0003] message` of logrus.
fn glog(text: &str) -> Option<(Level, &str)> {
    let level = match text.as_bytes() {
        [_, _, _, _, b'[', digit, ..] if digit.is_ascii_digit() => Level::named(text.get(..4)?)?,
        [letter, a, b, c, d, b' ', ..] if [a, b, c, d].iter().all(|byte| byte.is_ascii_digit()) => {
            match letter {
                b'I' => Level::Info,
                b'W' => Level::Warn,
                b'E' | b'F' => Level::Error,
                _ => return None,
            }
        }
        _ => return None,
    };
    Some((level, text.split_once("] ")?.1))
}

/// One space is only the padding of a short level.
pub fn is_indented(text: &str) -> bool {
    text.starts_with('\t') || text.starts_with("  ")
}

fn is_shouted(word: &str) -> bool {
    !word.bytes().any(|byte| byte.is_ascii_lowercase())
}

fn classify(word: &str, after: &str) -> Word {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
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
        || DAYS.contains(&bare) && after.get(..3).is_some_and(|month| MONTHS.contains(&month))
    {
        return Word::Time;
    }
    if (bracketed || is_shouted(bare))
        && let Some(level) =
            Level::named(if bracketed { bare.rsplit(':').next().unwrap_or(bare) } else { bare })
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
