//! Reads the parts of a request. Whatever is wrong with one is a 4xx in JSON that names the cause.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use ratchet_core::store::Paging;
use ratchet_core::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub const LARGEST_BODY: usize = 256 << 10;
/// How long a client may take over the head of a request, and again over its body.
pub const PATIENCE: Duration = Duration::from_secs(10);
const USUAL_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;

pub type Reply<T> = Result<T, Refusal>;

#[derive(Debug, Serialize, ToSchema)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: String,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Refusal {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into(), hint: None }
    }

    pub fn bad(error: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict | ErrorKind::Interrupted => StatusCode::CONFLICT,
            ErrorKind::Limit => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Outage(_) => StatusCode::FAILED_DEPENDENCY,
            ErrorKind::System => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error: error.to_string(), hint: error.hint().map(str::to_owned) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// A JSON object, whatever the content type says, since plain `curl -d` says form. No body is `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Reply<Self> {
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {PATIENCE:?}"));
        let read = tokio::time::timeout(PATIENCE, Bytes::from_request(request, state)).await.map_err(late)?;
        let bytes = read.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Refusal::new(status, format!("the body is over {} KiB", LARGEST_BODY >> 10))
            }
            status => Refusal::new(status, rejection.body_text()),
        })?;
        let json = match bytes.trim_ascii() {
            [] => b"{}",
            json @ [b'{', ..] => json,
            _ => return Err(Refusal::bad("the body is not a JSON object")),
        };
        let parsed = Json::from_bytes(json).map_err(|rejection| Refusal::bad(rejection.body_text()))?;
        Ok(Self(parsed.0))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let parsed = axum::extract::Query::try_from_uri(&parts.uri);
        parsed.map(|query| Self(query.0)).map_err(|rejection| Refusal::bad(rejection.body_text()))
    }
}

/// The one variable part of the path.
pub struct Id<T = String>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let parsed = axum::extract::Path::from_request_parts(parts, state).await;
        parsed
            .map(|path| Self(path.0))
            .map_err(|rejection| Refusal::new(StatusCode::NOT_FOUND, rejection.body_text()))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// How many items to pass over.
    #[param(maximum = 2147483647)]
    pub offset: Option<u32>,
    /// How many items to return.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

impl PageQuery {
    pub fn paging(&self) -> Reply<Paging> {
        self.or_limit(USUAL_PAGE)
    }

    pub fn or_limit(&self, otherwise: u32) -> Reply<Paging> {
        if self.limit.is_some_and(|limit| !(1..=LARGEST_PAGE).contains(&limit)) {
            return Err(Refusal::bad(format!("`limit` is from 1 to {LARGEST_PAGE}")));
        }
        let offset = self.offset.unwrap_or(0);
        if i32::try_from(offset).is_err() {
            return Err(Refusal::bad("`offset` is past the end of any list"));
        }
        Ok(Paging { offset, limit: self.limit.unwrap_or(otherwise) })
    }
}
