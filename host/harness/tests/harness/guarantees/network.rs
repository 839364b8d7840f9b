//! The way between the engine and the in-memory cluster, with everything that can go wrong on it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use tokio::sync::watch;
use windlass_cluster::{
    ApiError, Cluster, Collection, Listing, Permission, Request, Served, Verb, WatchStream, Written,
};
use windlass_harness::memory::MemoryCluster;
use windlass_model::{Key, Kind, Resource, Selector};

use super::witness::Witness;

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    None,
    Refused,
    /// Refused with 409 although nothing has changed, as an admission webhook may.
    Conflict,
    RequestLost,
    ReplyLost,
    /// The watch and other people's edits overtake the reply.
    ReplyLate,
    /// The write lands, and the host goes no further.
    Crash,
}

#[derive(Default)]
pub struct Conditions {
    /// What becomes of each of the next writes.
    pub mishaps: VecDeque<Mishap>,
    /// Kinds whose watches hold their events back.
    pub lagging: Vec<&'static str>,
    /// A kind that can be neither listed nor watched.
    pub unreadable: Option<&'static str>,
    /// A kind to which every write is refused.
    pub unwritable: Option<&'static str>,
    /// A write has met [`Mishap::Crash`].
    pub has_crashed: bool,
}

#[derive(Clone)]
pub struct Network {
    pub server: MemoryCluster,
    pub conditions: watch::Sender<Conditions>,
    pub witness: Arc<Witness>,
}

async fn a_moment() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

impl Network {
    fn check_readable(&self, collection: &Collection) -> Result<(), ApiError> {
        match self.conditions.borrow().unreadable == Some(&collection.resource.kind.kind) {
            true => Err(ApiError::new(503, "ServiceUnavailable", "injected")),
            false => Ok(()),
        }
    }

    async fn deliver(&self, request: Request) -> Result<Written, ApiError> {
        if let Verb::Create(body) = &request.verb
            && let Some(order) = body["metadata"]["labels"]["order"].as_str()
        {
            let tickets = Collection::all(request.resource.clone())
                .matching(Selector::default().and("order", order));
            let existing = self.server.list(&tickets).await?.objects;
            self.witness.require(existing.is_empty(), || {
                format!("2: a second Ticket was created beside {existing:?}")
            });
        }
        let written = self.server.write(request).await?;
        written.object.iter().for_each(|object| self.witness.stored(object));
        Ok(written)
    }
}

#[async_trait]
impl Cluster for Network {
    /// Every account may do anything, so that only the engine keeps the plugin within its reach.
    fn impersonate(&self, _: &str) -> Arc<dyn Cluster> {
        Arc::new(self.clone())
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Served>, ApiError> {
        self.server.discover(kind).await
    }

    async fn allowed(&self, permission: &Permission) -> Result<bool, ApiError> {
        self.server.allowed(permission).await
    }

    /// The list is already old when it arrives.
    async fn list(&self, collection: &Collection) -> Result<Listing, ApiError> {
        self.check_readable(collection)?;
        let listing = self.server.list(collection).await;
        a_moment().await;
        listing
    }

    async fn watch(
        &self,
        collection: &Collection,
        resource_version: u64,
    ) -> Result<WatchStream, ApiError> {
        self.check_readable(collection)?;
        let (conditions, kind) =
            (self.conditions.subscribe(), collection.resource.kind.kind.clone());
        let events = self.server.watch(collection, resource_version).await?.then(move |event| {
            let (mut conditions, kind) = (conditions.clone(), kind.clone());
            async move {
                let _ = conditions
                    .wait_for(|conditions| !conditions.lagging.contains(&kind.as_str()))
                    .await;
                event
            }
        });
        Ok(events.boxed())
    }

    async fn get_text(&self, resource: &Resource, key: &Key) -> Result<Option<String>, ApiError> {
        self.server.get_text(resource, key).await
    }

    async fn write(&self, request: Request) -> Result<Written, ApiError> {
        let kind = request.resource.kind.kind.as_str();
        if kind == "Event" || request.dry_run {
            return self.server.write(request).await;
        }
        self.witness.sending(&request);
        let mut mishap = Mishap::Refused;
        if self.conditions.borrow().unwritable != Some(kind) {
            self.conditions.send_modify(|conditions| {
                mishap = conditions.mishaps.pop_front().unwrap_or(Mishap::None)
            });
        }
        tokio::task::yield_now().await;
        match mishap {
            Mishap::None => self.deliver(request).await,
            Mishap::Refused => Err(ApiError::new(403, "Forbidden", "injected")),
            Mishap::Conflict => Err(ApiError::new(409, "Conflict", "injected")),
            Mishap::RequestLost => Err(ApiError::reply_lost("injected")),
            Mishap::ReplyLost => {
                self.deliver(request).await.and(Err(ApiError::reply_lost("injected")))
            }
            Mishap::Crash => {
                let _ = self.deliver(request).await;
                self.conditions.send_modify(|conditions| conditions.has_crashed = true);
                std::future::pending().await
            }
            Mishap::ReplyLate => {
                let reply = self.deliver(request).await;
                a_moment().await;
                reply
            }
        }
    }
}
