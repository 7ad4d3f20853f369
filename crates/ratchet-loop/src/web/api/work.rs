//! Tasks and attempts.

use axum::Json;
use axum::extract::State;
use ratchet_core::store::Page;
use ratchet_core::types::Answer;
use ratchet_core::work::attempts::{self, Attempt};
use ratchet_core::work::{self, AttemptDetail, Prediction, Status, TaskDetail, TaskView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::web::App;
use crate::web::request::{Body, Id, PageQuery, Query, Reply};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tasks))
        .routes(routes!(next))
        .routes(routes!(get_task))
        .routes(routes!(approve_task))
        .routes(routes!(retry_task))
        .routes(routes!(skip_task))
        .routes(routes!(undo_task))
        .routes(routes!(list_attempts))
        .routes(routes!(get_attempt))
        .routes(routes!(get_output))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TaskFilter {
    #[param(inline)]
    pub status: Option<Status>,
}

/// The tasks, in the backlog's order.
#[utoipa::path(get, path = "/api/tasks", params(TaskFilter, PageQuery), responses((status = 200, body = Page<TaskView>)))]
async fn list_tasks(
    State(app): State<App>,
    Query(filter): Query<TaskFilter>,
    Query(page): Query<PageQuery>,
) -> Reply<Json<Page<TaskView>>> {
    let paging = page.paging()?;
    app.run(move |app| Ok(app.board()?.page(filter.status, paging))).await.map(Json)
}

/// What the work loop would do now, and why.
#[utoipa::path(get, path = "/api/next", responses((status = 200, body = Prediction)))]
async fn next(State(app): State<App>) -> Reply<Json<Prediction>> {
    app.run(|app| app.board()?.next(&app.project)).await.map(Json)
}

/// One task with its attempts.
#[utoipa::path(get, path = "/api/tasks/{id}", params(("id" = String, Path)), responses((status = 200, body = TaskDetail)))]
async fn get_task(State(app): State<App>, Id(id): Id) -> Reply<Json<TaskDetail>> {
    app.run(move |app| work::task_detail(&app.project, app.board()?, &id)).await.map(Json)
}

/// Lands a task's change on a person's word. The project's check must still hold.
#[utoipa::path(post, path = "/api/tasks/{id}/approve", params(("id" = String, Path)), responses((status = 200, body = Answer)))]
async fn approve_task(State(app): State<App>, Id(id): Id) -> Reply<Json<Answer>> {
    app.run(move |app| work::approve(&app.project, &id, None, &app.cancel)).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
struct Retry {
    /// An answer or advice for the agent.
    note: Option<String>,
}

/// Opens a task again with fresh attempts.
#[utoipa::path(post, path = "/api/tasks/{id}/retry", params(("id" = String, Path)), request_body = Option<Retry>,
    responses((status = 200, body = Answer)))]
async fn retry_task(State(app): State<App>, Id(id): Id, Body(retry): Body<Retry>) -> Reply<Json<Answer>> {
    app.run(move |app| work::retry(&app.project, &id, retry.note)).await.map(Json)
}

/// Leaves a task undone, and lets the tasks behind it go ahead.
#[utoipa::path(post, path = "/api/tasks/{id}/skip", params(("id" = String, Path)), responses((status = 200, body = Answer)))]
async fn skip_task(State(app): State<App>, Id(id): Id) -> Reply<Json<Answer>> {
    app.run(move |app| work::skip(&app.project, &id)).await.map(Json)
}

/// Reverts a landed task with a new commit, and parks it.
#[utoipa::path(post, path = "/api/tasks/{id}/undo", params(("id" = String, Path)), responses((status = 200, body = Answer)))]
async fn undo_task(State(app): State<App>, Id(id): Id) -> Reply<Json<Answer>> {
    app.run(move |app| work::undo(&app.project, &id, None, &app.cancel)).await.map(Json)
}

/// Attempts, the newest first.
#[utoipa::path(get, path = "/api/attempts", params(PageQuery), responses((status = 200, body = Page<Attempt>)))]
async fn list_attempts(State(app): State<App>, Query(page): Query<PageQuery>) -> Reply<Json<Page<Attempt>>> {
    let paging = page.paging()?;
    app.run(move |app| app.project.store.read(|db| attempts::list(db, paging))).await.map(Json)
}

/// One attempt with its prompt, diff and evidence.
#[utoipa::path(get, path = "/api/attempts/{id}", params(("id" = i64, Path)), responses((status = 200, body = AttemptDetail)))]
async fn get_attempt(State(app): State<App>, Id(id): Id<i64>) -> Reply<Json<AttemptDetail>> {
    app.run(move |app| work::attempt_detail(&app.project, id)).await.map(Json)
}

#[derive(Serialize, ToSchema)]
struct AgentOutput {
    output: String,
}

/// The last 16 KiB that an attempt's agent has printed.
#[utoipa::path(get, path = "/api/attempts/{id}/output", params(("id" = i64, Path)), responses((status = 200, body = AgentOutput)))]
async fn get_output(State(app): State<App>, Id(id): Id<i64>) -> Reply<Json<AgentOutput>> {
    let read = move |app: &App| {
        let attempt = app.project.store.read(|db| attempts::get(db, id))?;
        Ok(AgentOutput { output: work::agent_output(&app.project, &attempt) })
    };
    app.run(read).await.map(Json)
}
