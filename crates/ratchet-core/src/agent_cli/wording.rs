//! Tells what kind of failure a CLI's own error is, by its status first and its words second.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use regex::Regex;

use super::transcript::{Fault, Transcript};
use crate::redact::redact;
use crate::text::one_line;
use crate::types::{Outage, OutageKind};

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "ran out of room",
    "exceeds the maximum number of tokens",
    "context window",
    "context length",
];
const BILLING: &[&str] = &[
    "credit balance is too low",
    "quota exceeded. check your plan",
    "out of credits",
    "spend cap",
    "insufficient_quota",
    "status 402",
];
const NO_MODEL: &[&str] = &[
    "status 404",
    "issue with the selected model",
    "model not found",
    "model_not_found",
    "modelnotfound",
    "model is not supported",
    "model unavailable",
];
const USAGE: &[&str] =
    &["you've hit your", "usage limit", "exhausted your daily quota", "exhausted your capacity"];
const AUTH: &[&str] = &[
    "status 401",
    "status 403",
    "invalid api key",
    "api key not valid",
    "not logged in",
    "invalid authentication",
    "missing environment variable",
    "please run /login",
    "could not be refreshed",
    "api key is missing",
];
const RATE: &[&str] = &["status: 429", "status 429", "resource has been exhausted", "rate limit"];
const DOWN: &[&str] = &[
    "high demand",
    "at capacity",
    "overloaded",
    "internal error",
    "status 5",
    "status: 5",
    "connection",
    "unable to connect",
    "stream disconnected",
    "error sending request",
    "fetch failed",
    "timed out",
    "socket",
    "network error",
    "econn",
    "enotfound",
    "eai_again",
];

static IN_A_WHILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:reset after|retry in|try again in) ((?:[0-9.]+ ?[a-z]+ ?)+)"));
static AT_A_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:resets|try again at) (?:([A-Z][a-z]{2}) ([0-9]{1,2})[a-z]*(?:,? [0-9]{4})?(?:,| at)? )?([0-9]{1,2})(?::([0-9]{2}))? ?([AaPp])[Mm](?: \(([^)]+)\))?",
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

pub(super) fn classify(status: Option<u64>, message: &str, transcript: &Transcript) -> Fault {
    let lower = message.to_lowercase().replace('’', "'");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let brief = one_line(&redact(message), 300);
    let is_missing = status == Some(404) || says(NO_MODEL);
    let kind = match status {
        Some(401 | 403) => OutageKind::Auth,
        Some(402) => OutageKind::Billing,
        Some(429) if transcript.lifts.is_some() => OutageKind::UsageLimit,
        Some(408 | 500..) => OutageKind::Unavailable,
        _ if says(BILLING) => OutageKind::Billing,
        _ if says(USAGE) => OutageKind::UsageLimit,
        Some(429) => OutageKind::RateLimit,
        _ if says(OVERFLOW) => return Fault::Overflow(brief),
        // A model that has answered is not mistyped.
        _ if is_missing && transcript.was_answered() => OutageKind::Unavailable,
        _ if is_missing => return Fault::NoModel(brief),
        _ if says(AUTH) => OutageKind::Auth,
        _ if says(RATE) => OutageKind::RateLimit,
        _ if says(DOWN) => OutageKind::Unavailable,
        _ => return Fault::Other(brief),
    };
    let until = transcript.lifts.or_else(|| stated_reset(message, transcript.now, &transcript.zone));
    Fault::Outage(Outage { kind, message: brief, until })
}

/// "reset after 5s", "resets 2am (Europe/Berlin)", "try again at 4:02 PM" or "limit reached|1760004000".
pub(super) fn stated_reset(message: &str, now: Timestamp, local: &TimeZone) -> Option<Timestamp> {
    if let Some((_, seconds)) = message.split_once("limit reached|") {
        return Timestamp::from_second(seconds.trim().parse().ok()?).ok();
    }
    if let Some(found) = IN_A_WHILE.captures(message) {
        return now.checked_add(humantime::parse_duration(found[1].trim()).ok()?).ok();
    }
    let found = AT_A_TIME.captures(message)?;
    let part = |group| found.get(group).map(|part| part.as_str());
    let hour = found[3].parse::<i8>().ok()? % 12 + if found[5].eq_ignore_ascii_case("p") { 12 } else { 0 };
    let time = Time::new(hour, part(4).unwrap_or("0").parse().ok()?, 0, 0).ok()?;
    let zone = part(6).and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(|| local.clone());
    let today = now.to_zoned_datetime(zone.clone()).date();
    let days = match part(1).zip(part(2)) {
        Some((month, day)) => [0, 1]
            .map(|ahead| Date::strptime("%Y %b %d", format!("{} {month} {day}", today.year() + ahead)).ok()),
        None => [Some(today), today.checked_add(1.day()).ok()],
    };
    // A time that has only just passed is a reset that is late, not tomorrow's.
    let earliest = now.checked_sub(Duration::from_hours(1)).ok()?;
    let moments = days
        .into_iter()
        .flatten()
        .filter_map(|day| Some(day.to_datetime(time).to_zoned_datetime(zone.clone()).ok()?.timestamp()));
    moments.into_iter().find(|moment| *moment > earliest)
}
