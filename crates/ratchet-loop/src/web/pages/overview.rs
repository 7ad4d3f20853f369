//! What needs a person, then each loop, the spend, and what happened lately.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use ratchet_core::budget::{self, DaySpend};
use ratchet_core::driver::LoopStatus;
use ratchet_core::engine::Overview;
use ratchet_core::evolve::{self, EvolveStatus};
use ratchet_core::learn::{self, Cycle};
use ratchet_core::store::{Entry, JournalFilter, Notice, Paging};
use ratchet_core::types::LoopKind;

use super::{Frame, chart, render, show};
use crate::web::App;

const DAYS: u16 = 14;
const ENTRIES: u32 = 25;

#[derive(Template)]
#[template(path = "overview.html")]
struct Page {
    frame: Frame,
    overview: Overview,
    last_cycle: Option<Cycle>,
    evolve: EvolveStatus,
    days: Vec<DayBar>,
    /// The newest first.
    entries: Vec<Entry>,
}

struct DayBar {
    x: f64,
    height: f64,
    title: String,
}

impl Page {
    fn status(&self, name: LoopKind) -> &LoopStatus {
        &self.overview.loops[&name]
    }

    fn needs(&self) -> usize {
        let Overview { needs_person, fixes_waiting, backlog_error, .. } = &self.overview;
        needs_person.len() + fixes_waiting.len() + usize::from(backlog_error.is_some())
    }

    fn tone(entry: &Entry) -> &'static str {
        match (entry.notice, entry.kind.as_str()) {
            (Some(Notice::Parked | Notice::Reverted), _) => "bad",
            (Some(Notice::Waiting | Notice::Budget), _) | (_, "attempt_failed") => "warn",
            (Some(Notice::Finished), _) | (_, "task_landed") => "good",
            _ => "plain",
        }
    }
}

pub async fn page(State(app): State<App>) -> Response {
    render(app, "Overview", |app, frame| {
        let project = &app.project;
        let mut entries = project.store.journal_before(None, &JournalFilter::default(), ENTRIES)?;
        entries.reverse();
        Ok(Page {
            frame,
            overview: app.overview()?,
            last_cycle: learn::cycles(project, Paging::first(1))?.items.pop(),
            evolve: evolve::status(project)?,
            days: bars(&budget::spent_by_day(project, DAYS)?),
            entries,
        })
    })
    .await
}

/// Empty when nothing was spent.
fn bars(today_first: &[DaySpend]) -> Vec<DayBar> {
    let cost = |day: &DaySpend| day.spend.cost_usd.unwrap_or(0.0);
    let most = today_first.iter().map(cost).fold(0.0, f64::max);
    let bar = |(index, day): (usize, &DaySpend)| DayBar {
        x: chart::round(index as f64 / f64::from(DAYS) * 100.0),
        height: chart::round(cost(day) / most * 100.0).max(3.0),
        title: format!("{}: {}", day.day, day.spend),
    };
    today_first.iter().rev().enumerate().filter(|_| most > 0.0).map(bar).collect()
}
