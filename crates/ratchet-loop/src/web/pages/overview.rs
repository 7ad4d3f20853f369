//! What needs a person, then each loop, the spend, and what happened lately.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use ratchet_core::budget::{self, DaySpend};
use ratchet_core::driver::LoopStatus;
use ratchet_core::engine::Overview;
use ratchet_core::evolve::{self, EvolveStatus};
use ratchet_core::learn::{self, Cycle};
use ratchet_core::store::{Entry, JournalFilter, Paging};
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
    /// This server's loops that stopped by themselves, each with the reason.
    halted: Vec<(LoopKind, String)>,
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
        needs_person.len() + fixes_waiting.len() + self.halted.len() + usize::from(backlog_error.is_some())
    }
}

pub async fn page(State(app): State<App>) -> Response {
    render(app, "Overview", |app, frame| {
        let project = &app.project;
        let mut entries = project.store.journal_before(None, &JournalFilter::default(), ENTRIES)?;
        entries.reverse();
        let overview = app.overview()?;
        let ours = overview.loops.iter().filter(|(name, _)| app.supervisor.is_entrusted_with(**name));
        let stopped = ours.filter(|(_, status)| !status.running);
        Ok(Page {
            frame,
            halted: stopped.filter_map(|(name, status)| Some((*name, status.note.clone()?))).collect(),
            overview,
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
