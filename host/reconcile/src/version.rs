//! What the passes of a plugin share, and those of one of its versions.

use crate::gauges::Gauges;
use crate::late_writes::LateWrites;
use crate::metrics::PluginMetrics;
use crate::plan_memory::PlanMemory;
use crate::{Observer, Readers, Reconciler};
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::sync::watch;
use windlass_cluster::Recorder;
use windlass_model::{Event, PrimaryKey, Read};

/// What all of a plugin's passes share.
pub(crate) struct Services {
    pub observers: Vec<Arc<dyn Observer>>,
    pub events: Recorder,
    pub metrics: PluginMetrics,
    pub memory: PlanMemory,
    pub gauges: Mutex<Gauges>,
    pub late_writes: LateWrites,
}

/// What the passes of one version share, from the switch to it.
pub(crate) struct Version {
    pub reconciler: Arc<Reconciler>,
    pub readers: Mutex<Readers>,
    pub services: Arc<Services>,
}

impl Version {
    pub fn new(reconciler: Arc<Reconciler>, services: Arc<Services>) -> Arc<Self> {
        Arc::new(Self { reconciler, readers: Mutex::default(), services })
    }

    pub fn report(&self, event: Option<Event>) {
        event.inspect(|event| self.services.events.record(&self.reconciler.account, event));
    }

    /// An interrupted call runs on to its end, by when the key's next pass may have subscribed.
    pub fn set_reads(&self, key: &PrimaryKey, reads: &[Read], interrupt: &Interrupt) {
        let mut readers = self.readers.lock();
        if interrupt.has_changed().is_ok_and(|changed| !changed) {
            readers.set(key, reads);
        }
    }
}

/// Changes when the key may no longer be this version's, or the plugin is paused. A plan that is
/// being written goes on, and anything short of that is dropped.
pub(crate) type Interrupt = watch::Receiver<()>;
