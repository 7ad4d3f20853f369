//! The learn loop and its evals, under the Orchestrator's routes and keys.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use ratchet_core::budget::{self, Spend};
use ratchet_core::eval::{self, AreaScore, CaseResult, Memory, Outcome, Progress, Report, Summary};
use ratchet_core::learn::{self, Cycle};
use ratchet_core::stats::{Interval, Trend};
use ratchet_core::store::{Page, Paging};
use ratchet_core::types::LoopKind;
use ratchet_core::{ErrorKind, engine, memory};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::loops::Start;
use crate::web::App;
use crate::web::request::{Body, PageQuery, Query, Reply};

const RUNS_IN_HISTORY: u32 = 50;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_learning))
        .routes(routes!(stop_learning))
        .routes(routes!(learning_status))
        .routes(routes!(run_cycle))
        .routes(routes!(run_eval, eval_standing))
        .routes(routes!(insights))
        .routes(routes!(list_cycles))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Started {
    /// False when it was running already, at its own interval.
    started: bool,
    interval_ms: u64,
}

/// Starts the learn loop.
#[utoipa::path(post, path = "/autonomous/start", request_body = Option<Start>, responses((status = 200, body = Started)))]
async fn start_learning(State(app): State<App>, Body(start): Body<Start>) -> Reply<Json<Started>> {
    let interval = start.interval()?.unwrap_or(app.project.settings.learn.interval);
    let start = move |app: &App| match app.supervisor.start(LoopKind::Learn, Some(interval)) {
        Err(error) if *error.kind() == ErrorKind::Conflict => Ok(false),
        started => started.map(|()| true),
    };
    Ok(Json(Started { started: app.run(start).await?, interval_ms: interval.0.as_millis() as u64 }))
}

#[derive(Serialize, ToSchema)]
struct Stopped {
    /// Always true: the loop is not running now.
    stopped: bool,
}

/// Stops the learn loop, whichever process runs it.
#[utoipa::path(post, path = "/autonomous/stop", responses((status = 200, body = Stopped)))]
async fn stop_learning(State(app): State<App>) -> Reply<Json<Stopped>> {
    app.run(|app| engine::stop(&app.project, Some(LoopKind::Learn)))
        .await
        .map(|_| Json(Stopped { stopped: true }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct WeakArea {
    id: String,
    name: String,
    avg_score: f64,
}

fn weak_areas(areas: &[AreaScore]) -> Vec<WeakArea> {
    areas
        .iter()
        .map(|area| WeakArea { id: area.name.clone(), name: area.name.clone(), avg_score: area.score })
        .collect()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CycleResult {
    score: f64,
    prev_score: Option<f64>,
    /// Null before the third cycle.
    trend: Option<Trend>,
    /// Whether the trend is clear of the suite's own noise.
    significant: bool,
    lessons_added: u32,
    instincts_updated: u32,
    failed_cases: u32,
    total_cases: u32,
    duration_ms: u64,
    timestamp: Timestamp,
}

impl From<&Cycle> for CycleResult {
    fn from(cycle: &Cycle) -> Self {
        Self {
            score: cycle.score,
            prev_score: cycle.previous_score,
            trend: cycle.trend,
            significant: cycle.significant,
            lessons_added: cycle.lessons_added,
            instincts_updated: cycle.instincts_updated,
            failed_cases: cycle.run.failed,
            total_cases: cycle.run.total,
            duration_ms: cycle.duration_ms,
            timestamp: cycle.at,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LearningStatus {
    running: bool,
    cycle_count: u32,
    last_cycle_at: Option<Timestamp>,
    last_score: Option<f64>,
    trend: Option<Trend>,
    weak_areas: Vec<WeakArea>,
    /// The oldest first.
    recent_cycles: Vec<CycleResult>,
    next_cycle_at: Option<Timestamp>,
    /// Why it waits, or why it stopped.
    note: Option<String>,
}

/// The learn loop's state and its latest cycles.
#[utoipa::path(get, path = "/autonomous/status", responses((status = 200, body = LearningStatus)))]
async fn learning_status(State(app): State<App>) -> Reply<Json<LearningStatus>> {
    let status = app.run(|app| learn::status(&app.project)).await?;
    let last = status.recent_cycles.first();
    Ok(Json(LearningStatus {
        running: status.looping.running,
        cycle_count: status.cycle_count,
        last_cycle_at: last.map(|cycle| cycle.at),
        last_score: last.map(|cycle| cycle.score),
        trend: last.and_then(|cycle| cycle.trend),
        weak_areas: last.map(|cycle| weak_areas(&cycle.weak_areas)).unwrap_or_default(),
        recent_cycles: status.recent_cycles.iter().rev().map(Into::into).collect(),
        next_cycle_at: status.looping.next_wake,
        note: status.looping.note,
    }))
}

/// Runs one learn cycle now, and answers when it is over. Cycles never overlap: a second one gets 409.
#[utoipa::path(post, path = "/autonomous/run-cycle", responses((status = 200, body = CycleResult)))]
async fn run_cycle(State(app): State<App>) -> Reply<Json<CycleResult>> {
    let cycle = app.run(|app| learn::run_cycle(&app.project, &Progress::default(), &app.cancel)).await?;
    Ok(Json((&cycle).into()))
}

/// Learn cycles in full, the newest first.
#[utoipa::path(get, path = "/api/cycles", params(PageQuery), responses((status = 200, body = Page<Cycle>)))]
async fn list_cycles(State(app): State<App>, Query(page): Query<PageQuery>) -> Reply<Json<Page<Cycle>>> {
    let paging = page.paging()?;
    app.run(move |app| learn::cycles(&app.project, paging)).await.map(Json)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EvalCase {
    id: String,
    name: String,
    /// Null for a case that could not run.
    score: Option<f64>,
    passed: bool,
    latency_ms: Option<u64>,
    weight: f64,
    reason: String,
}

impl From<&CaseResult> for EvalCase {
    fn from(case: &CaseResult) -> Self {
        let CaseResult { id, name, score, latency_ms, weight, reason, outcome, .. } = case.clone();
        Self { id, name, score, passed: outcome == Outcome::Passed, latency_ms, weight, reason }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EvalResult {
    timestamp: Timestamp,
    /// Null when no case could run.
    score: Option<f64>,
    #[schema(inline)]
    interval: Option<Interval>,
    /// Left empty in the history.
    results: Vec<EvalCase>,
    passed_count: u32,
    error_count: u32,
    total_count: u32,
    avg_latency_ms: Option<u64>,
}

impl EvalResult {
    fn new(run: &Summary, results: &[CaseResult]) -> Self {
        Self {
            timestamp: run.at,
            score: run.score,
            interval: run.interval,
            results: results.iter().map(Into::into).collect(),
            passed_count: run.passed,
            error_count: run.errors,
            total_count: run.total,
            avg_latency_ms: run.avg_latency_ms,
        }
    }
}

/// Scores the suite once. It changes no memory.
#[utoipa::path(post, path = "/eval", responses((status = 200, body = EvalResult)))]
async fn run_eval(State(app): State<App>) -> Reply<Json<EvalResult>> {
    let report =
        app.run(|app| eval::evaluate(&app.project, Memory::Used, &Progress::default(), &app.cancel)).await?;
    Ok(Json(EvalResult::new(&report.summary, &report.results)))
}

#[derive(Serialize, ToSchema)]
struct CaseName {
    id: String,
    name: String,
    area: String,
    weight: f64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EvalStanding {
    latest: Option<EvalResult>,
    /// The last 50 runs, the oldest first.
    history: Vec<EvalResult>,
    trend: Option<Trend>,
    weak_areas: Vec<WeakArea>,
    /// Those of the latest run.
    cases: Vec<CaseName>,
}

/// The latest eval beside the earlier ones.
#[utoipa::path(get, path = "/eval", responses((status = 200, body = EvalStanding)))]
async fn eval_standing(State(app): State<App>) -> Reply<Json<EvalStanding>> {
    let read = |app: &App| {
        Ok((eval::standing(&app.project)?, eval::history(&app.project, Paging::first(RUNS_IN_HISTORY))?))
    };
    let (standing, history) = app.run(read).await?;
    let cases = standing.latest.iter().flat_map(|report| report.results.iter().cloned());
    Ok(Json(EvalStanding {
        cases: cases
            .map(|CaseResult { id, name, area, weight, .. }| CaseName { id, name, area, weight })
            .collect(),
        latest: standing
            .latest
            .as_ref()
            .map(|Report { summary, results, .. }| EvalResult::new(summary, results)),
        history: history.items.iter().rev().map(|run| EvalResult::new(run, &[])).collect(),
        trend: standing.trend,
        weak_areas: weak_areas(&standing.weak_areas),
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Insights {
    eval_score: Option<f64>,
    trend: Option<Trend>,
    weak_areas: Vec<WeakArea>,
    lesson_count: u32,
    instinct_count: u32,
    /// What all loops have spent today.
    usage: Spend,
}

/// The score, memory and spend at a glance.
#[utoipa::path(get, path = "/insights", responses((status = 200, body = Insights)))]
async fn insights(State(app): State<App>) -> Reply<Json<Insights>> {
    let read = |App { project, .. }: &App| {
        let (standing, counts) = (eval::standing(project)?, memory::counts(project)?);
        Ok(Insights {
            eval_score: standing.latest.and_then(|report| report.summary.score),
            trend: standing.trend,
            weak_areas: weak_areas(&standing.weak_areas),
            lesson_count: counts.lessons,
            instinct_count: counts.instincts,
            usage: budget::spent_today(project)?,
        })
    };
    app.run(read).await.map(Json)
}
