//! The score's history, the cases, and memory with its evidence.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use ratchet_core::learn::{self, Cycle, Grid};
use ratchet_core::memory::{self, Instinct, InstinctFilter, Lesson};
use ratchet_core::store::{self, Paging};
use serde::Deserialize;

use super::chart::{self, Band, Chart, Point};
use super::{Frame, Pager, render, show};
use crate::web::App;
use crate::web::request::Query;

const CYCLES: u32 = 40;
const ROWS: u32 = 12;
const BANDS: [(&str, f64, f64); 4] =
    [("excellent", 80.0, 100.0), ("good", 65.0, 80.0), ("fair", 50.0, 65.0), ("poor", 0.0, 50.0)];

#[derive(Template)]
#[template(path = "learn.html")]
struct Page {
    frame: Frame,
    status: learn::Status,
    chart: Chart,
    grid: Grid,
    grid_pager: Pager,
    lessons: store::Page<Lesson>,
    lesson_pager: Pager,
    instincts: store::Page<Instinct>,
    instinct_pager: Pager,
}

#[derive(Deserialize)]
pub struct Wanted {
    cases: Option<u16>,
    lessons: Option<u16>,
    instincts: Option<u16>,
}

pub async fn page(State(app): State<App>, Query(wanted): Query<Wanted>) -> Response {
    render(app, "Learn", move |App { project, .. }, frame| {
        let grid_pager = Pager::new("cases", wanted.cases, ROWS);
        let lesson_pager = Pager::new("lessons", wanted.lessons, ROWS);
        let instinct_pager = Pager::new("instincts", wanted.instincts, ROWS);
        Ok(Page {
            frame,
            status: learn::status(project)?,
            chart: score_chart(learn::cycles(project, Paging::first(CYCLES))?.items),
            grid: learn::grid(project, grid_pager.paging())?,
            lessons: memory::lessons(project, lesson_pager.paging())?,
            instincts: memory::instincts(project, InstinctFilter::default(), instinct_pager.paging())?,
            grid_pager,
            lesson_pager,
            instinct_pager,
        })
    })
    .await
}

/// Only cycles of the newest one's suite and model are on one scale.
fn score_chart(mut cycles: Vec<Cycle>) -> Chart {
    let newest = cycles.first().map(|cycle| (cycle.run.suite.clone(), cycle.run.target.clone()));
    cycles.retain(|cycle| {
        newest
            .as_ref()
            .is_some_and(|(suite, target)| cycle.run.suite == *suite && cycle.run.target == *target)
    });
    cycles.reverse();
    let y = |score| chart::y(score, 100.0);
    let point = |(index, cycle): (usize, &Cycle)| Point {
        x: chart::x(index, cycles.len()),
        y: y(cycle.score),
        interval: cycle.run.interval.map(|interval| (y(interval.high), y(interval.low))),
        title: format!("Cycle {}: {:.0}", cycle.number, cycle.score),
        class: "after",
    };
    let name =
        |cycle: Option<&Cycle>| cycle.map(|cycle| format!("cycle {}", cycle.number)).unwrap_or_default();
    Chart {
        label: "The score of each cycle, with its 95% interval".to_owned(),
        bands: BANDS.iter().map(|&(name, low, high)| Band { y: y(high), height: high - low, name }).collect(),
        points: cycles.iter().enumerate().map(point).collect(),
        ticks: chart::ticks(&[0, 50, 65, 80, 100]),
        ends: (name(cycles.first()), name(cycles.last())),
        rules: Vec::new(),
    }
}
