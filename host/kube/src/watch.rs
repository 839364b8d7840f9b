//! Turns the body of a watch into events.

use std::io::BufRead;
use std::ops::Range;
use std::pin::Pin;

use bytes::{Buf, Bytes};
use futures::stream::try_unfold;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use prometheus_client::metrics::counter::Counter;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, Sleep, sleep_until};
use windlass_cluster::{ApiError, WatchEvent, WatchStream};
use windlass_model::Kind;

use crate::transport::root_cause;
use crate::{parse_cache, reply};

/// etcd stores at most 1.5 MiB an object by default, which JSON escapes can make six times longer.
const MAX_EVENT_BYTES: usize = 64 << 20;

pub(crate) struct Watch {
    body: Incoming,
    kind: Kind,
    unread: Bytes,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    /// The server was asked to end the watch then. At any other time, it may be restarting.
    ends_from: Instant,
    give_up: Pin<Box<Sleep>>,
    silent_watches: Counter,
}

impl Watch {
    /// The stream ends at its first error.
    pub fn events(
        body: Incoming,
        kind: Kind,
        ends: Range<Instant>,
        silent_watches: Counter,
    ) -> WatchStream {
        let (ends_from, give_up) = (ends.start, Box::pin(sleep_until(ends.end)));
        let (unread, partial) = (Bytes::new(), Vec::new());
        let watch = Self { body, kind, unread, partial, ends_from, give_up, silent_watches };
        Box::pin(try_unfold(watch, |mut watch| async move {
            Ok(watch.next_event().await?.map(|event| (event, watch)))
        }))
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
            Some(parse(piece, &self.kind))
        } else {
            self.partial.extend_from_slice(piece);
            Some(parse(&std::mem::take(&mut self.partial), &self.kind))
        };
        self.unread.advance(length);
        event
    }

    async fn next_event(&mut self) -> Result<Option<WatchEvent>, ApiError> {
        loop {
            if let Some(event) = self.buffered_event() {
                return event.map(Some);
            }
            // Letting go of the last frame lets hyper use its buffer again.
            self.unread = Bytes::new();
            let frame = tokio::select! {
                biased;
                frame = self.body.frame() => frame,
                () = &mut self.give_up => {
                    self.silent_watches.inc();
                    tracing::warn!(
                        kind = %self.kind,
                        "the server did not end a watch when asked to; reconnecting"
                    );
                    return Err(out_of_step("the watch fell silent"));
                }
            };
            match frame {
                Some(Ok(frame)) => self.unread = frame.into_data().unwrap_or_default(),
                Some(Err(error)) => {
                    let cause = format!("the watch broke off: {}", root_cause(&error));
                    return Err(ApiError::unreachable(cause));
                }
                None if (self.ends_from..self.give_up.deadline()).contains(&Instant::now()) => {
                    return Ok(None);
                }
                None => return Err(out_of_step("the watch did not end at the agreed time")),
            }
        }
    }
}

/// The kind may have been redefined or the server restored, so resuming could miss changes.
fn out_of_step(cause: &str) -> ApiError {
    ApiError::new(410, "Expired", cause)
}

/// One line of a watch.
fn parse(line: &[u8], kind: &Kind) -> Result<WatchEvent, ApiError> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }

    let line = reply::text(line)?;
    // Cutting the envelope off, where it is spelt as the API server spells it, saves a pass.
    let applied = [r#"{"type":"MODIFIED","object":"#, r#"{"type":"ADDED","object":"#]
        .iter()
        .find_map(|envelope| line.strip_prefix(envelope)?.strip_suffix("}\n"));
    if let Some(Ok(object)) = applied.map(|json| parse_cache::object(json, kind)) {
        return Ok(WatchEvent::Applied(object));
    }

    let event: Event = reply::decode(line, "a watch event")?;
    let json = event.object.get();
    match event.r#type {
        "ADDED" | "MODIFIED" => reply::object(json, kind).map(WatchEvent::Applied),
        "DELETED" => reply::object(json, kind).map(WatchEvent::Deleted),
        "BOOKMARK" => reply::position(json).map(WatchEvent::Bookmark),
        _ => {
            let status: Value = reply::decode(json, "a status")?;
            let code = status["code"].as_u64().and_then(|code| code.try_into().ok());
            Err(reply::refusal(code.unwrap_or(500), json.as_bytes()))
        }
    }
}
