//! Who may approve or sign a CertificateSigningRequest.

use serde_json::Value;
use windlass_cluster::ApiError;
use windlass_model::{Key, Resource, Subresource};

use super::certificates::REQUESTS;
use super::operation::Operation;
use super::rbac::Attempt;
use super::{Server, errors};

impl Server {
    /// The right to the subresource is not enough: it takes one to the request's signer too.
    pub(super) fn authorize_for_signer(
        &self,
        user: Option<&str>,
        operation: &Operation,
        request: &Value,
    ) -> Result<(), ApiError> {
        let Some(live) = operation.live.as_ref().filter(|_| &*operation.info.stored_as == REQUESTS)
        else {
            return Ok(());
        };
        let verb = match operation.request.subresource {
            Some(Subresource::Approval) => "approve",
            Some(Subresource::Status) if request["status"] != live["status"] => "sign",
            _ => return Ok(()),
        };
        let signer = live["spec"]["signerName"].as_str().unwrap_or_default();
        let whole_domain = format!("{}/*", signer.split('/').next().unwrap_or_default());
        let signers = Resource::cluster_scoped("certificates.k8s.io/v1", "Signer", "signers");
        let is_allowed = |name: &str| {
            self.authorize(user, &Attempt::on(verb, &signers, &Key::new("", name))).is_ok()
        };
        if is_allowed(signer) || is_allowed(&whole_domain) {
            return Ok(());
        }
        let cause = format!("user not permitted to {verb} requests with signerName {signer:?}");
        Err(errors::forbidden(REQUESTS, &operation.key.name, cause))
    }
}
