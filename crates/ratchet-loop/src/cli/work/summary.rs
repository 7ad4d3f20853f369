//! A run as a person reads it: while it goes, and over breakfast.

use std::time::Duration;

use ratchet_core::text::{count, one_line, span};
use ratchet_core::types::Oid;
use ratchet_core::work::attempts::{self, AttemptState};
use ratchet_core::work::{Status, StopReason, Summary, TaskView};
use ratchet_core::{Project, budget};

use crate::cli::output::{BAD, BOLD, DIM, Exit, GOOD, WARN, table};

/// A long list is cut here; `ratchet tasks` has the rest.
const LISTED: usize = 30;

/// What each worker is doing, one to a line.
pub fn progress(project: &Project) -> String {
    let live = project.store.read(attempts::live).unwrap_or_default();
    let lines = live.iter().filter_map(|attempt| {
        let doing = match attempt.state {
            AttemptState::Running => "agent",
            AttemptState::Proposed => "checks",
            AttemptState::Queued => "landing",
            _ => return None,
        };
        let age = project.now().duration_since(attempt.started).unsigned_abs().as_secs();
        Some(format!("\n  {doing:7} {age:>4}s  {}  {}", attempt.task, one_line(&attempt.title, 50)))
    });
    let today = budget::spent_today(project).unwrap_or_default();
    format!("today: {today}{}", lines.collect::<String>())
}

pub fn exit(summary: &Summary) -> Exit {
    match summary.stop_reason {
        _ if summary.error.is_some() => Exit::Invalid,
        StopReason::Complete => Exit::Success,
        StopReason::Interrupted => Exit::Interrupted,
        reason if reason.is_limit() => Exit::Limit,
        _ => Exit::Failing,
    }
}

pub fn render(summary: &Summary) -> String {
    let mut lines = vec![String::new()];
    if !summary.landings.is_empty() {
        let rows = summary.landings.iter().map(|landing| {
            [
                format!("  {}", landing.commit.as_ref().map_or("-", Oid::short)),
                landing.proof.to_string(),
                landing.spend.cost_usd.map_or_else(|| "?".to_owned(), budget::dollars),
                landing.task.to_string(),
                one_line(&landing.title, 70),
            ]
        });
        lines.push(format!(
            "{GOOD}Landed{GOOD:#}\n{}",
            table(["  COMMIT", "PROOF", "COST", "ID", "TASK"], rows)
        ));
    }
    let unchecked = summary.landings.iter().filter(|landing| landing.unchecked).count();
    if unchecked > 0 {
        let tasks = count(unchecked, "task");
        lines.push(format!(
            "The project had no check when {tasks} landed: only the proof shown stands behind that work.\n"
        ));
    }
    lines.extend(needs_person(&summary.needs_person));
    if !summary.proposed.is_empty() {
        lines.push(format!("{WARN}Still missing from the requirements{WARN:#} (`ratchet plan --accept` adds these to the backlog)"));
        lines.extend(summary.proposed.iter().map(|title| format!("  - [ ] {}", one_line(title, 200))));
        lines.push(String::new());
    }
    lines.push(format!("{BOLD}{}{BOLD:#}", summary.headline()));
    lines.push(format!("{DIM}{}{DIM:#}", effort(summary)));
    lines.extend(
        summary.pull_request.iter().map(|address| format!("Pull request: {}", one_line(address, 200))),
    );
    lines.extend(next_step(summary).map(|step| format!("Next: {step}")));
    lines.join("\n")
}

/// Parked and waiting tasks, each with its reason and what to type.
pub fn needs_person(tasks: &[TaskView]) -> Vec<String> {
    let mut lines = Vec::new();
    for TaskView { id, title, status, reason, .. } in tasks.iter().take(LISTED) {
        let (heading, approve) = match status {
            Status::Parked => (format!("{BAD}Parked{BAD:#}"), String::new()),
            _ => (format!("{WARN}Waiting{WARN:#}"), format!(" | approve {id}")),
        };
        lines.push(format!("{heading} {id}: {}", one_line(title, 100)));
        lines.push(format!("  {}", one_line(reason.as_deref().unwrap_or_default(), 500)));
        lines
            .push(format!("  {DIM}ratchet show {id}{approve} | retry {id} --note TEXT | skip {id}{DIM:#}\n"));
    }
    if tasks.len() > LISTED {
        lines.push(format!("{} more need you; `ratchet tasks` lists them.\n", tasks.len() - LISTED));
    }
    lines
}

fn effort(summary: &Summary) -> String {
    let time = span(Duration::from_secs_f64(summary.seconds));
    let effort = format!("{} in {time}", count(summary.iterations, "attempt"));
    let tokens = summary.spend.tokens;
    if tokens.total() == 0 {
        return effort;
    }
    format!(
        "{effort}; tokens: {} in, {} out, {} read from the cache, {} written to it",
        tokens.input, tokens.output, tokens.cache_read, tokens.cache_write
    )
}

fn next_step(summary: &Summary) -> Option<String> {
    match summary.stop_reason {
        _ if summary.error.is_some() => None,
        StopReason::Complete => summary.landings.last().map(|last| {
            format!(
                "`ratchet show {0}` has a task's diff and proof; `ratchet undo {0}` takes it back",
                last.task
            )
        }),
        StopReason::NothingReady if summary.needs_person.is_empty() => {
            Some("`ratchet tasks` shows what holds the rest back".to_owned())
        }
        StopReason::NothingReady => Some("answer the tasks above, then `ratchet work`".to_owned()),
        _ => Some("`ratchet work` goes on from here".to_owned()),
    }
}
