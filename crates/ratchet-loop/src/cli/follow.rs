//! Shows the journal while a loop runs: live at a terminal, plain lines in a pipe.

use std::collections::HashSet;
use std::time::Duration;

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;
use ratchet_core::host::Cancel;
use ratchet_core::store::{Entry, JournalFilter, Tone};
use ratchet_core::types::LoopKind;
use ratchet_core::{Project, Result, engine};

use super::output::{BAD, DIM, GOOD, Output, WARN};

const POLL: Duration = Duration::from_millis(100);
const BATCH: u32 = 500;

/// Runs `action`, and prints the journal entries of `source` (or of all loops) as they come.
/// At a terminal, a spinner below them shows what `doing` returns.
pub fn follow<T>(
    project: &Project,
    out: Output,
    source: Option<LoopKind>,
    doing: impl Fn() -> String + Sync,
    action: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut seen = project.store.journal_end()?;
    let filter = JournalFilter { source, subject: None };
    let spinner = if out.is_live() { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
    spinner
        .set_style(ProgressStyle::with_template("{spinner} {elapsed:.dim} {msg}").expect("a valid template"));
    let finished = Cancel::default();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut last_look, mut warned) = (false, HashSet::new());
            while !last_look {
                last_look = finished.sleep(POLL).is_err();
                while let Ok(entries) = project.store.journal_after(seen, &filter, BATCH)
                    && let Some(last) = entries.last()
                {
                    seen = last.id;
                    let worth_a_line = entries.iter().filter(|entry| source.is_none() || !is_routine(entry));
                    spinner.suspend(|| worth_a_line.for_each(|entry| out.say(line(entry, "%H:%M:%S"))));
                }
                if let Some(failure) = project.store.take_failure()
                    && !last_look
                    && warned.insert(failure.clone())
                {
                    spinner.suspend(|| out.warn(failure));
                }
                if out.is_live() {
                    spinner.set_message(doing());
                }
            }
            spinner.finish_and_clear();
        });
        let _ends_the_printer = finished.on_drop();
        engine::attend(project, action)
    })
}

/// A command that runs one loop says itself how it ended.
fn is_routine(entry: &Entry) -> bool {
    matches!(entry.kind.as_str(), "loop_started" | "loop_stopped" | "run_finished")
}

pub fn line(entry: &Entry, time_format: &str) -> String {
    let style = match entry.tone() {
        Tone::Good => GOOD,
        Tone::Warn => WARN,
        Tone::Bad => BAD,
        Tone::Plain => Style::new(),
    };
    let time = entry.at.to_zoned_datetime(TimeZone::system()).strftime(time_format).to_string();
    format!("{DIM}{time}{DIM:#} {style}{}{style:#}", entry.text)
}
