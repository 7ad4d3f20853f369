//! Reads what is new in systemd's journal for one unit.

use std::time::Duration;

use serde::Deserialize;

use super::Scanner;
use super::line::{Line, is_indented};
use crate::host::Cancel;
use crate::process::{Flow, Job, Profile, Sandbox, Stream};
use crate::{Error, Project, Result};

/// Marks a source of logs as a unit and not a file.
pub const JOURNALD: &str = "journald:";
const FIELDS: &str = "--output-fields=MESSAGE,PRIORITY,SYSLOG_IDENTIFIER,_PID,CONTAINER_ID";
const LONGEST_READ: Duration = Duration::from_secs(600);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
struct Entry {
    #[serde(rename = "__CURSOR")]
    cursor: String,
    #[serde(rename = "_PID")]
    pid: String,
    message: Option<Text>,
    priority: String,
    syslog_identifier: String,
    container_id: Option<String>,
}

/// A message with colour codes or invalid UTF-8 comes as a list of numbers.
#[derive(Deserialize)]
#[serde(untagged)]
enum Text {
    Plain(String),
    Bytes(Vec<u8>),
}

impl Entry {
    /// Spells it as syslog would, with the prefix on each of its lines.
    fn feed(&self, scanner: &mut Scanner) {
        let message = match &self.message {
            Some(Text::Plain(text)) => text.into(),
            Some(Text::Bytes(bytes)) => String::from_utf8_lossy(bytes),
            None => return,
        };
        // A container's runtime gives all of standard error the priority of an error.
        let mut level = match self.priority.as_str() {
            _ if self.container_id.is_some() => "",
            "0" | "1" | "2" | "3" => "ERROR ",
            "7" => "DEBUG ",
            _ => "",
        };
        let (name, pid) = (self.syslog_identifier.replace(' ', "_"), self.pid.parse().unwrap_or(0_u32));
        for line in message.lines() {
            if !level.is_empty()
                && (is_indented(line) || line.contains('\x1b') || Line::parse(line).level.is_some())
            {
                level = "";
            }
            scanner.feed(format!("{name}[{pid}]: {}{line}\n", std::mem::take(&mut level)).as_bytes());
        }
    }
}

/// Feeds `scanner` the unit's entries after `cursor`, or its latest. The cursor moves even if the reading fails.
pub fn read_journal(
    project: &Project,
    unit: &str,
    cursor: &mut String,
    scanner: &mut Scanner,
    cancel: &Cancel,
) -> Result<()> {
    // `--after-cursor` skips an unread entry once the journal has dropped the cursor's own.
    let from = if cursor.is_empty() { "--lines=10000".to_owned() } else { format!("--cursor={cursor}") };
    let unit_flag = match unit.strip_prefix("user/") {
        Some(unit) => format!("--user-unit={unit}"),
        None => format!("--unit={unit}"),
    };
    let job = Job::new("journalctl", &project.root)
        .args([&unit_flag, &from, "--output=json", FIELDS, "--all", "--quiet", "--no-pager"])
        .split_streams()
        .timeout(LONGEST_READ);
    let finished = Sandbox::unconfined(project).stream(&job, Profile::Standard, cancel, |line| {
        if line.stream != Stream::Stderr
            && let Ok(entry) = serde_json::from_str::<Entry>(line.text)
            && entry.cursor != *cursor
        {
            entry.feed(scanner);
            *cursor = entry.cursor;
        }
        Flow::Continue
    });
    scanner.end_source();
    let trouble = match finished? {
        finished if !finished.success() => format!("journalctl for {unit} {}", finished.summary()),
        _ if cursor.is_empty() => {
            format!(
                "the journal shows no entry of {unit}: check its name, and that this user is in the group systemd-journal"
            )
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(trouble))
}
