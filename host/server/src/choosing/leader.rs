//! What the leader's plugins share, for one term.

use std::sync::Arc;

use tokio::sync::watch;
use windlass_cluster::{Change, Listener, Recorder, Subscription};

use super::claims::Claims;
use crate::Host;

pub(crate) struct Leader {
    pub host: Arc<Host>,
    pub claims: Claims,
    pub events: Recorder,
    /// Follows the records and their chunks.
    pub saved: [Subscription; 2],
    pub saved_changed: watch::Sender<()>,
    /// Follows the ConfigMaps that may hold grants.
    pub grants: Subscription,
    pub grants_changed: watch::Sender<()>,
}

impl Leader {
    pub fn new(host: Host) -> Self {
        let (engine, sources) = (&host.engine, host.loader.sources());
        let (saved_changed, grants_changed) = (watch::Sender::new(()), watch::Sender::new(()));
        let follow = |collection, changed: &watch::Sender<()>| {
            let wake = Arc::new(Wake(changed.clone()));
            engine.watches.follow(collection, engine.cluster.clone(), wake)
        };
        Self {
            claims: Claims::default(),
            events: Recorder::start(engine.clock.clone(), "windlass.dev/host", &engine.instance),
            saved: sources.records_and_chunks().map(|it| follow(it, &saved_changed)),
            saved_changed,
            grants: follow(sources.possible_grants(), &grants_changed),
            grants_changed,
            host: Arc::new(host),
        }
    }
}

pub(crate) struct Wake(pub watch::Sender<()>);

impl Listener for Wake {
    fn changed(&self, _: &Change) {
        self.0.send_replace(());
    }

    fn health_changed(&self) {
        self.0.send_replace(());
    }
}
