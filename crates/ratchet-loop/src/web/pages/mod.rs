//! The dashboard. Pages are rendered whole on the server; a small script fetches them again as the
//! journal moves, and sends their forms to the JSON routes.

mod chart;
mod evolve;
mod learn;
mod overview;
mod show;
mod work;

use askama::Template;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use jiff::Timestamp;
use ratchet_core::store::Paging;
use ratchet_core::{Context, Result};

use super::App;
use super::request::Refusal;

pub(super) fn router() -> Router<App> {
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(overview::page))
        .route("/work", get(work::page))
        .route("/work/tasks/{id}", get(work::task))
        .route("/work/attempts/{id}", get(work::attempt))
        .route("/learn", get(learn::page))
        .route("/evolve", get(evolve::page))
        .route("/evolve/fixes/{id}", get(evolve::fix))
        .route("/assets/app.css", asset("text/css; charset=utf-8", include_str!("../assets/app.css")))
        .route("/assets/app.js", asset("text/javascript; charset=utf-8", include_str!("../assets/app.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
}

/// What every page has around its content.
struct Frame {
    project: String,
    tab: &'static str,
    now: Timestamp,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem {
    frame: Frame,
    refusal: Refusal,
}

/// Renders what `build` makes, or else a page that says what went wrong.
async fn render<T: Template>(
    app: App,
    tab: &'static str,
    build: impl FnOnce(&App, Frame) -> Result<T> + Send + 'static,
) -> Response {
    let rendered = app.run(move |app| {
        let name = app.project.root.file_name().unwrap_or_default().to_string_lossy();
        let frame = || Frame { project: name.to_string(), tab, now: app.project.now() };
        let html = match build(app, frame()).map_err(Refusal::from) {
            Ok(page) => page.render().map(|html| Html(html).into_response()),
            Err(refusal) => {
                let status = refusal.status;
                Problem { frame: frame(), refusal }.render().map(|html| (status, Html(html)).into_response())
            }
        };
        html.context(|| "cannot render the page")
    });
    rendered.await.unwrap_or_else(IntoResponse::into_response)
}

/// Where a list stands among its pages. `key` is its query parameter, which counts pages from 1.
struct Pager {
    key: &'static str,
    page: u32,
    size: u32,
}

impl Pager {
    fn new(key: &'static str, page: Option<u16>, size: u32) -> Self {
        Self { key, page: page.unwrap_or(1).max(1).into(), size }
    }

    fn paging(&self) -> Paging {
        Paging { offset: (self.page - 1) * self.size, limit: self.size }
    }

    fn last(&self, total: &u32) -> u32 {
        total.div_ceil(self.size).max(1)
    }
}
