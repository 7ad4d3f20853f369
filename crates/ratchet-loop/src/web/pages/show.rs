//! Values as the pages write them.

use std::fmt::Display;

use jiff::Timestamp;
use ratchet_core::text;

use super::Frame;

impl Frame {
    /// "3 min ago" or "in 2 h".
    pub(super) fn when(&self, moment: &Timestamp) -> String {
        let ahead = moment.duration_since(self.now).as_secs();
        let amount = match ahead.abs() {
            0..10 if ahead <= 0 => return "just now".to_owned(),
            seconds @ 0..90 => format!("{seconds} s"),
            seconds @ 90..5400 => format!("{} min", (seconds + 30) / 60),
            seconds @ 5400..172_800 => format!("{} h", (seconds + 1800) / 3600),
            seconds => format!("{} days", seconds / 86_400),
        };
        if ahead > 0 { format!("in {amount}") } else { format!("{amount} ago") }
    }

    /// How long something took, or has taken so far.
    pub(super) fn took(&self, started: &Timestamp, ended: &Option<Timestamp>) -> String {
        text::span(ended.unwrap_or(self.now).duration_since(*started).unsigned_abs())
    }
}

/// The colour of a word of state.
pub fn tone(word: impl Display) -> &'static str {
    match &*word.to_string() {
        "done" | "landed" | "passed" | "proven" | "kept" | "mended" | "improving" | "excellent" | "good"
        | "yes" => "good",
        "waiting" | "blocked" | "trial" | "fair" | "undecided" | "unclear" | "error" | "task" => "warn",
        "parked" | "failed" | "rejected" | "reverted" | "declining" | "poor" | "crash" | "no" => "bad",
        "running" | "proposed" | "queued" | "applied" | "fixing" => "busy",
        _ => "plain",
    }
}

pub fn percent(share: &f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn dollars(usd: &f64) -> String {
    ratchet_core::budget::dollars(*usd)
}

/// "950", "12.3k" or "4.1M".
pub fn tokens(count: &u64) -> String {
    match *count {
        0..1000 => count.to_string(),
        1000..1_000_000 => format!("{:.1}k", *count as f64 / 1e3),
        _ => format!("{:.1}M", *count as f64 / 1e6),
    }
}

/// Each line of a unified diff, with its class.
pub fn diff_lines(diff: &str) -> impl Iterator<Item = (&'static str, &str)> {
    // Only above a file's first hunk: below it, such a line is a change, and must be seen.
    let mut in_header = true;
    let is_shown = move |line: &&str| {
        in_header = line.starts_with("diff --git ") || in_header && !line.starts_with("@@");
        !(in_header && ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)))
    };
    diff.lines().filter(is_shown).map(|line| match line.as_bytes() {
        _ if line.starts_with("diff --git ") => {
            ("file", line.rsplit_once(" b/").map_or(line, |(_, path)| path))
        }
        [b'+', ..] => ("added", line),
        [b'-', ..] => ("removed", line),
        [b'@', ..] => ("hunk", line),
        _ => ("same", line),
    })
}
