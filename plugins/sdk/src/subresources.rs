//! The steps that write to a subresource, which the kind must list in the manifest.

use serde::Serialize;

use crate::json::encode;
use crate::{Context, Resource};

impl Context<'_> {
    /// Replaces the status of an object read in this call. If it has changed, the plugin runs again.
    pub fn set_status_of<T: Resource>(&self, object: &T, status: &impl Serialize) {
        self.aimed().extended().set_status_of(object.reference(), &encode(status));
    }

    /// Sets the replicas of an object read in this call. If it has changed, the plugin runs again.
    pub fn scale<T: Resource>(&self, object: &T, replicas: u32) {
        self.aimed().extended().scale(object.reference(), replicas);
    }

    /// Evicts a Pod read in this call. A newer one with its name is safe. While a budget refuses,
    /// the write fails with the reason `DisruptionBudget`, and the host tries again.
    pub fn evict<T: Resource>(&self, pod: &T) {
        self.aimed().extended().evict(pod.reference());
    }

    /// Approves or denies a CertificateSigningRequest read in this call, unless it has a verdict.
    pub fn set_approval<T: Resource>(
        &self,
        request: &T,
        approved: bool,
        reason: &str,
        message: &str,
    ) {
        self.aimed().extended().set_approval(request.reference(), approved, reason, message);
    }
}
