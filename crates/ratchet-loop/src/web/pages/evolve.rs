//! Logged failures over time, the fixes with their gates, probation and the blacklist.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use ratchet_core::driver::{self, LoopStatus};
use ratchet_core::evolve::{self, Blacklisted, FailureGroup, Fix, FixDetail, Probation};
use ratchet_core::store;
use ratchet_core::types::LoopKind;
use serde::Deserialize;

use super::chart::{self, Chart, Point, Rule};
use super::{Frame, Pager, render, show};
use crate::web::App;
use crate::web::request::{Id, Query};

const ROWS: u32 = 12;
const HOURS: i64 = 24;
/// A fall of the mean by more than this sends a fix back.
const TOLERATED_FALL: f64 = 0.5;

#[derive(Template)]
#[template(path = "evolve.html")]
struct Page {
    frame: Frame,
    status: LoopStatus,
    on_probation: Option<(Fix, Chart)>,
    failures: store::Page<FailureGroup>,
    failure_pager: Pager,
    fixes: store::Page<Fix>,
    fix_pager: Pager,
    blacklist: store::Page<Blacklisted>,
    blacklist_pager: Pager,
}

impl Page {
    /// The left edge and the height of a bar for each of the last 24 hours.
    fn hourly(&self, group: &FailureGroup) -> Vec<(f64, f64)> {
        let count_at = |back| {
            group
                .hourly
                .iter()
                .find(|count| self.frame.now.duration_since(count.hour).as_hours() == back)
                .map_or(0, |count| count.count)
        };
        let counts: Vec<_> = (0..HOURS).rev().map(count_at).collect();
        let most = counts.iter().copied().max().unwrap_or(0).max(1) as f64;
        let bar = |(index, count): (usize, u64)| {
            (
                chart::round(index as f64 / HOURS as f64 * 100.0),
                chart::round(count as f64 / most * 100.0).max(4.0),
            )
        };
        counts.into_iter().enumerate().map(bar).collect()
    }
}

#[derive(Deserialize)]
pub struct Wanted {
    failures: Option<u16>,
    fixes: Option<u16>,
    blacklist: Option<u16>,
}

pub async fn page(State(app): State<App>, Query(wanted): Query<Wanted>) -> Response {
    render(app, "Evolve", move |App { project, .. }, frame| {
        let failure_pager = Pager::new("failures", wanted.failures, ROWS);
        let fix_pager = Pager::new("fixes", wanted.fixes, ROWS);
        let blacklist_pager = Pager::new("blacklist", wanted.blacklist, ROWS);
        let with_chart = |fix: Fix| fix.probation.as_ref().map(probation_chart).map(|chart| (fix, chart));
        Ok(Page {
            frame,
            status: driver::status(&project.store, LoopKind::Evolve)?,
            on_probation: evolve::status(project)?.on_probation.and_then(with_chart),
            failures: evolve::failures(project, failure_pager.paging())?,
            fixes: evolve::latest(project, fix_pager.paging())?,
            blacklist: evolve::blacklist(project, blacklist_pager.paging())?,
            failure_pager,
            fix_pager,
            blacklist_pager,
        })
    })
    .await
}

#[derive(Template)]
#[template(path = "fix.html")]
struct FixPage {
    frame: Frame,
    chart: Option<Chart>,
    detail: FixDetail,
}

pub async fn fix(State(app): State<App>, Id(id): Id) -> Response {
    render(app, "Evolve", move |app, frame| {
        let detail = evolve::show(&app.project, &id)?;
        Ok(FixPage { frame, chart: detail.fix.probation.as_ref().map(probation_chart), detail })
    })
    .await
}

fn probation_chart(Probation { baseline, scores, .. }: &Probation) -> Chart {
    let all =
        baseline.iter().map(|score| (score, "before")).chain(scores.iter().map(|score| (score, "after")));
    let points = all.enumerate().map(|(index, (score, class))| Point {
        x: chart::x(index, baseline.len() + scores.len()),
        y: chart::y(score.value, 10.0),
        interval: None,
        title: format!("{} {class} the fix", score.value),
        class,
    });
    let mean = (!baseline.is_empty())
        .then(|| baseline.iter().map(|score| score.value).sum::<f64>() / baseline.len() as f64);
    let floor = mean.map(|mean| Rule {
        y: chart::y(mean - TOLERATED_FALL, 10.0),
        name: format!("the mean was {mean:.1}; under {:.1} it goes back", mean - TOLERATED_FALL),
        class: "bad",
    });
    Chart {
        label: "Quality scores before and after the fix".to_owned(),
        points: points.collect(),
        rules: floor.into_iter().collect(),
        ticks: chart::ticks(&[0, 5, 10]),
        ends: (format!("{} before", baseline.len()), format!("{} after", scores.len())),
        bands: Vec::new(),
    }
}
