//! The journal: in pages, and as server-sent events that a client can resume.
//!
//! Each stream reads the journal from its own position, and only when its client takes more.
//! A stalled client therefore holds nothing that another needs.

use std::convert::Infallible;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use ratchet_core::store::{Entry, JournalFilter};
use ratchet_core::types::LoopKind;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::web::request::{PageQuery, Query, Refusal, Reply};
use crate::web::{App, connections};

const BATCH: u32 = 200;
/// Streams never end, so they get only half of the connections.
static STREAMS: Semaphore = Semaphore::const_new(connections::MOST_OPEN / 2);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(journal)).routes(routes!(events)).routes(routes!(logs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct JournalQuery {
    /// Only this loop's entries.
    #[serde(rename = "loop")]
    #[param(inline)]
    source: Option<LoopKind>,
    /// Only entries about this task, fix or instinct.
    subject: Option<String>,
    /// The first entries after this id.
    after: Option<i64>,
    /// The last entries before this id. Without it and `after`, the newest.
    before: Option<i64>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// Journal entries, the oldest first.
#[utoipa::path(get, path = "/api/journal", params(JournalQuery), responses((status = 200, body = Vec<Entry>)))]
async fn journal(State(app): State<App>, Query(query): Query<JournalQuery>) -> Reply<Json<Vec<Entry>>> {
    let limit = PageQuery { offset: None, limit: query.limit }.paging()?.limit;
    let filter = JournalFilter { source: query.source, subject: query.subject };
    let read = move |app: &App| match query.after {
        Some(after) => app.project.store.journal_after(after, &filter, limit),
        None => app.project.store.journal_before(query.before, &filter, limit),
    };
    app.run(read).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Resume {
    /// Start after this entry. The header `Last-Event-ID` overrides it. Without either, start from now.
    after: Option<i64>,
}

/// Journal entries as they come; each event's data is one entry.
#[utoipa::path(get, path = "/api/events", params(Resume), responses((status = 200, content_type = "text/event-stream", body = String)))]
async fn events(State(app): State<App>, Query(resume): Query<Resume>, headers: HeaderMap) -> Reply<Response> {
    follow(app, &resume, &headers, |entry| json!(entry))
}

/// The same with each event's own fields beside its `type`, in the Orchestrator's words.
#[utoipa::path(get, path = "/logs", params(Resume), responses((status = 200, content_type = "text/event-stream", body = String)))]
async fn logs(State(app): State<App>, Query(resume): Query<Resume>, headers: HeaderMap) -> Reply<Response> {
    follow(app, &resume, &headers, |entry| {
        let kind = match (entry.source, entry.kind.as_str()) {
            (LoopKind::Learn, "loop_started") => "autonomous_started",
            (LoopKind::Learn, "loop_stopped") => "autonomous_stopped",
            (_, kind) => kind,
        };
        let mut data = entry.data.clone();
        (data["type"], data["timestamp"], data["message"]) =
            (json!(kind), json!(entry.at), json!(entry.text));
        data
    })
}

fn follow(app: App, resume: &Resume, headers: &HeaderMap, shape: fn(&Entry) -> Value) -> Reply<Response> {
    let full = |_| Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many event streams are open");
    let place = STREAMS.try_acquire().map_err(full)?;
    let last_seen = headers.get("last-event-id").map(|id| id.to_str().ok().and_then(|id| id.parse().ok()));
    let last_seen =
        last_seen.map(|id| id.ok_or_else(|| Refusal::bad("`Last-Event-ID` is not a number"))).transpose()?;
    let end = app.project.store.journal_end()?;
    let start = last_seen.or(resume.after).unwrap_or(end).min(end);

    let batches = stream::unfold((app, start, place), async |(mut app, seen, place)| {
        let end = *app.journal_end.wait_for(|end| *end > seen).await.ok()?;
        let read = move |app: &App| app.project.store.journal_after(seen, &JournalFilter::default(), BATCH);
        let entries = app.clone().run(read).await.ok()?;
        let seen = entries.last().map_or(end, |last| last.id);
        Some((stream::iter(entries), (app, seen, place)))
    });
    let events = batches
        .flatten()
        .map(move |entry| Event::default().id(entry.id.to_string()).data(shape(&entry).to_string()));
    let opening = stream::iter([Event::default().comment("connected")]);
    Ok(Sse::new(opening.chain(events).map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::default())
        .into_response())
}
