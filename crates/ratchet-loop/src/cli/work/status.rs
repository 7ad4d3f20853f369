//! `ratchet status`.

use ratchet_core::driver::LoopStatus;
use ratchet_core::engine::{self, Overview};
use ratchet_core::text::{one_line, span};
use ratchet_core::work::Board;
use ratchet_core::{Project, Result, budget};

use super::summary;
use crate::cli::output::{BAD, BOLD, DIM, Exit, GOOD, Output, WARN};

pub fn status(project: &Project, out: Output) -> Result<Exit> {
    let overview = engine::overview(project, || Board::load(project))?;
    out.report(&overview, |overview| render(project, overview));
    Ok(if overview.backlog_error.is_some() { Exit::Invalid } else { Exit::Success })
}

fn render(project: &Project, overview: &Overview) -> String {
    let mut lines = summary::needs_person(&overview.needs_person);
    for fix in &overview.fixes_waiting {
        lines.push(format!(
            "{WARN}Waiting{WARN:#} {}: {}\n  {}",
            fix.id,
            one_line(&fix.description, 100),
            one_line(&fix.reason, 500)
        ));
        lines.push(format!("  {DIM}ratchet show {0} | approve {0} | undo {0}{DIM:#}\n", fix.id));
    }
    for (name, status) in &overview.loops {
        lines.push(format!("{BOLD}{name:7}{BOLD:#}{}", describe(project, status)));
    }
    for attempt in &overview.running {
        let title = one_line(&attempt.title, 70);
        lines.push(format!(
            "         {} {}: {title} (attempt {})",
            attempt.state, attempt.task, attempt.number
        ));
    }
    lines.push(format!("{BOLD}tasks{BOLD:#}  {}", tasks(overview)));
    let hits = overview
        .today
        .cache_hit_rate
        .map(|rate| format!("; {:.0}% of input came from the cache", rate * 100.0));
    let limit = budget::dollars(overview.day_budget_usd);
    lines.push(format!(
        "{BOLD}today{BOLD:#}  cost {}, with a budget of {limit}{}",
        overview.today,
        hits.unwrap_or_default()
    ));
    lines.join("\n")
}

fn describe(project: &Project, status: &LoopStatus) -> String {
    let note = status.note.as_ref().map(|note| format!(": {}", one_line(note, 300))).unwrap_or_default();
    match (status.pid.filter(|_| status.running), status.next_wake) {
        (None, _) => format!("{DIM}not running{DIM:#}{note}"),
        (Some(pid), None) => format!("{GOOD}running{GOOD:#} in process {pid}{note}"),
        (Some(pid), Some(wake)) => {
            format!("{WARN}waiting{WARN:#} {} in process {pid}{note}", span(project.host.clock.until(wake)))
        }
    }
}

fn tasks(overview: &Overview) -> String {
    let Some(counts) = overview.tasks else {
        return format!(
            "{BAD}unreadable{BAD:#}: {}",
            one_line(overview.backlog_error.as_deref().unwrap_or_default(), 400)
        );
    };
    let parts = [
        (counts.done, "done"),
        (counts.running, "running"),
        (counts.open, "open"),
        (counts.waiting, "waiting"),
        (counts.parked, "parked"),
        (counts.skipped, "skipped"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("{number} {what}"))
        .collect();
    if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
}
