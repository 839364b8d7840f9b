//! Whether a plugin is called for a primary, and if not, why. The host's own `decide` answers, with
//! a stand-in for the component, so this takes no compiling and no list of the cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use serde_json::json;
use windlass_model::{
    Call, Guest, GuestError, Kind, KindUse, Manifest, Moment, Object, PrimaryKey, Program, Reach,
    Setup, Skip, WriteFailure, decide,
};
use windlass_reconcile::Snapshot;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Called,
    /// The plugin has no say, for this reason, and the host sees to the primary's tracked children.
    CleanedUp(String),
    /// It is none of the plugin's, for this reason.
    Outside(String),
    /// It is the plugin's, which is not called for it now.
    Skipped(Skip),
}

/// A primary, and what a version is told about where to work.
pub struct Case<'a> {
    pub plugin: &'a str,
    pub manifest: &'a Manifest,
    pub reach: &'a Reach,
    pub kind: &'a KindUse,
    pub primary: &'a Arc<Object>,
    /// The Namespace that the primary is in, or is. Only a `namespaceSelector` needs it.
    pub namespace: Option<&'a Arc<Object>>,
}

impl Case<'_> {
    pub fn standing(&self) -> Result<Standing> {
        let manifest = json!(self.manifest).to_string();
        let guest = Arc::new(StandIn { manifest, is_called: AtomicBool::new(false) });
        let name = Some(self.plugin.to_owned());
        let setup = Setup { name, reach: self.reach.clone(), ..Setup::default() };
        let program = Program::describe(guest.clone(), setup)?;
        let namespace = self.namespace.map(|it| (Kind::new("v1", "Namespace"), it.clone()));
        let objects = namespace.into_iter().chain([(self.kind.kind(), self.primary.clone())]);
        let snapshot = Snapshot::of_objects(&program, objects, &[]);
        let key = PrimaryKey::new(self.kind, self.primary.key.clone());
        Ok(match decide(&program, snapshot, &key, Moment::default()) {
            Ok(_) if guest.is_called.load(Ordering::Relaxed) => Standing::Called,
            Ok(_) => Standing::CleanedUp(self.misfit().unwrap_or("it is being deleted".into())),
            Err(Skip::Absent) => {
                Standing::Outside(self.misfit().unwrap_or_else(|| Skip::Absent.to_string()))
            }
            Err(skip) => Standing::Skipped(skip),
        })
    }

    /// The first of the version's namespaces and selectors that leaves the primary out.
    pub fn misfit(&self) -> Option<String> {
        self.misfit_of_namespace().or_else(|| self.misfit_of_object())
    }

    fn misfit_of_object(&self) -> Option<String> {
        let Self { kind, primary, .. } = self;
        if !kind.selector.matches(primary) {
            let selector = &kind.selector;
            return Some(format!("its labels do not match the plugin's selector, {selector}"));
        }
        let fields = &kind.field_selector;
        (!fields.matches(primary))
            .then(|| format!("it does not match the plugin's fieldSelector, {fields}"))
    }

    pub fn misfit_of_namespace(&self) -> Option<String> {
        let Self { reach, kind, primary, .. } = self;
        let home = kind.namespace_of(&primary.key);
        if home == Some(&reach.host_namespace) {
            return Some("no plugin may use the host's own namespace".into());
        }
        if let Some(names) = reach.namespaces.as_ref().filter(|_| !reach.sees(kind, &primary.key)) {
            let names = Vec::from_iter(names.iter().map(|name| name.as_str())).join(", ");
            return Some(format!(
                "the plugin works only in {names}; see `namespaces` in its plugin.yaml"
            ));
        }
        if let Some((home, selector)) = home.zip(reach.selector.as_ref()) {
            let picker = format!("the plugin's namespaceSelector, {selector}");
            match self.namespace {
                Some(namespace) if selector.matches(namespace) => {}
                Some(_) => {
                    return Some(format!("the labels of namespace {home} do not match {picker}"));
                }
                None => return Some(format!("there is no Namespace {home} to match {picker}")),
            }
        }
        None
    }
}

/// Has a manifest, and plans nothing.
struct StandIn {
    manifest: String,
    is_called: AtomicBool,
}

impl Guest for StandIn {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        Ok(self.manifest.clone())
    }

    fn reconcile(&self, _: &mut Call) -> Result<(), GuestError> {
        self.is_called.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}
