//! The kinds that the deliberately wrong plugins share.

use serde::{Deserialize, Serialize};
use windlass_sdk::{Access, Manifest, Metadata, StringMap, resource};

#[derive(Deserialize)]
pub struct Site {
    pub metadata: Metadata,
    #[serde(default)]
    pub status: SiteStatus,
}
resource!(Site, "test.windlass.dev/v1", "Site", "sites");

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct SiteStatus {
    pub provisioned: bool,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ConfigMap {
    pub metadata: Metadata,
    pub data: StringMap,
}
resource!(ConfigMap, "v1", "ConfigMap", "configmaps");

impl ConfigMap {
    pub fn empty(metadata: Metadata) -> Self {
        Self { metadata, ..Self::default() }
    }
}

pub fn manifest(name: &str, config_maps: Access) -> Manifest {
    Manifest::new(name, "0.1.0")
        .primary::<Site>(&[Access::Status])
        .uses::<ConfigMap>(&[config_maps])
}
