//! The three objects that run the proxy.

use serde::{Deserialize, Serialize};
use windlass_sdk::{Context, Metadata, Result, StringMap, Value, json, resource};

use crate::config::{Config, HEALTH_PATH, HEALTH_PORT, METRICS_PORT, TRAFFIC_PORT};
use crate::kanary::{DestinationStatus, Kanary};
use crate::settings::HaproxyCanary;

pub const PROXY_SUFFIX: &str = "-haproxy";
const PROXY_LABEL: &str = "proxy";
const HASH_ANNOTATION: &str = "kanary.k8s.io/config-hash";
const TRAFFIC_PORT_NAME: &str = "http";
/// Nodes send a terminating pod new connections until they have seen it leave its Service.
const LEAVE_SERVICE_SECONDS: u64 = 5;

pub struct Proxy<'a> {
    namespace: &'a str,
    pub names: DestinationStatus,
    config: Config,
}

impl<'a> Proxy<'a> {
    pub fn new(kanary: &'a Kanary, config: Config) -> Self {
        let Metadata { name, namespace, .. } = &kanary.metadata;
        let names = DestinationStatus {
            config_name: format!("{name}-config"),
            proxy_name: format!("{name}{PROXY_SUFFIX}"),
            service_name: kanary.spec.destination.clone(),
        };
        Self { namespace, names, config }
    }

    fn metadata(&self, name: &str) -> Metadata {
        Metadata::new(self.namespace, name).with_label(PROXY_LABEL, &self.names.proxy_name)
    }

    fn pod_labels(&self) -> Value {
        json!({PROXY_LABEL: self.names.proxy_name})
    }

    pub fn config_map(&self) -> ConfigMap {
        ConfigMap {
            metadata: self.metadata(&self.names.config_name),
            data: [("haproxy.cfg".into(), self.config.text.clone())].into(),
        }
    }

    /// It leaves `replicas` out, so that a person or an autoscaler can set it.
    pub fn deployment(&self, settings: &HaproxyCanary) -> Deployment {
        let mut ports = vec![json!({"name": TRAFFIC_PORT_NAME, "containerPort": TRAFFIC_PORT})];
        if settings.metrics {
            ports.push(json!({"name": "metrics", "containerPort": METRICS_PORT}));
        }
        let container = json!({
            "name": "haproxy",
            "image": settings.image,
            "ports": ports,
            "volumeMounts": [{"name": "ha-cfg", "mountPath": "/usr/local/etc/haproxy", "readOnly": true}],
            "readinessProbe": {"httpGet": {"path": HEALTH_PATH, "port": HEALTH_PORT}},
            "lifecycle": {"preStop": {"sleep": {"seconds": LEAVE_SERVICE_SECONDS}}},
        });
        let grace_seconds = LEAVE_SERVICE_SECONDS + u64::from(settings.drain_seconds);
        let spec = json!({
            "selector": {"matchLabels": self.pod_labels()},
            "template": {
                "metadata": {
                    "labels": self.pod_labels(),
                    "annotations": {HASH_ANNOTATION: self.config.hash},
                },
                "spec": {
                    "containers": [container],
                    "terminationGracePeriodSeconds": grace_seconds,
                    "volumes": [{"name": "ha-cfg", "configMap": {"name": self.names.config_name}}],
                },
            },
        });
        Deployment { metadata: self.metadata(&self.names.proxy_name), spec, ..Default::default() }
    }

    pub fn service(&self) -> Destination {
        Destination {
            metadata: self.metadata(&self.names.service_name),
            spec: json!({
                "type": "ClusterIP",
                "selector": self.pod_labels(),
                "ports": [{"protocol": "TCP", "port": 80, "targetPort": TRAFFIC_PORT_NAME}],
            }),
        }
    }

    /// Whether every pod of the proxy has this config, and one of them takes connections.
    pub fn is_rolled_out(&self, cx: &Context) -> Result<bool> {
        Ok(cx.owned::<Deployment>()?.iter().any(|Deployment { metadata, spec, status }| {
            metadata.name == self.names.proxy_name
                && spec["template"]["metadata"]["annotations"][HASH_ANNOTATION] == self.config.hash
                && status.observed_generation >= metadata.generation
                && status.updated_replicas == status.replicas
                && status.available_replicas >= 1
        }))
    }
}

#[derive(Serialize)]
pub struct ConfigMap {
    metadata: Metadata,
    data: StringMap,
}
resource!(ConfigMap, "v1", "ConfigMap", "configmaps");

#[derive(Serialize)]
pub struct Destination {
    metadata: Metadata,
    spec: Value,
}
resource!(Destination, "v1", "Service", "services");

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Deployment {
    metadata: Metadata,
    spec: Value,
    #[serde(skip_serializing)]
    status: DeploymentStatus,
}
resource!(Deployment, "apps/v1", "Deployment", "deployments");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentStatus {
    observed_generation: i64,
    replicas: i64,
    updated_replicas: i64,
    available_replicas: i64,
}
