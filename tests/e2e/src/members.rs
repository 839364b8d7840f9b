//! A control plane that an install reaches as a member cluster.

use std::ops::Deref;

use rustix::process::Signal;
use serde_json::json;

use crate::cluster::TestCluster;
use crate::install::Install;

/// It has no controller manager: children in a member never rely on the garbage collector.
pub struct MemberCluster(TestCluster);

impl MemberCluster {
    pub fn start() -> Self {
        Self(TestCluster::start_bare())
    }

    /// An administrator's, with everything inline.
    pub fn kubeconfig_text(&self) -> String {
        self.admin_kubeconfig.to_string()
    }

    #[track_caller]
    pub fn join(&self, install: &Install, name: &str) {
        install.add_member(name, &self.kubeconfig_text());
    }

    pub fn stop_api_server(&self) {
        self.tell_launcher(Signal::USR2);
    }

    pub fn start_api_server(&self) {
        self.restart_api_server();
    }
}

impl Deref for MemberCluster {
    type Target = TestCluster;

    fn deref(&self) -> &TestCluster {
        &self.0
    }
}

impl Install<'_> {
    /// Makes or replaces the Secret `<name>-kubeconfig`, labelled `windlass.dev/member=true`.
    #[track_caller]
    pub fn add_member(&self, name: &str, kubeconfig: &str) {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": format!("{name}-kubeconfig"),
                "labels": {"windlass.dev/member": "true"},
            },
            "stringData": {"value": kubeconfig},
        });
        self.cluster.apply_value(&self.namespace, &secret);
    }
}
