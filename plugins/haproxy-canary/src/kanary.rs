//! The Kanary kind.

use serde::{Deserialize, Serialize};
use windlass_sdk::{Condition, IntOrString, Metadata, resource};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Kanary {
    pub metadata: Metadata,
    pub spec: KanarySpec,
    pub status: KanaryStatus,
}
resource!(Kanary, "kanary.k8s.io/v1", "Kanary", "kanaries");

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KanarySpec {
    pub destination: String,
    pub routes: Vec<RouteSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RouteSpec {
    pub weight: i64,
    pub backend: BackendSpec,
}

/// The original controller wrote these back in lower case, so an object may have both spellings.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackendSpec {
    service_name: Option<String>,
    service_port: Option<IntOrString>,
    servicename: Option<String>,
    serviceport: Option<IntOrString>,
}

impl BackendSpec {
    pub fn service(&self) -> &str {
        self.service_name.as_ref().or(self.servicename.as_ref()).map_or("", String::as_str)
    }

    pub fn port(&self) -> Option<&IntOrString> {
        self.service_port.as_ref().or(self.serviceport.as_ref())
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KanaryStatus {
    pub observed_generation: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination_status: Option<DestinationStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub endpoint_statuses: Vec<EndpointStatus>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DestinationStatus {
    pub config_name: String,
    pub proxy_name: String,
    pub service_name: String,
}

/// The capitals are the original controller's.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct EndpointStatus {
    pub service_name: String,
    pub weight: i64,
    pub ips: Vec<String>,
}
