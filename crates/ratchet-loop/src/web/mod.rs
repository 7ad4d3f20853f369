//! The HTTP API and the dashboard.

mod api;
mod connections;
mod guard;
mod pages;
mod peer;
mod request;

use std::io::ErrorKind::{AddrInUse, PermissionDenied};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use ratchet_core::engine::{self, Overview, Supervisor};
use ratchet_core::host::Cancel;
use ratchet_core::work::{Board, BoardReader};
use ratchet_core::{Context, Error, Project, Result};
use tokio::sync::watch;

use self::guard::Guard;
use self::request::{Refusal, Reply};

/// How often the journal is looked at for new entries, on behalf of all event streams.
const JOURNAL_POLL: Duration = Duration::from_millis(200);
const MOST_REQUESTS_AT_ONCE: usize = 32;

pub struct Server {
    project: Project,
    listener: TcpListener,
    address: SocketAddr,
    guard: Guard,
}

/// What every route gets.
#[derive(Clone)]
struct App {
    project: Project,
    supervisor: Arc<Supervisor>,
    boards: Arc<BoardReader>,
    /// The id of the journal's newest entry.
    journal_end: watch::Receiver<i64>,
    cancel: Cancel,
}

impl App {
    /// Runs core code, which blocks, off the thread that serves connections.
    async fn run<T: Send + 'static>(
        self,
        action: impl FnOnce(&App) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        let finished = tokio::task::spawn_blocking(move || action(&self)).await;
        Ok(finished.context(|| "the request crashed")??)
    }

    fn board(&self) -> Result<Board> {
        self.boards.load(&self.project)
    }

    fn overview(&self) -> Result<Overview> {
        engine::overview(&self.project, || self.board())
    }
}

impl Server {
    pub fn bind(project: &Project, wanted: SocketAddr) -> Result<Self> {
        let guard = Guard::new(project.host.var(guard::TOKEN_VARIABLE), wanted.ip())?;
        let listener = TcpListener::bind(wanted).map_err(|cause| match cause.kind() {
            AddrInUse => Error::invalid(format!("port {} is in use", wanted.port()))
                .with_hint("choose another with `--port N`, or any free one with `--port 0`"),
            PermissionDenied => Error::invalid(format!("this user may not listen on port {}", wanted.port()))
                .with_hint("choose one above 1023 with `--port N`"),
            _ => Error::invalid(format!("cannot listen on {wanted}"))
                .with_cause(cause)
                .with_hint("check `--host`"),
        })?;
        let address =
            listener.set_nonblocking(true).and(listener.local_addr()).context(|| "cannot listen")?;
        Ok(Self { project: project.clone(), listener, address, guard })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until `cancel`. Open event streams are dropped then, not waited for.
    pub fn run(self, supervisor: Arc<Supervisor>, cancel: &Cancel) -> Result<()> {
        let Self { project, listener, guard, .. } = self;
        let (publish_end, journal_end) = watch::channel(project.store.journal_end()?);
        let app = App {
            project: project.clone(),
            supervisor,
            boards: Arc::default(),
            journal_end,
            cancel: cancel.clone(),
        };
        let router = api::router()
            .merge(pages::router())
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "no such route; /openapi.json lists them"))
            .method_not_allowed_fallback(async || {
                Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
            })
            .layer(DefaultBodyLimit::max(request::LARGEST_BODY))
            .layer(from_fn_with_state(guard, guard::admit))
            .with_state(app);
        let watch_journal = async {
            while !cancel.is_cancelled() {
                if let Ok(end) = project.store.journal_end() {
                    publish_end.send_if_modified(|known| std::mem::replace(known, end) != end);
                }
                tokio::time::sleep(JOURNAL_POLL).await;
            }
        };
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().max_blocking_threads(MOST_REQUESTS_AT_ONCE).build();
        let served = runtime.context(|| "cannot start the server")?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            tokio::select! {
                never = connections::serve(listener, router) => match never {},
                () = watch_journal => std::io::Result::Ok(()),
            }
        });
        served.context(|| "the server failed")
    }
}
