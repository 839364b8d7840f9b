//! Reads a `grants.yaml`.

use windlass_model::Grants;
use windlass_model::names::is_dns_label;
use windlass_model::service::ServiceGrant;

use crate::read::document_within;
use crate::{Document, Error};

/// `file` is what messages call it. The document is for whoever finds fault with a value later.
pub fn parse(file: &str, bytes: &[u8]) -> Result<(Grants, Document), Error> {
    let advice = "signers can share a trusted root through a YAML anchor";
    let document = document_within(file, bytes, Grants::MAX_BYTES, advice)?;
    let mut grants: Grants = document.root().decode()?;
    if let Some(node) = document.root().get("signers") {
        // Commenting out the last signer must not let every component in.
        let count = grants.signers.get_or_insert_default().len();
        if count > Grants::MAX_SIGNERS {
            let limit = Grants::MAX_SIGNERS;
            return Err(node.error(format!("there are {count}; list at most {limit}")));
        }
    }
    if document.root().get("members").is_some()
        && let Some((path, message)) = grants.members.get_or_insert_default().fault()
    {
        return Err(document.root().closest(&path).error(message));
    }
    if let Some(node) = document.root().get("services") {
        let limit = ServiceGrant::MAX_SERVICES;
        if grants.services.len() > limit {
            return Err(node.error(format!("list at most {limit}")));
        }
    }
    for (name, grant) in &grants.services {
        let at = |path: &str| document.root().closest(&format!("services.{name}{path}"));
        if !is_dns_label(name) {
            let message = "a service's name is lower-case letters, digits and dashes; copy it from \
                           the manifest, which `windlass inspect` shows";
            return Err(at("").error(message));
        }
        grant.check().map_err(|(path, message)| at(&format!(".{path}")).error(message))?;
    }
    if let Some((path, message)) = grants.admission.fault() {
        return Err(document.root().closest(&path).error(message));
    }
    Ok((grants, document))
}
