//! References to artifacts, and which of them a host may pull.

use oci_spec::distribution::Reference;

use crate::Error;

/// Which registries a host may pull from, and how.
#[derive(Clone, Debug, Default)]
pub struct Registries {
    /// Registries, or paths in them such as `registry.example.com/team`. Empty allows any.
    pub allowed: Vec<String>,
    /// Registries, as `host:port`, that speak plain HTTP. Those on loopback are taken to.
    pub plain_http: Vec<String>,
}

impl Registries {
    /// Whether the reference is well formed and allowed.
    pub fn check(&self, reference: &str) -> Result<(), Error> {
        let parsed = parse(reference)?;
        let place = format!("{}/{}/", parsed.registry(), parsed.repository());
        let covers =
            |allowed: &String| place.starts_with(&format!("{}/", allowed.trim_end_matches('/')));
        if self.allowed.is_empty() || self.allowed.iter().any(covers) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "this host may not pull {reference}; publish it under {}, or have the host's allowed \
             registries widened",
            self.allowed.join(" or ")
        )))
    }
}

pub(super) fn parse(reference: &str) -> Result<Reference, Error> {
    reference.strip_prefix("oci://").unwrap_or(reference).parse().map_err(|error| {
        Error::Invalid(format!(
            "{reference:?} is not an OCI reference ({error}); write it as \
             registry.example.com/team/plugin:tag"
        ))
    })
}
