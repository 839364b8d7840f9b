//! The server's state. The modules that handle requests each add their methods to it.

use std::sync::Arc;

use windlass_cluster::Clock;

use super::kinds::Kinds;
use super::store::Store;

pub(super) struct Server {
    pub clock: Arc<dyn Clock>,
    pub kinds: Kinds,
    pub store: Store,
}
