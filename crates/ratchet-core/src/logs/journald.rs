//! Reads what is new in systemd's journal for one unit.

use std::time::Duration;

use super::Scanner;
use crate::host::Cancel;
use crate::process::{Flow, Job, Profile, Sandbox, Stream};
use crate::{Error, Project, Result};

/// Marks a source of logs as a unit and not a file.
pub const JOURNALD: &str = "journald:";
const CURSOR: &str = "-- cursor: ";
const LONGEST_READ: Duration = Duration::from_secs(600);

/// Feeds `scanner` the unit's entries after `cursor`, or its latest, and returns the cursor to go on from.
pub fn read_journal(
    project: &Project,
    unit: &str,
    cursor: Option<&str>,
    scanner: &mut Scanner,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let from = cursor.map_or_else(|| "--lines=10000".to_owned(), |cursor| format!("--after-cursor={cursor}"));
    let unit_flag = match unit.strip_prefix("user/") {
        Some(unit) => format!("--user-unit={unit}"),
        None => format!("--unit={unit}"),
    };
    let job = Job::new("journalctl", &project.root)
        .args([&unit_flag, &from, "--output=short-iso", "--all", "--quiet", "--no-pager", "--show-cursor"])
        .split_streams()
        .timeout(LONGEST_READ);
    let mut reached = cursor.map(str::to_owned);
    let finished = Sandbox::unconfined(project).stream(&job, Profile::Standard, cancel, |line| {
        match line.text.strip_prefix(CURSOR) {
            _ if line.stream == Stream::Stderr => {}
            Some(cursor) => reached = Some(cursor.to_owned()),
            None => [line.text, "\n"].iter().for_each(|text| scanner.feed(text.as_bytes())),
        }
        Flow::Continue
    });
    scanner.end_source();
    match finished? {
        finished if finished.success() => Ok(reached),
        finished => Err(Error::invalid(format!("journalctl for {unit} {}", finished.summary()))
            .with_hint("check the unit's name, and that this user is in the group systemd-journal")),
    }
}
