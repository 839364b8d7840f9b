//! The clusters as the accounts that the host under test uses.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_cluster::Cluster;

#[derive(Clone)]
pub struct Accounts {
    /// The host's own, with which it finds the members.
    pub host: Arc<dyn Cluster>,
    pub plugin: Arc<dyn Cluster>,
    pub members: BTreeMap<String, Arc<dyn Cluster>>,
}

impl Accounts {
    /// Those of a host that has yet to be given any right.
    pub fn anonymous(hub: &dyn Cluster) -> Self {
        let nobody = hub.impersonate("system:anonymous");
        Self { host: nobody.clone(), plugin: nobody, members: BTreeMap::new() }
    }
}
