//! Accepts connections, and bounds them: they draw on the same file descriptors as the loops.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::request::PATIENCE;

/// Half of the 256 descriptors that macOS gives a process. Further clients wait in the kernel's queue.
pub const MOST_OPEN: usize = 128;
const LARGEST_HEAD: usize = 64 << 10;

pub async fn serve(mut listener: TcpListener, router: Router) -> Infallible {
    let places = Arc::new(Semaphore::new(MOST_OPEN));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEAD);
    loop {
        let place = Arc::clone(&places).acquire_owned().await;
        let (stream, client) = Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let routes = TowerToHyperService::new(router.clone());
        let answer = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(client));
            routes.call(request)
        });
        let connection = http.serve_connection(TokioIo::new(stream), answer);
        tokio::spawn(async move {
            // A client that hangs up or stalls is nobody else's concern.
            let _ = connection.await;
            drop(place);
        });
    }
}
