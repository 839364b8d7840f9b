//! A version of a plugin, described and ready to decide.

use crate::{Call, Guest, GuestError, Key, KindUse, Limits, Manifest, ManifestError, Moment};
use serde_json::{Map, Value};
use smol_str::SmolStr;
use std::{collections::BTreeSet, sync::Arc};

/// The namespace that the host runs in unless told otherwise.
pub const DEFAULT_HOST_NAMESPACE: &str = "windlass-system";

/// The namespaces that a plugin may use. The host's own is never among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reach {
    pub host_namespace: SmolStr,
    /// None means all.
    pub namespaces: Option<BTreeSet<SmolStr>>,
}

impl Default for Reach {
    fn default() -> Self {
        Self::new(DEFAULT_HOST_NAMESPACE, None)
    }
}

impl Reach {
    pub fn new(host_namespace: &str, namespaces: Option<&[String]>) -> Self {
        let usable = |names: &[String]| {
            names.iter().filter(|name| *name != host_namespace).map(SmolStr::new).collect()
        };
        Self { host_namespace: host_namespace.into(), namespaces: namespaces.map(usable) }
    }

    pub fn allows(&self, namespace: &str) -> bool {
        namespace != self.host_namespace
            && self.namespaces.as_ref().is_none_or(|names| names.contains(namespace))
    }

    /// Whether the object is neither in nor is itself a namespace out of reach.
    pub fn sees(&self, used: &KindUse, key: &Key) -> bool {
        match key.namespace() {
            Some(namespace) => self.allows(namespace),
            None => !used.kind().is_namespace() || self.allows(&key.name),
        }
    }
}

/// What the operator decides about a plugin.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// The plugin's name in the cluster; by default the manifest's.
    pub name: Option<String>,
    pub settings: Map<String, Value>,
    pub reach: Reach,
    pub limits: Limits,
}

#[derive(Clone)]
pub struct Program {
    pub name: SmolStr,
    pub guest: Arc<dyn Guest>,
    pub manifest: Arc<Manifest>,
    /// A JSON object, as text.
    pub settings: Arc<str>,
    pub reach: Reach,
    pub limits: Limits,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum DescribeError {
    #[error("the plugin rejects its settings: {0}; correct `settings` in plugin.yaml")]
    Settings(String),
    #[error("the plugin's describe failed: {0}")]
    Failed(GuestError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
}

impl Program {
    /// Calls `describe`, which blocks, and checks the manifest. Its clock and seed are zero, so
    /// that `pack` and the host get the same manifest.
    pub fn describe(guest: Arc<dyn Guest>, setup: Setup) -> Result<Arc<Self>, DescribeError> {
        let settings: Arc<str> = Value::Object(setup.settings).to_string().into();
        let mut call = Call::for_describe(settings.clone(), setup.limits, Moment::default());
        let json = guest.describe(&mut call).map_err(|error| match error {
            GuestError::Permanent(reason) | GuestError::Retry(reason) => {
                DescribeError::Settings(crate::text::clip(&reason, 1000))
            }
            error => DescribeError::Failed(error),
        })?;
        let manifest = Manifest::parse(&json)?;
        let name = setup.name.as_deref().unwrap_or(&manifest.name).into();
        Ok(Arc::new(Self {
            name,
            guest,
            manifest: Arc::new(manifest),
            settings,
            reach: setup.reach,
            limits: setup.limits,
        }))
    }
}
