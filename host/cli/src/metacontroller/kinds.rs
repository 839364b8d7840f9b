//! Finds the kind behind an `apiVersion` and a `resource`, among built-in kinds and the given CRDs.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_cluster::Served;
use windlass_harness::memory::{built_in_kinds, check_crd, served_versions};
use windlass_input::{Document, Error, Node, nearest};
use windlass_model::names::is_dns_subdomain;

use super::controllers::required;

pub struct Known {
    pub served: Served,
    /// Only a custom kind has one.
    pub schema: Option<Value>,
}

impl Known {
    pub fn api_version(&self) -> &str {
        &self.served.resource.kind.api_version
    }

    pub fn plural(&self) -> &str {
        &self.served.resource.plural
    }
}

pub struct Kinds<'a> {
    pub all: Vec<Known>,
    /// By name.
    pub crds: BTreeMap<&'a str, &'a Document>,
}

pub fn is_crd(document: &Document) -> bool {
    document.value()["kind"] == "CustomResourceDefinition"
}

impl<'a> Kinds<'a> {
    /// Passes over other objects. Of two CRDs with one name, the later counts.
    pub fn with_crds(documents: impl Iterator<Item = &'a Document>) -> Result<Self, Error> {
        let mut crds = BTreeMap::new();
        for document in documents.filter(|it| is_crd(it)) {
            let root = document.root();
            if root.value()["apiVersion"] != "apiextensions.k8s.io/v1" {
                let fix = "no server since Kubernetes 1.22 takes this; use apiextensions.k8s.io/v1";
                return Err(root.closest("apiVersion").error(fix));
            }
            check_crd(root)?;
            let name = root.closest("metadata.name");
            let text = name.value().as_str().filter(|it| is_dns_subdomain(it));
            crds.insert(text.ok_or_else(|| name.error("expected the CRD's name"))?, document);
        }
        let custom = crds.values().flat_map(|crd| served_versions(crd.value()));
        let custom = custom.map(|(served, version)| Known {
            served,
            schema: Some(version["schema"]["openAPIV3Schema"].clone()),
        });
        let built_in = built_in_kinds().map(|served| Known { served, schema: None });
        Ok(Self { all: built_in.chain(custom).collect(), crds })
    }

    pub fn find(&self, api_version: &str, plural: &str) -> Result<&Known, String> {
        let of_version = || self.all.iter().filter(|it| it.api_version() == api_version);
        of_version().find(|it| it.plural() == plural).ok_or_else(|| {
            let elsewhere = self.all.iter().find(|it| it.plural() == plural);
            let hint = match (nearest(plural, of_version().map(Known::plural)), elsewhere) {
                (Some(meant), _) => format!(", or did you mean {meant}?"),
                (None, Some(other)) => format!(", or did you mean {}?", other.api_version()),
                (None, None) => String::new(),
            };
            format!("{plural} of {api_version} is no built-in kind; give its CRD with --crd{hint}")
        })
    }

    /// The kind that a controller's rule names.
    pub fn of_rule(&self, rule: Node<'_>) -> Result<&Known, Error> {
        let api_version: String = required(rule, "apiVersion")?.decode()?;
        let plural: String = required(rule, "resource")?.decode()?;
        self.find(&api_version, &plural).map_err(|problem| rule.error(problem))
    }
}
