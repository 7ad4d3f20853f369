//! Decides whether one message tells of a failure, and of which kind.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::FailureKind;
use super::line::Level;

/// A line that holds none of these, in lower case, is passed over unread. Each way in which a failure
/// can start must hold one. Up to 64 of four bytes or more can be searched for with vector instructions.
pub const KEYWORDS: &[&str] = &[
    "erro",
    "err!",
    " err ",
    "[err",
    "exception",
    "traceback",
    "panic",
    "fatal",
    "crit",
    "severe",
    "fail",
    "timeout",
    "timed",
    "deadline",
    "empty",
    "no response",
    "refused",
    "connreset",
    "n reset",
    "rate limit",
    "rate_limit",
    "too many",
    "unavailable",
    "overloaded",
    "bad gateway",
    "slow",
    "too long",
    "retry",
    "\" 50",
    "http 5",
    "/1.1 5",
    "status 5",
    "status=5",
    "status: 5",
    "status\":5",
    "status\": 5",
    "code 5",
    "code=5",
    " 429 ",
    "s 429",
    "p 429",
    "=429",
    "\":429",
    "\": 429",
    "level\":5",
    "level\":6",
    "not ok",
    "segmentation",
    "● ",
    "✖ ",
];

/// Whether `text` starts with a keyword in one of the forms that healthy programs log all day: a count of
/// errors, or the setting of a time-out. Neither makes a failure by itself.
pub fn is_harmless(text: &[u8]) -> bool {
    text.starts_with(b"errors") || text.starts_with(b"timeout=")
}

/// Only the start of a message is classified.
const LONGEST: usize = 1000;

fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).case_insensitive(true).build().expect("a valid pattern")
}

/// Phrases that mean trouble at any level but debug. The first that matches gives the kind.
static PHRASES: LazyLock<[(FailureKind, Regex); 5]> = LazyLock::new(|| {
    [
        (FailureKind::Retry, r"\bretrying\b|\bwill retry\b|\bretry (attempt|#?\d)"),
        (
            FailureKind::Api,
            r"rate[ _]?limit(ed|_?error| (exceeded|reached|hit))|too many requests|connection ?(refused|reset)|econn(refused|reset)|service unavailable|bad gateway|\boverloaded|\bapi ?(\w+ )?(error|fail)|apiconnectionerror|httperror|\b(http(/1\.1)?|status([ _]code)?)[ =:]+(5\d\d|429)\b",
        ),
        (
            FailureKind::Timeout,
            r"timed[ -]?out|deadline exceeded|timeout ?(error|exception|expired|exceeded|after|while|waiting)|(read|connect|connection|request|gateway) ?timeout($|[.,;!)]| [a-z(])",
        ),
        (FailureKind::Empty, r"empty (response|reply|completion|answer)|(response|reply) (was|is) empty|\bno response from"),
        (FailureKind::Slow, r"\bslow (query|request|response|call|reply|operation)|too slow|(took|taking) too long"),
    ]
    .map(|(kind, source)| (kind, pattern(source)))
});

/// Single words that mean trouble only in a warning or an error.
static HINTS: LazyLock<[(FailureKind, Regex); 2]> = LazyLock::new(|| {
    [(FailureKind::Timeout, r"\btimeout($|[ :.,;!)])"), (FailureKind::Slow, r"\bslow\b")]
        .map(|(kind, source)| (kind, pattern(source)))
});

static UNLEVELLED_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(fatal|error|critical)($|[ :\[])|\b(error|exception): |\bfailed (to|with|for)\b|[a-z] failed($|[:.,]| after)|\b(unhandled|uncaught) (exception|error|rejection)|segmentation fault|http/[\d.]+" 50\d "#,
    )
});

/// What test runners print after the failures themselves.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(test result: |error: (test|\d+ targets?) failed|failed \((failures|errors)=|=+ |e   |tests?( suites)?: +\d)",
    )
});

static FAILING_TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        concat!(
            r"(?:^(?:FAIL|ERROR): (\w+ \([\w.]+\))",
            r"|^(?:FAILED|ERROR) (\S+\.py::\S+)",
            r"|^test (\S+) \.\.\. FAILED",
            r"|--- FAIL: (\S+)",
            r"|^ *not ok \d+ (?:- )?([^#]+)$",
            r"|^ *● (.+ › .+)",
            r"|^ *✖ (.+) \([\d.]+ms\))",
        )
        .replace(r"\w", "[0-9A-Za-z_]")
        .replace(r"\d", "[0-9]")
        .as_str(),
    )
    .expect("a valid pattern")
});

/// The kind that a message's own words give it.
pub fn kind_by_phrase(message: &str) -> Option<FailureKind> {
    first_match(&*PHRASES, message)
}

pub fn kind_of(level: Option<Level>, message: &str) -> Option<FailureKind> {
    let message = &message[..message.floor_char_boundary(LONGEST)];
    let named = || kind_by_phrase(message).or_else(|| first_match(&*HINTS, message));
    match level {
        Some(Level::Debug) => None,
        Some(Level::Info) => kind_by_phrase(message),
        Some(Level::Warn) => named(),
        // One error is a failure even if it will be retried; only quieter lines need a storm.
        Some(Level::Error) => Some(match named() {
            Some(FailureKind::Retry) => first_match(&PHRASES[1..], message).unwrap_or(FailureKind::Error),
            kind => kind.unwrap_or(FailureKind::Error),
        }),
        None if SUMMARY.is_match(message) => None,
        None if exception_name(message).is_some() || UNLEVELLED_ERROR.is_match(message) => {
            kind_of(Some(Level::Error), message)
        }
        None => kind_by_phrase(message),
    }
}

fn first_match(patterns: &[(FailureKind, Regex)], message: &str) -> Option<FailureKind> {
    patterns.iter().find(|(_, pattern)| pattern.is_match(message)).map(|(kind, _)| *kind)
}

/// The name of the test whose failure the line reports.
pub fn failing_test(line: &str) -> Option<&str> {
    let captures = FAILING_TEST.captures(line)?;
    captures.iter().skip(1).flatten().next().map(|name| name.as_str().trim())
}

/// The dotted name with which a line such as `TypeError: x is not a function` starts.
pub fn leading_name(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !(c.is_ascii_alphanumeric() || "_.$".contains(c))).unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    let named = name.starts_with(|c: char| !c.is_ascii_digit()) && !name.ends_with('.');
    (named && (rest.is_empty() || rest.starts_with(':') || rest.starts_with(" ["))).then_some(name)
}

pub fn exception_name(text: &str) -> Option<&str> {
    leading_name(text).filter(|name| name.ends_with("Error") || name.ends_with("Exception"))
}
