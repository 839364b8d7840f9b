//! Which kinds are served: the built-in ones, and those of the stored CRDs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use windlass_cluster::{ApiError, Served};
use windlass_model::{Key, Kind, Resource};

use super::scale_paths::ScalePaths;
use super::schema::Schema;
use super::{builtin, errors};
use crate::values::{items, metadata_text};

pub(super) const NAMESPACES: &str = "namespaces";
pub(super) const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";

/// One version of one kind.
pub(super) struct KindInfo {
    pub resource: Resource,
    /// Such as `deployments.apps`. All versions of a kind share it, and it is the name of a CRD.
    pub stored_as: Arc<str>,
    pub has_status: bool,
    pub has_generation: bool,
    pub scale: Option<ScalePaths>,
    /// The fields that a field selector may name.
    pub selectable: Vec<String>,
    /// The CRD's, so only custom kinds have one.
    pub schema: Option<Schema>,
    /// The paths of the fields that were written to a built-in kind that lacks them.
    pub unknown_fields: Mutex<BTreeSet<String>>,
}

impl KindInfo {
    fn new(Served { resource, status_subresource }: Served, schema: Option<Schema>) -> Self {
        Self {
            stored_as: resource.qualified().into(),
            resource,
            has_status: status_subresource,
            has_generation: true,
            scale: None,
            selectable: Vec::new(),
            schema,
            unknown_fields: Mutex::default(),
        }
    }

    /// `version` is its entry in a CRD's `spec.versions`.
    pub fn custom(served: Served, version: &Value) -> Self {
        let namespace = (!served.resource.cluster_scoped).then_some("metadata.namespace");
        let declared = items(&version["selectableFields"]).iter();
        let declared = declared.filter_map(|field| field["jsonPath"].as_str()?.strip_prefix('.'));
        let selectable = ["metadata.name"].into_iter().chain(namespace).chain(declared);
        Self {
            scale: ScalePaths::of_version(version),
            selectable: selectable.map(str::to_owned).collect(),
            ..Self::new(served, Some(Schema::new(version["schema"]["openAPIV3Schema"].clone())))
        }
    }

    /// The schema, of a custom or a built-in kind.
    pub fn fields(&self) -> &Schema {
        self.schema.as_ref().unwrap_or_else(|| builtin::schemas::of(&self.resource.kind))
    }

    fn unchecked(&self) -> Vec<String> {
        let rules = self.schema.iter().flat_map(Schema::unchecked).map(|rule| {
            format!("only a real server can check the rule `{rule}` of {}", self.stored_as)
        });
        let unknown_fields = self.unknown_fields.lock();
        let fields = unknown_fields.iter().map(|path| {
            format!(
                "Kubernetes {} refuses or drops the field {path}, which its {} does not have{}",
                builtin::RELEASE,
                self.resource.kind.kind,
                self.fields().spelling_advice(path)
            )
        });
        rules.chain(fields).collect()
    }
}

pub(super) struct Kinds(HashMap<Kind, Arc<KindInfo>>);

impl Kinds {
    pub fn built_in() -> Self {
        let mut kinds = Self(HashMap::new());
        for entry in builtin::KINDS {
            let served = entry.served();
            let selectable = builtin::selectable_fields(&served.resource);
            kinds.add(KindInfo {
                has_generation: entry.has_generation(),
                scale: entry.has_scale().then(ScalePaths::built_in),
                selectable: selectable.into_iter().map(str::to_owned).collect(),
                ..KindInfo::new(served, None)
            });
        }
        kinds
    }

    /// A kind that is already served stays as it is.
    pub fn add(&mut self, info: KindInfo) {
        self.0.entry(info.resource.kind.clone()).or_insert(Arc::new(info));
    }

    pub fn find(&self, kind: &Kind) -> Option<Arc<KindInfo>> {
        self.0.get(kind).cloned()
    }

    /// The kind behind the URL that this resource and key would make.
    pub fn at(&self, resource: &Resource, key: &Key) -> Result<Arc<KindInfo>, ApiError> {
        let has_route = |info: &Arc<KindInfo>| {
            let in_scope = match key.namespace() {
                Some(_) => !info.resource.cluster_scoped,
                None => info.resource.cluster_scoped || key.name.is_empty(),
            };
            info.resource.plural == resource.plural && in_scope
        };
        self.find(&resource.kind).filter(has_route).ok_or_else(errors::no_such_resource)
    }

    pub fn install(&mut self, crd: &Value) {
        self.uninstall(metadata_text(crd, "name"));
        for (served, version) in served_versions(crd) {
            self.add(KindInfo::custom(served, version));
        }
    }

    /// A warning for each CEL rule that had to be skipped so far, and each unknown field let through.
    pub fn unchecked(&self) -> BTreeSet<String> {
        self.0.values().flat_map(|info| info.unchecked()).collect()
    }

    pub fn uninstall(&mut self, crd_name: &str) {
        self.0.retain(|_, info| info.schema.is_none() || &*info.stored_as != crd_name);
    }
}

/// Each kind that a CRD serves, with its entry in `spec.versions`.
pub fn served_versions(crd: &Value) -> impl Iterator<Item = (Served, &Value)> {
    let versions = items(&crd["spec"]["versions"]).iter();
    versions.filter(|version| version["served"] == true).map(move |version| {
        let resource = Resource {
            kind: kind_of_version(crd, version),
            plural: crd["spec"]["names"]["plural"].as_str().unwrap_or_default().into(),
            cluster_scoped: crd["spec"]["scope"] == "Cluster",
        };
        let status_subresource = version["subresources"]["status"].is_object();
        (Served { resource, status_subresource }, version)
    })
}

pub(crate) fn kind_of_version(crd: &Value, version: &Value) -> Kind {
    let [group, version, kind] =
        [&crd["spec"]["group"], &version["name"], &crd["spec"]["names"]["kind"]]
            .map(|part| part.as_str().unwrap_or_default());
    Kind::new(format!("{group}/{version}"), kind)
}

/// What is wrong with a CRD, as far as serving it depends on it.
pub(crate) fn crd_faults(crd: &Value) -> Vec<String> {
    let spec = &crd["spec"];
    let mut faults = Vec::new();
    for field in ["group", "scope", "names.kind", "names.plural"] {
        if !field.split('.').fold(spec, |value, name| &value[name]).is_string() {
            faults.push(format!("spec.{field}: Required value"));
        }
    }
    let name = [&spec["names"]["plural"], &spec["group"]]
        .map(|part| part.as_str().unwrap_or_default())
        .join(".");
    if crd["metadata"]["name"] != name {
        faults.push(format!(
            r#"metadata.name: Invalid value: {}: must be spec.names.plural+"."+spec.group"#,
            crd["metadata"]["name"]
        ));
    }
    if spec["scope"].as_str().is_some_and(|scope| scope != "Cluster" && scope != "Namespaced") {
        faults.push(format!(
            r#"spec.scope: Unsupported value: {}: supported values: "Cluster", "Namespaced""#,
            spec["scope"]
        ));
    }
    let versions = items(&spec["versions"]);
    if versions.iter().filter(|version| version["storage"] == true).count() != 1 {
        faults.push(
            "spec.versions: Invalid value: must have exactly one version marked as storage version"
                .into(),
        );
    }
    for (index, version) in versions.iter().enumerate() {
        if !version["schema"]["openAPIV3Schema"].is_object() {
            faults.push(format!("spec.versions[{index}].schema.openAPIV3Schema: Required value"));
        }
    }
    faults
}
