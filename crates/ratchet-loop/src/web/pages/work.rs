//! The tasks, the workers' timeline, and each attempt with its proof.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use ratchet_core::driver::{self, LoopStatus};
use ratchet_core::store::{self, Paging};
use ratchet_core::types::LoopKind;
use ratchet_core::work::attempts::{self, Attempt, AttemptState};
use ratchet_core::work::{self, AttemptDetail, Counts, Run, Status, TaskDetail, TaskView};
use serde::Deserialize;

use super::{Frame, Pager, chart, render, show};
use crate::web::App;
use crate::web::request::{Id, Query};

const TASKS: u32 = 50;
const ON_TIMELINE: u32 = 120;
const OUTPUT_LINES: usize = 40;

#[derive(Template)]
#[template(path = "work.html")]
struct Page {
    frame: Frame,
    status: LoopStatus,
    counts: Counts,
    filter: Option<Status>,
    tasks: store::Page<TaskView>,
    pager: Pager,
    /// Attempts that a worker has, each with the end of its agent's output.
    running: Vec<(Attempt, String)>,
    timeline: Option<Timeline>,
}

struct Timeline {
    started: Timestamp,
    ended: Option<Timestamp>,
    /// One for each worker.
    lanes: Vec<Vec<Bar>>,
}

struct Bar {
    attempt: Attempt,
    x: f64,
    width: f64,
}

impl Page {
    fn filters(&self) -> [(Status, u32); 6] {
        let Counts { open, running, waiting, done, parked, skipped } = self.counts;
        [
            (Status::Waiting, waiting),
            (Status::Parked, parked),
            (Status::Running, running),
            (Status::Open, open),
            (Status::Done, done),
            (Status::Skipped, skipped),
        ]
    }

    fn filter_query(&self) -> String {
        self.filter.map(|status| format!("status={status}&")).unwrap_or_default()
    }
}

impl Timeline {
    fn of(mut attempts: Vec<Attempt>, now: Timestamp) -> Option<Self> {
        attempts.retain(|attempt| attempt.worker.is_some());
        let end_of = |attempt: &Attempt| attempt.ended.unwrap_or(now);
        let (started, ended) =
            (attempts.iter().map(|attempt| attempt.started).min()?, attempts.iter().map(end_of).max()?);
        let whole = ended.duration_since(started).as_secs_f64().max(0.001);
        let share = |from: Timestamp, to: Timestamp| {
            chart::round(to.duration_since(from).as_secs_f64() / whole * 100.0)
        };
        let mut lanes: Vec<Vec<Bar>> = Vec::new();
        for attempt in attempts.into_iter().rev() {
            let lane = attempt.worker? as usize;
            lanes.resize_with(lanes.len().max(lane + 1), Vec::new);
            let (x, width) =
                (share(started, attempt.started), share(attempt.started, end_of(&attempt)).max(0.6));
            lanes[lane].push(Bar { attempt, x, width });
        }
        Some(Self { started, ended: Some(ended), lanes })
    }
}

#[derive(Deserialize)]
pub struct Wanted {
    status: Option<Status>,
    page: Option<u16>,
}

pub async fn page(State(app): State<App>, Query(wanted): Query<Wanted>) -> Response {
    render(app, "Work", move |app, frame| {
        let (project, board) = (&app.project, app.board()?);
        let (status, pager) =
            (driver::status(&project.store, LoopKind::Work)?, Pager::new("page", wanted.page, TASKS));
        let (run, mut recent) = project
            .store
            .read(|db| Ok((Run::latest(db)?, attempts::list(db, Paging::first(ON_TIMELINE))?.items)))?;
        let since = run.map(|run| run.started);
        recent.retain(|attempt| Some(attempt.started) >= since);
        let with_output = |attempt: &Attempt| {
            let output = work::agent_output(project, attempt);
            let start = output.rmatch_indices('\n').nth(OUTPUT_LINES).map_or(0, |(at, _)| at + 1);
            (attempt.clone(), output[start..].to_owned())
        };
        let is_busy = |attempt: &&Attempt| {
            status.running && !matches!(attempt.state, AttemptState::Waiting | AttemptState::Blocked)
        };
        Ok(Page {
            running: board.live.iter().filter(is_busy).map(with_output).collect(),
            timeline: Timeline::of(recent, frame.now),
            counts: board.counts(),
            tasks: board.page(wanted.status, pager.paging()),
            filter: wanted.status,
            pager,
            status,
            frame,
        })
    })
    .await
}

#[derive(Template)]
#[template(path = "task.html")]
struct TaskPage {
    frame: Frame,
    detail: TaskDetail,
    output: String,
}

pub async fn task(State(app): State<App>, Id(id): Id) -> Response {
    render(app, "Work", move |app, frame| {
        let detail = work::task_detail(&app.project, app.board()?, &id)?;
        let output = detail.latest.as_ref().map(|latest| work::agent_output(&app.project, &latest.attempt));
        Ok(TaskPage { frame, detail, output: output.unwrap_or_default() })
    })
    .await
}

#[derive(Template)]
#[template(path = "attempt.html")]
struct AttemptPage {
    frame: Frame,
    shown: AttemptDetail,
    output: String,
}

pub async fn attempt(State(app): State<App>, Id(id): Id<i64>) -> Response {
    render(app, "Work", move |app, frame| {
        let shown = work::attempt_detail(&app.project, id)?;
        Ok(AttemptPage { frame, output: work::agent_output(&app.project, &shown.attempt), shown })
    })
    .await
}
