//! What a CustomResourceDefinition says, from a file or from the cluster.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_model::{Kind, Resource};

#[derive(Clone, Copy)]
pub struct Crd<'a>(pub &'a Value);

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl<'a> Crd<'a> {
    pub fn name(self) -> &'a str {
        text(&self.0["metadata"]["name"])
    }

    pub fn group(self) -> &'a str {
        text(&self.0["spec"]["group"])
    }

    pub fn kind(self) -> &'a str {
        text(&self.0["spec"]["names"]["kind"])
    }

    pub fn scope(self) -> &'a str {
        text(&self.0["spec"]["scope"])
    }

    pub fn defines(self, kind: &Kind) -> bool {
        kind.group() == self.group() && kind.kind == self.kind()
    }

    pub fn at(self, version: &str) -> Resource {
        Resource {
            kind: Kind::new(format!("{}/{version}", self.group()), self.kind()),
            plural: text(&self.0["spec"]["names"]["plural"]).into(),
            cluster_scoped: self.scope() == "Cluster",
        }
    }

    /// The names that no other CRD of its group may have.
    pub fn reserved_names(self) -> BTreeSet<String> {
        let (names, kind) = (&self.0["spec"]["names"], self.kind());
        let given = |key: &str| names[key].as_str().map(str::to_owned);
        let short = items(&names["shortNames"]).map(|it| text(it).to_owned());
        let defaulted = [
            given("singular").unwrap_or_else(|| kind.to_lowercase()),
            given("listKind").unwrap_or_else(|| format!("{kind}List")),
        ];
        short.chain(given("plural")).chain(given("kind")).chain(defaulted).collect()
    }

    fn versions(self) -> impl Iterator<Item = &'a Value> {
        items(&self.0["spec"]["versions"])
    }

    pub fn has(self, version: &str) -> bool {
        self.versions().any(|it| it["name"] == version)
    }

    pub fn schema(self, version: &str) -> Option<&'a Value> {
        self.versions().find(|it| it["name"] == version).map(|it| &it["schema"]["openAPIV3Schema"])
    }

    pub fn served(self) -> BTreeSet<&'a str> {
        self.versions().filter(|it| it["served"] == true).map(|it| text(&it["name"])).collect()
    }

    /// The version at which objects are written.
    pub fn storage(self) -> &'a str {
        self.versions().find(|it| it["storage"] == true).map_or("", |it| text(&it["name"]))
    }

    /// The one through which to read objects: the storage version, if that is served.
    pub fn best_served(self) -> Option<&'a str> {
        let served = self.versions().filter(|it| it["served"] == true);
        served.max_by_key(|it| it["storage"] == true).map(|it| text(&it["name"]))
    }

    /// Those at which objects may be stored. A file tells of its storage version alone.
    pub fn stored(self) -> BTreeSet<&'a str> {
        items(&self.0["status"]["storedVersions"]).map(text).chain([self.storage()]).collect()
    }

    /// Those that an object may pass through.
    pub fn in_use(self) -> BTreeSet<&'a str> {
        &self.served() | &self.stored()
    }

    pub fn has_webhook(self) -> bool {
        self.0["spec"]["conversion"]["strategy"] == "Webhook"
    }

    /// One that was made through `v1beta1` may still keep every field, whatever its schemas say.
    pub fn prunes(self) -> bool {
        self.0["spec"]["preserveUnknownFields"] != true
    }

    /// The tool that applies it from a source of its own, and so would undo a change.
    pub fn manager(self) -> Option<&'static str> {
        let (labels, notes) = (&self.0["metadata"]["labels"], &self.0["metadata"]["annotations"]);
        let marks = [
            ("Flux", &labels["kustomize.toolkit.fluxcd.io/name"]),
            ("Argo CD", &notes["argocd.argoproj.io/tracking-id"]),
            ("Helm", &notes["meta.helm.sh/release-name"]),
        ];
        marks.into_iter().find(|(_, mark)| mark.is_string()).map(|(tool, _)| tool)
    }
}
