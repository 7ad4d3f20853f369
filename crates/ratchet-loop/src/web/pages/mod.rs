//! The dashboard's pages.

use axum::Router;

use super::App;

pub(super) fn router() -> Router<App> {
    Router::new()
}
