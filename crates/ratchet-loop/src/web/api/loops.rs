//! The state of all loops, and starting and stopping each.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use ratchet_core::config::Span;
use ratchet_core::driver::{self, LoopStatus};
use ratchet_core::engine::{self, Overview};
use ratchet_core::types::LoopKind;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::web::App;
use crate::web::request::{Body, Id, Refusal, Reply};

const INTERVALS_MS: std::ops::RangeInclusive<f64> = 1e3..=2_592e6;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(health))
        .routes(routes!(status))
        .routes(routes!(start_loop))
        .routes(routes!(stop_loop))
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
    version: &'static str,
}

/// Answers while the server runs and its store can be read. It needs no token.
#[utoipa::path(get, path = "/health", responses((status = 200, body = Health)))]
async fn health(State(app): State<App>) -> Reply<Json<Health>> {
    app.project.store.journal_end()?;
    Ok(Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") }))
}

/// Each loop's state, what needs a person, and today's spend.
#[utoipa::path(get, path = "/api/status", responses((status = 200, body = Overview)))]
async fn status(State(app): State<App>) -> Reply<Json<Overview>> {
    app.run(App::overview).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The time between cycles of learn or evolve, from a second to 30 days.
    #[schema(minimum = 1000, maximum = 2592000000u64)]
    interval_ms: Option<f64>,
}

impl Start {
    pub fn interval(&self) -> Reply<Option<Span>> {
        match self.interval_ms {
            Some(ms) if !INTERVALS_MS.contains(&ms) => Err(Refusal::bad(format!(
                "`intervalMs` is from 1000 (a second) to 2592000000 (30 days), not {ms}"
            ))),
            given => Ok(given.map(|ms| Span(Duration::from_millis(ms as u64)))),
        }
    }
}

/// Starts a loop in the server's process, with the project's settings.
#[utoipa::path(post, path = "/api/loops/{name}/start", params(("name" = inline(LoopKind), Path)),
    request_body = Option<Start>, responses((status = 200, body = LoopStatus)))]
async fn start_loop(
    State(app): State<App>,
    Id(name): Id<LoopKind>,
    Body(start): Body<Start>,
) -> Reply<Json<LoopStatus>> {
    let interval = start.interval()?;
    app.run(move |app| app.supervisor.start(name, interval).and(driver::status(&app.project.store, name)))
        .await
        .map(Json)
}

/// Stops a loop, whichever process runs it, and answers once it has stopped.
#[utoipa::path(post, path = "/api/loops/{name}/stop", params(("name" = inline(LoopKind), Path)),
    responses((status = 200, body = LoopStatus)))]
async fn stop_loop(State(app): State<App>, Id(name): Id<LoopKind>) -> Reply<Json<LoopStatus>> {
    app.run(move |app| engine::stop(&app.project, Some(name)).and(driver::status(&app.project.store, name)))
        .await
        .map(Json)
}
