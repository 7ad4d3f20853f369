//! Decides whether one message tells of a failure, and of which kind.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::FailureKind;
use super::line::Level;

/// A line that holds none of these, in lower case, is passed over unread. Each way in which a failure
/// can start must hold one. Vector instructions search for up to 64 of four bytes or more, the score field included.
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
    "empty ",
    "s empty",
    "no response",
    "refused",
    "nreset",
    "n reset",
    "ratelimit",
    "unhandled",
    "uncaught",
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
    "code: 5",
    ": 429",
    " 429 ",
    "s 429",
    "p 429",
    "=429",
    "\":429",
    "level\":5",
    "level\":6",
    "level\": 5",
    "level\": 6",
    "\"err\":\"",
    " ftl ",
    "  at ",
    "\tat ",
    "file \"",
    ".go:",
    "not ok",
    "segmentation",
    "● ",
    "✖ ",
];
const _: () = assert!(KEYWORDS.len() < 64);

/// What may follow a keyword in its own word. Any other letters make another word, such as `failover` or `criteria`.
const ENDINGS: [&[u8]; 11] =
    [b"", b"r", b"ed", b"ing", b"ure", b"ked", b"ical", b"out", b"expired", b"exceeded", b"group"];
const NOTHING: [&[u8]; 8] = [b"null", b"nil", b"<nil>", b"false", b"none", b"\"\"", b"[]", b"{}"];
const LONGEST_NAME: usize = 32;

/// Whether a keyword, given with what follows it in lower case, cannot start a failure: it is the start of another
/// word, or part of the name of a field that holds a number or nothing, as in `failed=0` and `"error":null`.
pub fn is_harmless(keyword: &[u8], after: &[u8]) -> bool {
    if !keyword.last().is_some_and(u8::is_ascii_alphabetic) {
        return false;
    }
    let run = |of: fn(&u8) -> bool| after.iter().take(LONGEST_NAME).take_while(|byte| of(byte)).count();
    match &after[run(|byte| byte.is_ascii_alphabetic() || *byte == b'_')..] {
        [b'=', value @ ..] | [b'"', b':', b' ', value @ ..] | [b'"', b':', value @ ..] => {
            value.first().is_some_and(u8::is_ascii_digit)
                || NOTHING.iter().any(|word| value.starts_with(word))
        }
        _ => !ENDINGS.contains(&&after[..run(u8::is_ascii_alphabetic)]),
    }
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
            r"rate[ _]?limit(ed|_?error| (exceeded|reached|hit))|too many requests|connection ?(refused|reset)|econn(refused|reset)|service unavailable|bad gateway|\boverloaded|\bapi ?(\w+ )?(error\b|fail)|apiconnectionerror|httperror\b|\b(http(/1\.1)?|status([ _]code)?)[ =:]+(5\d\d|429)\b",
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
        r#"^(fatal|error|critical)($|[ :\[])|(error|exception): |\bfailed (to|with|for)\b|[a-z] failed($|[:.,]| after)|\b(unhandled|uncaught) (exception|error|rejection)|segmentation fault|http/[\d.]+" 50\d "#,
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

/// `TypeError: x` from `job failed: TypeError: x`.
pub fn exception_in(text: &str) -> Option<&str> {
    let mut words = text.match_indices(' ').map(|(at, _)| &text[at + 1..]);
    words.find(|rest| exception_name(rest).is_some_and(|name| rest[name.len()..].starts_with(':')))
}

pub fn exception_name(text: &str) -> Option<&str> {
    leading_name(text).filter(|name| name.ends_with("Error") || name.ends_with("Exception"))
}
