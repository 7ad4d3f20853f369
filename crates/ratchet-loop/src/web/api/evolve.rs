//! Failures, fixes and quality scores.

use axum::Json;
use axum::extract::State;
use ratchet_core::evolve::{self, Blacklisted, FailureGroup, Fix, FixDetail};
use ratchet_core::scores::{self, Score, ScoreKind, ScoreSource};
use ratchet_core::store::Page;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::web::App;
use crate::web::request::{Body, Id, PageQuery, Query, Reply};

const SCORES_SHOWN: u32 = 200;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_failures))
        .routes(routes!(list_fixes))
        .routes(routes!(get_fix))
        .routes(routes!(approve_fix))
        .routes(routes!(undo_fix))
        .routes(routes!(list_blacklist))
        .routes(routes!(lift))
        .routes(routes!(list_scores, add_score))
}

/// Groups of logged failures, the latest first.
#[utoipa::path(get, path = "/api/failures", params(PageQuery), responses((status = 200, body = Page<FailureGroup>)))]
async fn list_failures(
    State(app): State<App>,
    Query(page): Query<PageQuery>,
) -> Reply<Json<Page<FailureGroup>>> {
    let paging = page.paging()?;
    app.run(move |app| evolve::failures(&app.project, paging)).await.map(Json)
}

/// Fixes, the newest first.
#[utoipa::path(get, path = "/api/fixes", params(PageQuery), responses((status = 200, body = Page<Fix>)))]
async fn list_fixes(State(app): State<App>, Query(page): Query<PageQuery>) -> Reply<Json<Page<Fix>>> {
    let paging = page.paging()?;
    app.run(move |app| evolve::latest(&app.project, paging)).await.map(Json)
}

/// One fix with the prompt and the reply that it came from.
#[utoipa::path(get, path = "/api/fixes/{id}", params(("id" = String, Path)), responses((status = 200, body = FixDetail)))]
async fn get_fix(State(app): State<App>, Id(id): Id) -> Reply<Json<FixDetail>> {
    app.run(move |app| evolve::show(&app.project, &id)).await.map(Json)
}

/// Applies a waiting fix, or keeps one that is on probation. It overrules no gate that failed.
#[utoipa::path(post, path = "/api/fixes/{id}/approve", params(("id" = String, Path)), responses((status = 200, body = Fix)))]
async fn approve_fix(State(app): State<App>, Id(id): Id) -> Reply<Json<Fix>> {
    app.run(move |app| evolve::approve(&app.project, &id, &app.cancel)).await.map(Json)
}

/// Reverts a fix that has landed, or rejects one that waits.
#[utoipa::path(post, path = "/api/fixes/{id}/undo", params(("id" = String, Path)), responses((status = 200, body = Fix)))]
async fn undo_fix(State(app): State<App>, Id(id): Id) -> Reply<Json<Fix>> {
    app.run(move |app| evolve::undo(&app.project, &id, &app.cancel)).await.map(Json)
}

/// Descriptions of fixes that are never tried again, the newest first.
#[utoipa::path(get, path = "/api/blacklist", params(PageQuery), responses((status = 200, body = Page<Blacklisted>)))]
async fn list_blacklist(
    State(app): State<App>,
    Query(page): Query<PageQuery>,
) -> Reply<Json<Page<Blacklisted>>> {
    let paging = page.paging()?;
    app.run(move |app| evolve::blacklist(&app.project, paging)).await.map(Json)
}

/// Takes a description off the blacklist.
#[utoipa::path(delete, path = "/api/blacklist/{id}", params(("id" = i64, Path)), responses((status = 200, body = Blacklisted)))]
async fn lift(State(app): State<App>, Id(id): Id<i64>) -> Reply<Json<Blacklisted>> {
    app.run(move |app| evolve::lift(&app.project, id)).await.map(Json)
}

/// The last 200 quality scores that evolve counts, the oldest first.
#[utoipa::path(get, path = "/api/scores", responses((status = 200, body = Vec<Score>)))]
async fn list_scores(State(app): State<App>) -> Reply<Json<Vec<Score>>> {
    app.run(|app| scores::latest(&app.project, SCORES_SHOWN)).await.map(Json)
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
struct NewScore {
    #[schema(minimum = 0, maximum = 10)]
    value: f64,
    /// By default `task`.
    kind: Option<ScoreKind>,
}

/// Records one quality score.
#[utoipa::path(post, path = "/api/scores", request_body = NewScore, responses((status = 200, body = NewScore)))]
async fn add_score(State(app): State<App>, Body(score): Body<NewScore>) -> Reply<Json<NewScore>> {
    let kind = score.kind.unwrap_or(ScoreKind::Task);
    app.run(move |app| {
        app.project.store.write(|tx| scores::record(tx, ScoreSource::Given, kind, score.value))
    })
    .await?;
    Ok(Json(NewScore { kind: Some(kind), ..score }))
}
