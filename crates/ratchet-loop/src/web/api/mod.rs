//! The JSON routes, and the OpenAPI document that is generated from them.

mod events;
mod evolve;
mod loops;
mod memory;
mod orchestrator;
mod work;

use std::sync::LazyLock;

use axum::routing::get;
use axum::{Json, Router};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, InfoBuilder, OpenApi, Ref, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};
use utoipa_axum::router::OpenApiRouter;

use super::App;
use super::request::Refusal;

type Routes = OpenApiRouter<App>;

fn routes() -> Routes {
    [loops::routes, work::routes, orchestrator::routes, memory::routes, evolve::routes, events::routes]
        .into_iter()
        .fold(Routes::new(), |all, more| all.merge(more()))
}

pub(super) fn router() -> Router<App> {
    static DOCUMENT: LazyLock<OpenApi> = LazyLock::new(document);
    Router::from(routes()).route("/openapi.json", get(async || Json(&*DOCUMENT)))
}

/// Every route refuses in the same shape, so that is said once, here.
fn document() -> OpenApi {
    let mut document = routes().into_openapi();
    let about = "When the server has a token, send it as `Authorization: Bearer TOKEN`.";
    document.info = InfoBuilder::new()
        .title("Ratchet")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(about))
        .build();
    let components = document.components.get_or_insert_default();
    components.schemas.insert(Refusal::name().into(), Refusal::schema());
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let refusal = ResponseBuilder::new()
        .description("400 bad input or settings; 401 no token; 403 foreign Host or Origin; 404 unknown id; 408 body too slow; 409 not in this state; 413 body too large; 424 the model is unavailable; 429 a budget is spent")
        .content("application/json", Content::new(Some(Ref::from_schema_name(Refusal::name()))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("4XX".to_owned(), refusal.clone().into());
        }
    }
    document
}
