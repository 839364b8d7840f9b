//! The rules that a manifest must meet, each with a message that says how.

use crate::manifest::UnknownKeys;
use crate::names::{is_dns_label, is_dns_subdomain, is_qualified_name};
use crate::{Access, KindUse, Manifest};

/// Real manifests are under 4 KiB.
const MAX_BYTES: usize = 256 * 1024;
/// Each kind costs a watch. Large operators use about thirty.
const MAX_KINDS: usize = 64;

/// Only for the message about an unknown key.
const KEYS: &str =
    "name version primary uses serialize independentWrites finalizer resyncSeconds extraRules";
const KIND_KEYS: &str =
    "apiVersion kind plural access clusterScoped statusSubresource selector crossNamespace";
const RULE_KEYS: &str = "apiGroups resources resourceNames verbs";

#[derive(Clone, Debug, thiserror::Error)]
#[error("bad manifest: {0}; correct what the plugin's describe returns, and rebuild it")]
pub struct ManifestError(String);

impl Manifest {
    /// Reads and checks what `describe` returned.
    pub fn parse(json: &str) -> Result<Self, ManifestError> {
        parse(json).map_err(|problem| ManifestError(crate::text::clip(&problem, 600)))
    }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

fn parse(json: &str) -> Result<Manifest, String> {
    require(json.len() <= MAX_BYTES, || format!("it is larger than {MAX_BYTES} bytes"))?;
    let mut reader = serde_json::Deserializer::from_str(json);
    let manifest: Manifest =
        serde_path_to_error::deserialize(&mut reader).map_err(|error| error.to_string())?;
    reader.end().map_err(|error| error.to_string())?;
    check_keys(&manifest)?;
    check(&manifest)?;
    for (index, used) in manifest.kinds().enumerate() {
        check_kind(&manifest, index, used)
            .map_err(|problem| format!("kind {:?}: {problem}", used.kind))?;
    }
    Ok(manifest)
}

/// A guest that counts on a key must not run under a host that would ignore it.
fn check_keys(manifest: &Manifest) -> Result<(), String> {
    let refuse = |path: &str, unknown: &UnknownKeys, known: &str| match unknown.keys().next() {
        None => Ok(()),
        Some(key) => {
            let known = known.replace(' ', "`, `");
            Err(format!("{path}{key}: unknown field `{key}`, expected one of `{known}`"))
        }
    };
    refuse("", &manifest.unknown, KEYS)?;
    manifest.primary.iter().try_for_each(|used| refuse("primary.", &used.unknown, KIND_KEYS))?;
    for (index, used) in manifest.uses.iter().enumerate() {
        refuse(&format!("uses[{index}]."), &used.unknown, KIND_KEYS)?;
    }
    for (index, rule) in manifest.extra_rules.iter().enumerate() {
        refuse(&format!("extraRules[{index}]."), &rule.unknown, RULE_KEYS)?;
    }
    Ok(())
}

fn check(manifest: &Manifest) -> Result<(), String> {
    let Manifest { name, version, .. } = manifest;
    require(name.len() <= 63 && is_dns_subdomain(name), || {
        format!("name {name:?} must be at most 63 lower-case letters, digits, dashes and dots")
    })?;
    require((1..=128).contains(&version.len()) && !version.contains(char::is_control), || {
        "version must be one line of 1 to 128 characters".into()
    })?;
    let kinds = manifest.kinds().count();
    require(kinds > 0, || "it names no kind: add a primary or an entry in uses".into())?;
    require(kinds <= MAX_KINDS, || {
        format!("it names {kinds} kinds, and the limit is {MAX_KINDS}")
    })?;
    require(manifest.resync_seconds != Some(0), || {
        "resyncSeconds must be at least 1, or absent".into()
    })?;
    for rule in &manifest.extra_rules {
        require(
            ![&rule.api_groups, &rule.resources, &rule.verbs].iter().any(|list| list.is_empty()),
            || "each of extraRules needs apiGroups, resources and verbs".into(),
        )?;
    }
    let Some(finalizer) = &manifest.finalizer else {
        return Ok(());
    };
    require(is_qualified_name(finalizer) && finalizer.contains(['.', '/']), || {
        format!("finalizer {finalizer:?} must be a name with a domain, such as example.com/cleanup")
    })?;
    let primary = manifest.primary.as_ref().ok_or("a finalizer needs a primary")?;
    require(primary.selector.is_empty(), || {
        "a primary with a selector cannot take a finalizer, since an object that lost the label \
         would keep it for ever"
            .into()
    })
}

fn check_kind(manifest: &Manifest, index: usize, used: &KindUse) -> Result<(), String> {
    let (group, version) = used.api_version.split_once('/').unwrap_or(("core", &used.api_version));
    require(is_dns_subdomain(group) && is_dns_label(version), || {
        format!("apiVersion {:?} must look like v1 or apps/v1", used.api_version)
    })?;
    require(is_dns_label(&used.kind.to_lowercase()), || {
        "a kind is letters and digits, such as Deployment".into()
    })?;
    require(is_dns_label(&used.plural), || {
        format!("plural {:?} must be in lower case, such as deployments", used.plural)
    })?;
    let same_resource =
        |other: &KindUse| other.kind == used.kind && other.kind().group() == used.kind().group();
    require(!manifest.kinds().take(index).any(same_resource), || {
        "it is listed twice; give it one entry with all its access".into()
    })?;
    if !manifest.is_primary(index) {
        require(!used.access.is_empty(), || {
            "access is empty; ask for read, own, create, patch or delete".into()
        })?;
        require(!used.grants(Access::Status) && used.status_subresource.is_none(), || {
            "status access and statusSubresource are for the primary only".into()
        })?;
    }
    if used.grants(Access::Own) {
        let primary = manifest
            .primary
            .as_ref()
            .ok_or("own needs a primary to be the owner; use create, patch and delete")?;
        require(primary.cluster_scoped || !used.cluster_scoped, || {
            "a namespaced primary cannot own a cluster-scoped kind; use create and delete with \
             crossNamespace"
                .into()
        })?;
    }
    Ok(())
}
