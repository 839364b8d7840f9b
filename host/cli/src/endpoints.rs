//! `/healthz`, `/readyz` and `/metrics`. They serve no cluster data.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};

/// Past this the oldest is closed, so that idle clients cannot lock the probes out.
const MAX_CONNECTIONS: usize = 128;
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Endpoints {
    pub registry: Registry,
    pub is_ready: Box<dyn Fn() -> bool + Send + Sync>,
}

/// `:PORT` means every address.
pub async fn listen(address: &str) -> Result<TcpListener> {
    let listener = match address.strip_prefix(':').and_then(|port| port.parse::<u16>().ok()) {
        Some(port) => {
            let any: [SocketAddr; 2] =
                [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
            TcpListener::bind(any.as_slice()).await
        }
        None => TcpListener::bind(address).await,
    };
    listener.with_context(|| {
        format!("cannot listen on {address} (choose another address with --listen HOST:PORT)")
    })
}

impl Endpoints {
    pub async fn serve(self, listener: TcpListener) -> Infallible {
        let endpoints = Arc::new(self);
        let mut connections = JoinSet::new();
        let mut recent = std::collections::VecDeque::<AbortHandle>::new();
        loop {
            let socket = match listener.accept().await {
                Ok((socket, _)) => socket,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection for health or metrics");
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                    continue;
                }
            };
            let endpoints = endpoints.clone();
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(endpoints.answer(request.uri().path())))
            });
            let connection = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(socket), service);
            while connections.try_join_next().is_some() {}
            recent.retain(|connection| !connection.is_finished());
            recent.push_back(
                connections.spawn(tokio::time::timeout(CONNECTION_DEADLINE, connection)),
            );
            if recent.len() > MAX_CONNECTIONS
                && let Some(oldest) = recent.pop_front()
            {
                oldest.abort();
            }
        }
    }

    fn answer(&self, path: &str) -> Response<Full<Bytes>> {
        match path {
            "/healthz" => plain(StatusCode::OK, "ok\n"),
            "/readyz" if (self.is_ready)() => plain(StatusCode::OK, "ok\n"),
            "/readyz" => plain(
                StatusCode::SERVICE_UNAVAILABLE,
                "the plugins have not been loaded yet; see the log\n",
            ),
            "/metrics" => self.metrics(),
            _ => plain(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"),
        }
    }

    fn metrics(&self) -> Response<Full<Bytes>> {
        let mut text = String::new();
        match encode(&mut text, &self.registry) {
            Ok(()) => respond(StatusCode::OK, OPEN_METRICS, text.into()),
            Err(_) => plain(StatusCode::INTERNAL_SERVER_ERROR, "a metric could not be encoded\n"),
        }
    }
}

fn plain(status: StatusCode, text: &'static str) -> Response<Full<Bytes>> {
    respond(status, "text/plain; charset=utf-8", text.into())
}

fn respond(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
