//! Reads a user's CRDs, and makes them ready to apply.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value, json};
use windlass_harness::memory::check_crd;
use windlass_input::{Error, Node, files};
use windlass_model::webhook::{Converter, crds};
use windlass_model::{KindUse, Manifest};

use super::definition::Crd;
use super::versions::name_clash;
use crate::output::warn;

const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// The first holds when the CRD leaves Git, and the second when its Application is deleted.
const ARGO_KEEPS: [&str; 2] = ["Prune=false", "Delete=false"];
const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Debug)]
pub struct Shipped {
    pub object: Value,
    /// Its file and line.
    pub place: String,
}

impl Shipped {
    pub fn name(&self) -> &str {
        Crd(&self.object).name()
    }
}

pub fn read(paths: &[PathBuf], manifest: &Manifest) -> Result<Vec<Shipped>> {
    let mut found: BTreeMap<String, Shipped> = BTreeMap::new();
    for path in paths {
        let documents = files::objects(std::slice::from_ref(path))?;
        if documents.is_empty() {
            let message = "there is no CRD here; name the file or folder that has the plugin's";
            return Err(Error::new(files::name(path), message).into());
        }
        for node in documents.iter().map(|document| document.root()) {
            let shipped = checked(node, manifest)?;
            let crd = Crd(&shipped.object);
            match found.get(crd.name()) {
                Some(same) if same.object == shipped.object => continue,
                Some(first) => {
                    let (name, place) = (crd.name(), &first.place);
                    let message =
                        format!("{name} is also at {place}, with other content; keep one");
                    return Err(node.error(message).into());
                }
                None => {}
            }
            let mut others = found.values().map(|it| Crd(&it.object));
            if let Some(clash) = others.find_map(|it| name_clash(crd, it)) {
                return Err(node.closest("spec.names").error(clash).into());
            }
            found.insert(crd.name().to_owned(), shipped);
        }
    }
    Ok(found.into_values().collect())
}

fn checked(node: Node, manifest: &Manifest) -> Result<Shipped, Error> {
    let (written, wanted) = (node.value(), crds().kind);
    if written["kind"] != *wanted.kind {
        return Err(node.error(format!(
            "--crd takes only CustomResourceDefinitions, and this is a {}; apply it with kubectl",
            written["kind"].as_str().unwrap_or_default()
        )));
    }
    if written["apiVersion"] != *wanted.api_version {
        let message =
            format!("no cluster serves this any more; rewrite it as {}", wanted.api_version);
        return Err(node.closest("apiVersion").error(message));
    }
    node.check_keys(&["apiVersion", "kind", "metadata", "spec", "status"])?;
    check_crd(node)?;
    check_against(manifest, node)?;
    let mut object = as_shipped(written);
    let crd = Crd(written);
    if Crd(&object).has_webhook() && manifest.webhooks.conversion(&crd.at("v1").kind).is_some() {
        warn(node.closest("spec.conversion").error(
            "this is left out, as the plugin converts the kind and the host sets the webhook",
        ));
        object["spec"].as_object_mut().map(|spec| spec.remove("conversion"));
    }
    Ok(Shipped { object, place: format!("{}:{}", node.file(), node.line()) })
}

/// The host would find the kind missing, and block the version.
fn check_against(manifest: &Manifest, node: Node) -> Result<(), Error> {
    let crd = Crd(node.value());
    let is_meant =
        |used: &&KindUse| crd.defines(&used.kind()) || used.resource().qualified() == crd.name();
    let uses = manifest.all_kinds().filter(is_meant).map(|used| (used.resource(), used.optional));
    for (used, is_optional) in uses {
        let version = used.kind.version();
        let defined = crd.at(version);
        let scope = if used.cluster_scoped { "Cluster" } else { "Namespaced" };
        let (path, expected) = if defined.kind != used.kind {
            ("spec.names.kind", format!("the kind {}", used.kind.kind))
        } else if defined.plural != used.plural {
            ("spec.names.plural", format!("the plural {}", used.plural))
        } else if defined.cluster_scoped != used.cluster_scoped {
            ("spec.scope", format!("the scope {scope}"))
        } else if !is_optional && !crd.served().contains(version) {
            ("spec.versions", format!("{version} to be served"))
        } else {
            continue;
        };
        let message = format!("the plugin's manifest expects {expected}; correct one of the two");
        return Err(node.closest(path).error(message));
    }
    let conversion = manifest.webhooks.conversion(&crd.at("v1").kind);
    let Some(conversion) = conversion else { return Ok(()) };
    if conversion.crd() != crd.name() {
        return Err(node.closest("spec.names.plural").error(format!(
            "the plugin's `webhooks.convert` expects the plural {}; correct one of the two",
            conversion.plural
        )));
    }
    match crd.in_use().into_iter().find(|version| !conversion.has(&crd.at(version).kind)) {
        Some(version) => Err(node.closest("spec.versions").error(format!(
            "the plugin converts this kind, but not its version {version}; add that to `versions` \
             in `webhooks.convert`"
        ))),
        None => Ok(()),
    }
}

/// A CRD with nothing of its life in another cluster, and marked so that no GitOps tool deletes it.
pub fn as_shipped(written: &Value) -> Value {
    let map = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let (metadata, mut spec) = (&written["metadata"], map(&written["spec"]));
    // `None` is the default, so all that stating it can do is undo what the host has set.
    if !Crd(written).has_webhook() || Converter::of(written).is_some() {
        spec.remove("conversion");
    }
    let mut annotations = map(&metadata["annotations"]);
    annotations.remove(LAST_APPLIED);
    annotations.insert(FLUX_PRUNE.into(), "disabled".into());
    let mut kept = Map::from_iter([("name".into(), metadata["name"].clone())]);
    kept.insert("annotations".into(), annotations.into());
    if !map(&metadata["labels"]).is_empty() {
        kept.insert("labels".into(), metadata["labels"].clone());
    }
    let (api_version, kind) = (&written["apiVersion"], &written["kind"]);
    let mut crd = json!({"apiVersion": api_version, "kind": kind, "metadata": kept, "spec": spec});
    keep_argo_options(&mut crd, written);
    crd
}

/// Argo CD has all its options in one annotation, so those of `other` must be carried over.
pub(super) fn keep_argo_options(crd: &mut Value, other: &Value) {
    fn options(crd: &Value) -> impl Iterator<Item = &str> {
        let text = crd["metadata"]["annotations"][ARGO_OPTIONS].as_str().unwrap_or_default();
        text.split(',').map(str::trim).filter(|option| !option.is_empty())
    }
    let mut all: Vec<&str> = Vec::new();
    for option in ARGO_KEEPS.into_iter().chain(options(crd)).chain(options(other)) {
        if !all.iter().any(|it| it.split('=').next() == option.split('=').next()) {
            all.push(option);
        }
    }
    let all = all.join(",");
    crd["metadata"]["annotations"][ARGO_OPTIONS] = all.into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_loses_its_past_and_the_hosts_webhook_and_keeps_other_sync_options() {
        let webhook = json!({"clientConfig": {"url": "https://127.0.0.1/convert/teams"}});
        let exported = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {
                "name": "a.b.io", "uid": "1", "ownerReferences": [{}], "labels": {"a": "b"},
                "annotations": {LAST_APPLIED: "{}", ARGO_OPTIONS: "Prune=confirm, Replace=true"},
            },
            "spec": {"group": "b.io", "conversion": {"strategy": "Webhook", "webhook": webhook}},
            "status": {"storedVersions": ["v1"]},
        });
        let shipped = as_shipped(&exported);
        let annotations =
            json!({ARGO_OPTIONS: "Prune=false,Delete=false,Replace=true", FLUX_PRUNE: "disabled"});
        let metadata = json!({"name": "a.b.io", "labels": {"a": "b"}, "annotations": annotations});
        assert_eq!(shipped["metadata"], metadata);
        assert_eq!(
            (&shipped["spec"], &shipped["status"]),
            (&json!({"group": "b.io"}), &Value::Null)
        );
        assert_eq!(as_shipped(&shipped), shipped);
    }

    #[test]
    fn someone_elses_conversion_webhook_stays() {
        let webhook = json!({"clientConfig": {"service": {"name": "old", "path": "/convert"}}});
        let spec = json!({"conversion": {"strategy": "Webhook", "webhook": webhook}});
        assert_eq!(as_shipped(&json!({"spec": spec}))["spec"], spec);
    }
}
