//! A scripted model server on loopback, which ratchet and the real agent CLIs accept.
//!
//! It speaks OpenAI's chat completions and Responses, Anthropic's messages, Gemini and Ollama, whole or
//! streamed. The path of a request decides which.

mod faults;
mod replies;
mod request;
mod step;

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
pub use faults::Fault;
use futures_util::{StreamExt, stream};
pub use request::{Api, Request};
use serde_json::json;
use step::Action;
pub use step::{Step, Usage};
use tokio::runtime::Runtime;

/// Stops when it is dropped.
pub struct ModelServer {
    address: SocketAddr,
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
}

struct Shared {
    answer: Box<dyn Fn(&Request) -> Step + Send + Sync>,
    requests: Mutex<Vec<Request>>,
}

impl ModelServer {
    /// Answers with one step after another; the last repeats for ever.
    ///
    /// If the script calls a tool, a request that offers none (a CLI asking for a title) uses no step.
    pub fn script(steps: impl IntoIterator<Item = Step>) -> Self {
        let steps: Vec<_> = steps.into_iter().collect();
        let calls_tools = steps.iter().any(|step| matches!(step.action, Action::Tool { .. }));
        let used = AtomicUsize::new(0);
        Self::answering(move |request| {
            if calls_tools && !request.offers_tools() {
                return Step::text("A side answer.");
            }
            steps[used.fetch_add(1, Ordering::SeqCst).min(steps.len() - 1)].clone()
        })
    }

    /// Answers with whatever `answer` makes of each request. It may block, and runs for several at once.
    pub fn answering(answer: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared { answer: Box::new(answer), requests: Mutex::default() });
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let app =
            axum::Router::new().fallback(serve).layer(DefaultBodyLimit::disable()).with_state(shared.clone());
        runtime.spawn(
            axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).into_future(),
        );
        Self { address, shared, runtime: Some(runtime) }
    }

    /// `http://127.0.0.1:PORT`, with no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A `[models.NAME]` table for this server, whose model is also called `name`. More keys may follow.
    pub fn settings(&self, name: &str) -> String {
        format!(
            "[models.{name}]\nprovider = \"openai\"\nmodel = \"{name}\"\nbase_url = \"{}/v1\"\n",
            self.url()
        )
    }

    /// The requests for a reply so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn calls(&self) -> usize {
        self.shared.requests.lock().unwrap().len()
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if uri.path().ends_with("/count_tokens") || uri.path().ends_with(":countTokens") {
        return axum::Json(json!({ "input_tokens": body.len() / 4, "totalTokens": body.len() / 4 }))
            .into_response();
    }
    let Some(request) = Request::read(peer, &uri, &headers, &body) else {
        return (StatusCode::NOT_FOUND, axum::Json(json!({ "error": { "message": "no such endpoint" } })))
            .into_response();
    };
    let serial = {
        let mut requests = shared.requests.lock().unwrap();
        requests.push(request.clone());
        requests.len()
    };
    let step = tokio::task::block_in_place(|| (shared.answer)(&request));
    if !step.delay.is_zero() {
        tokio::time::sleep(step.delay).await;
    }
    let payload = match &step.action {
        Action::Stall => std::future::pending().await,
        Action::Fail(fault) => fault.payload(&request),
        Action::Raw { status, body } => replies::Payload::json(*status, body),
        Action::Text(_) | Action::Tool { .. } => replies::payload(&request, &step, serial),
    };
    let mut response =
        Response::builder().status(payload.status).header("content-type", payload.content_type);
    let headers: std::collections::BTreeMap<_, _> = payload.headers.into_iter().chain(step.headers).collect();
    for (name, value) in headers {
        response = response.header(name, value);
    }
    response.body(if step.cut { half_of(payload.body) } else { payload.body.into() }).unwrap()
}

/// Sends half of `body`, lets it reach the client, and drops the connection.
fn half_of(body: String) -> Body {
    let half = Bytes::copy_from_slice(&body.as_bytes()[..body.len() / 2]);
    Body::from_stream(stream::iter([Ok(half)]).chain(stream::once(async {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Err(io::Error::from(io::ErrorKind::ConnectionAborted))
    })))
}
