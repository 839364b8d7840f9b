//! Turns the body of a watch into events.

use std::io::BufRead;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures::Stream;
use hyper::body::{Body, Incoming};
use prometheus_client::metrics::counter::Counter;
use tokio::time::{Instant, Sleep, sleep_until};
use windlass_cluster::{ApiError, WatchEvent};
use windlass_model::Kind;

use crate::reply;
use crate::transport::root_cause;

/// etcd stores at most 1.5 MiB an object by default, which JSON escapes can make six times longer.
const MAX_EVENT_BYTES: usize = 64 << 20;

pub(crate) struct Events {
    /// None once the stream has ended.
    body: Option<Incoming>,
    kind: Kind,
    unread: Bytes,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    /// The server was asked to end the watch then. At any other time, it may be restarting.
    ends_from: Instant,
    give_up: Pin<Box<Sleep>>,
    silent_watches: Counter,
}

impl Events {
    pub fn new(body: Incoming, kind: Kind, ends: Range<Instant>, silent_watches: Counter) -> Self {
        let give_up = Box::pin(sleep_until(ends.end));
        Self {
            body: Some(body),
            kind,
            unread: Bytes::new(),
            partial: Vec::new(),
            ends_from: ends.start,
            give_up,
            silent_watches,
        }
    }

    /// The next event among the bytes that have arrived.
    fn buffered_event(&mut self) -> Option<Result<WatchEvent, ApiError>> {
        let length = (&self.unread[..]).skip_until(b'\n').unwrap_or_default();
        let piece = &self.unread[..length];
        let event = if !piece.ends_with(b"\n") {
            self.partial.extend_from_slice(piece);
            let too_long = || {
                Err(ApiError::undecodable(format!("a watch event is over {MAX_EVENT_BYTES} bytes")))
            };
            (self.partial.len() > MAX_EVENT_BYTES).then(too_long)
        } else if self.partial.is_empty() {
            Some(reply::watch_event(piece, &self.kind))
        } else {
            self.partial.extend_from_slice(piece);
            Some(reply::watch_event(&std::mem::take(&mut self.partial), &self.kind))
        };
        self.unread.advance(length);
        event
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<WatchEvent, ApiError>>> {
        while self.body.is_some() {
            if let Some(event) = self.buffered_event() {
                return Poll::Ready(Some(event));
            }
            // Letting go of the last frame lets hyper use its buffer again.
            self.unread = Bytes::new();
            match self.body.as_mut().map(|body| Pin::new(body).poll_frame(cx)) {
                Some(Poll::Ready(Some(Ok(frame)))) => {
                    self.unread = frame.into_data().unwrap_or_default()
                }
                Some(Poll::Ready(Some(Err(error)))) => {
                    let cause = format!("the watch broke off: {}", root_cause(&error));
                    return Poll::Ready(Some(Err(ApiError::unreachable(cause))));
                }
                Some(Poll::Pending) => {
                    ready!(self.give_up.as_mut().poll(cx));
                    self.silent_watches.inc();
                    tracing::warn!(
                        kind = %self.kind,
                        "the server did not end a watch when asked to; reconnecting"
                    );
                    return Poll::Ready(Some(Err(out_of_step("the watch fell silent"))));
                }
                Some(Poll::Ready(None)) | None => {
                    if (self.ends_from..self.give_up.deadline()).contains(&Instant::now()) {
                        break;
                    }
                    let cause = "the watch did not end at the agreed time";
                    return Poll::Ready(Some(Err(out_of_step(cause))));
                }
            }
        }
        Poll::Ready(None)
    }
}

impl Stream for Events {
    type Item = Result<WatchEvent, ApiError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let event = ready!(self.poll_event(cx));
        if !matches!(event, Some(Ok(_))) {
            self.body = None;
        }
        Poll::Ready(event)
    }
}

/// The kind may have been redefined or the server restored, so resuming could miss changes.
fn out_of_step(cause: &str) -> ApiError {
    ApiError::new(410, "Expired", cause)
}
