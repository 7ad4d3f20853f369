//! Lessons and instincts. The lists are bare arrays, as the Orchestrator's are; `X-Total-Count` has their length.

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use jiff::Timestamp;
use ratchet_core::memory::{
    self, Example, Instinct, InstinctFilter, InstinctId, Lesson, LessonId, NewInstinct, NewLesson, Pruned,
};
use ratchet_core::stats::Tally;
use ratchet_core::store::Page;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::web::App;
use crate::web::request::{Body, Id, PageQuery, Query, Reply};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_lessons, add_lesson))
        .routes(routes!(delete_lesson))
        .routes(routes!(list_instincts, add_instinct))
        .routes(routes!(delete_instinct))
        .routes(routes!(prune_instincts))
        .routes(routes!(group_instincts))
        .routes(routes!(recall))
}

fn listing<T, Shown: From<T> + Serialize>(page: Page<T>) -> impl IntoResponse {
    ([("x-total-count", page.total)], Json(page.items.into_iter().map(Shown::from).collect::<Vec<_>>()))
}

/// Lessons, the most frequent first. Without `limit`, all of them.
#[utoipa::path(get, path = "/lessons", params(PageQuery), responses((status = 200, body = Vec<Lesson>)))]
async fn list_lessons(State(app): State<App>, Query(page): Query<PageQuery>) -> Reply<impl IntoResponse> {
    let paging = page.or_limit(u32::MAX)?;
    app.run(move |app| memory::lessons(&app.project, paging)).await.map(listing::<_, Lesson>)
}

/// Adds a lesson, and its rule on trial. A near-duplicate counts as one more occurrence of the older one.
#[utoipa::path(post, path = "/lessons", request_body = NewLesson, responses((status = 200, body = Lesson)))]
async fn add_lesson(State(app): State<App>, Body(lesson): Body<NewLesson>) -> Reply<Json<Lesson>> {
    app.run(move |app| memory::add_lesson(&app.project, lesson)).await.map(Json)
}

#[derive(Serialize, ToSchema)]
struct Deleted {
    deleted: bool,
    /// The instincts that went with it.
    withdrawn: Vec<InstinctId>,
}

/// Deletes a lesson, and withdraws the instincts that rest on it alone.
#[utoipa::path(delete, path = "/lessons/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_lesson(State(app): State<App>, Id(id): Id<LessonId>) -> Reply<Json<Deleted>> {
    let withdrawn = app.run(move |app| memory::delete_lesson(&app.project, id)).await?;
    Ok(Json(Deleted { deleted: true, withdrawn }))
}

#[derive(Serialize, ToSchema)]
struct InstinctView {
    id: InstinctId,
    pattern: String,
    /// The kind of input that it is recalled for.
    context: String,
    example: Option<Example>,
    tags: Vec<String>,
    state: memory::State,
    confidence: f64,
    /// Paired runs with and without it.
    evidence: Tally,
    lessons: Vec<LessonId>,
    uses: u32,
    successes: u32,
    failures: u32,
    created: Timestamp,
    updated: Timestamp,
}

impl From<Instinct> for InstinctView {
    fn from(instinct: Instinct) -> Self {
        let Instinct { id, pattern, trigger: context, example, tags, state, confidence, lessons, .. } =
            instinct;
        let Instinct { uses, successes, failures, created, updated, .. } = instinct;
        let evidence = instinct.evidence.pairs;
        Self {
            id,
            pattern,
            context,
            example,
            tags,
            state,
            confidence,
            evidence,
            lessons,
            uses,
            successes,
            failures,
            created,
            updated,
        }
    }
}

/// Instincts, the most confident first. Without `limit`, all of them.
#[utoipa::path(get, path = "/instincts", params(PageQuery), responses((status = 200, body = Vec<InstinctView>)))]
async fn list_instincts(State(app): State<App>, Query(page): Query<PageQuery>) -> Reply<impl IntoResponse> {
    let paging = page.or_limit(u32::MAX)?;
    app.run(move |app| memory::instincts(&app.project, InstinctFilter::default(), paging))
        .await
        .map(listing::<_, InstinctView>)
}

/// Adds an instinct that rests on no lesson, on trial.
#[utoipa::path(post, path = "/instincts", request_body = NewInstinct, responses((status = 200, body = InstinctView)))]
async fn add_instinct(
    State(app): State<App>,
    Body(instinct): Body<NewInstinct>,
) -> Reply<Json<InstinctView>> {
    app.run(move |app| memory::add_instinct(&app.project, instinct)).await.map(|added| Json(added.into()))
}

/// Deletes an instinct. Its lessons stay.
#[utoipa::path(delete, path = "/instincts/{id}", params(("id" = String, Path)), responses((status = 200, body = Deleted)))]
async fn delete_instinct(State(app): State<App>, Id(id): Id<InstinctId>) -> Reply<Json<Deleted>> {
    app.run(move |app| memory::delete_instinct(&app.project, id)).await?;
    Ok(Json(Deleted { deleted: true, withdrawn: vec![id] }))
}

/// Removes the instincts that are under 0.2 confidence and at least 30 days old.
#[utoipa::path(post, path = "/instincts/prune", responses((status = 200, body = Pruned)))]
async fn prune_instincts(State(app): State<App>) -> Reply<Json<Pruned>> {
    app.run(|app| memory::prune_instincts(&app.project)).await.map(Json)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SkillGroup {
    theme: String,
    instincts: Vec<InstinctId>,
    suggested_skill_name: String,
    avg_confidence: f64,
}

/// Groups of instincts that could become a skill. It changes nothing.
#[utoipa::path(post, path = "/instincts/evolve", responses((status = 200, body = Vec<SkillGroup>)))]
async fn group_instincts(State(app): State<App>) -> Reply<Json<Vec<SkillGroup>>> {
    let shown = |memory::SkillGroup { theme, instincts, suggested_skill_name, avg_confidence }| SkillGroup {
        theme,
        instincts,
        suggested_skill_name,
        avg_confidence,
    };
    Ok(Json(app.run(|app| memory::skill_groups(&app.project)).await?.into_iter().map(shown).collect()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RecallQuery {
    /// The text that a model is about to be given.
    input: String,
    /// Also recall what this suite taught.
    suite: Option<String>,
    /// The most tokens of instincts; by default `learn.recall_tokens`.
    tokens: Option<u16>,
}

#[derive(Serialize, ToSchema)]
struct Recall {
    instincts: Vec<InstinctView>,
    /// The same as a passage for a prompt.
    prompt: String,
}

/// The instincts that bear on an input, the most relevant first.
#[utoipa::path(get, path = "/api/recall", params(RecallQuery), responses((status = 200, body = Recall)))]
async fn recall(State(app): State<App>, Query(query): Query<RecallQuery>) -> Reply<Json<Recall>> {
    let tokens = query.tokens.map_or(app.project.settings.learn.recall_tokens, u32::from);
    let find = move |app: &App| match &query.suite {
        Some(suite) => memory::recall_for_suite(&app.project, suite, &query.input, tokens),
        None => memory::recall(&app.project, &query.input, tokens),
    };
    let recalled = app.run(find).await?;
    Ok(Json(Recall {
        prompt: recalled.render(),
        instincts: recalled.instincts.into_iter().map(Into::into).collect(),
    }))
}
