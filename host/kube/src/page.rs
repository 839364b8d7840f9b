//! Reads one page of a list as it arrives, an object at a time, so that its text is never held
//! whole.

use std::fmt;
use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::timeout;
use windlass_cluster::{ApiError, Intake};
use windlass_model::{Kind, Object};

use crate::reply::{self, Position};
use crate::transport::root_cause;

/// A full page of objects of the largest size that etcd stores is 750 MiB.
const MAX_PAGE_BYTES: usize = 1 << 30;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// A frame is at most 400 KiB.
const FRAMES_AHEAD: usize = 2;

#[derive(Default)]
pub(crate) struct Page {
    pub objects: Vec<Arc<Object>>,
    pub position: Position,
}

pub(crate) async fn read(body: Incoming, kind: Kind, intake: Intake) -> Result<Page, ApiError> {
    let (frames, receiver) = mpsc::channel(FRAMES_AHEAD);
    let parsing = tokio::task::spawn_blocking(move || {
        parse(BufReader::new(Frames { receiver, current: Bytes::new() }), &kind, &intake)
    });
    let mut body = Limited::new(body, MAX_PAGE_BYTES);
    let stalled = |_| ApiError::unreachable("the reply did not end in time");
    while let Some(frame) = timeout(LONGEST_SILENCE, body.frame()).await.map_err(stalled)? {
        let frame = frame.map_err(|error| {
            ApiError::unreachable(format!("the reply broke off: {}", root_cause(&*error)))
        })?;
        if frames.send(frame.into_data().unwrap_or_default()).await.is_err() {
            break;
        }
    }
    drop(frames);
    parsing.await.map_err(ApiError::unreachable)?
}

struct Frames {
    receiver: mpsc::Receiver<Bytes>,
    current: Bytes,
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(frame) = self.receiver.blocking_recv() else { return Ok(0) };
            self.current = frame;
        }
        (&mut self.current).reader().read(buffer)
    }
}

fn parse(text: impl Read, kind: &Kind, intake: &Intake) -> Result<Page, ApiError> {
    let mut reader = PageReader { kind, intake, page: Page::default(), unreadable: None };
    let mut json = serde_json::Deserializer::from_reader(text);
    match json.deserialize_map(&mut reader) {
        Ok(()) => Ok(reader.page),
        Err(_) => Err(reader.unreadable.unwrap_or_else(|| reply::unexpected("a list"))),
    }
}

/// Visits the page, and then its `items`.
struct PageReader<'a> {
    kind: &'a Kind,
    intake: &'a Intake,
    page: Page,
    unreadable: Option<ApiError>,
}

impl<'de> DeserializeSeed<'de> for &mut PageReader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, items: D) -> Result<(), D::Error> {
        items.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut PageReader<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut page: A) -> Result<(), A::Error> {
        while let Some(key) = page.next_key::<String>()? {
            match key.as_str() {
                "items" => page.next_value_seed(&mut *self)?,
                "metadata" => self.page.position = page.next_value()?,
                _ => _ = page.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            match reply::object(item.get(), self.kind) {
                Ok(object) => self.page.objects.extend((self.intake)(object)),
                Err(error) => return Err(serde::de::Error::custom(self.unreadable.insert(error))),
            }
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}
