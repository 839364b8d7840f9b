//! `/healthz`, `/readyz` and `/metrics`. They serve no cluster data.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::any;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};
use tracing::warn;

const LOG: &str = "windlass::endpoints";
/// Past this the oldest is closed, so that idle clients cannot lock the probes out.
const MAX_CONNECTIONS: usize = 128;
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `:PORT` means every address.
pub async fn listen(address: &str) -> io::Result<TcpListener> {
    let Some(port) = address.strip_prefix(':').and_then(|port| port.parse::<u16>().ok()) else {
        return TcpListener::bind(address).await;
    };
    let any: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
    TcpListener::bind(any.as_slice()).await
}

pub(crate) fn routes(
    registry: Registry,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
) -> Router {
    let ready = move || async move {
        let not_yet = "the plugins have not been loaded yet; see the log\n";
        is_ready().then_some("ok\n").ok_or((StatusCode::SERVICE_UNAVAILABLE, not_yet))
    };
    let registry = Arc::new(registry);
    let metrics = move || async move {
        let mut text = String::new();
        encode(&mut text, &registry)
            .map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            .map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "a metric could not be encoded\n"))
    };
    Router::new()
        .route("/healthz", any("ok\n"))
        .route("/readyz", any(ready))
        .route("/metrics", any(metrics))
        .fallback((StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"))
}

/// Not `axum::serve`, which bounds neither the number of connections nor their age.
pub(crate) async fn serve(listener: TcpListener, routes: Router) {
    let (mut connections, mut open) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                warn!(target: LOG, %error, "cannot accept a connection for health or metrics");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                continue;
            }
        };
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes.clone()));
        while connections.try_join_next().is_some() {}
        open.retain(|connection| !connection.is_finished());
        open.push_back(connections.spawn(tokio::time::timeout(CONNECTION_DEADLINE, connection)));
        if open.len() > MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
    }
}
