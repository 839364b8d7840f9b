//! The puppet with the services `api` and `other`.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use windlass_e2e::*;

use crate::fixture::Fixture;
pub use crate::fixture::{PLUGIN, text, wait_for_passes, yaml};

pub const TOKEN: &str = "the-first-credential";

pub struct Services(Fixture);

impl Deref for Services {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.0
    }
}

impl Services {
    pub fn new(prefix: &str) -> Self {
        let services = Self(Fixture::new(prefix));
        services.set_token(TOKEN);
        services
    }

    pub fn set_token(&self, token: &str) {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"},
            "stringData": {"token": token},
        });
        cluster().apply_value(&self.install.namespace, &secret);
    }

    /// Gives both services the same grant, with `more` merged into that of `api`.
    pub fn grant(&self, service: &FakeService, more: Value) {
        let other = json!({
            "url": format!("{}/v1", service.url),
            "allow": ["GET /things/**", "POST /things", "PUT /things/*", "DELETE /things/*"],
            "auth": {"header": "X-API-Key", "secret": "key"},
            "requestsPerSecond": 1000,
            "timeoutSeconds": 170,
        });
        let mut api = other.clone();
        json_patch::merge(&mut api, &more);
        self.set_grants(json!({"services": {"api": api, "other": other}}));
    }

    pub fn set_grants(&self, grants: Value) {
        self.install.config_maps().apply(&json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "puppet.grants"},
            "data": {"grants.yaml": grants.to_string()},
        }));
    }

    /// The `plugin.yaml` for a script in YAML, with `more` merged in.
    pub fn version(&self, script: &str, more: Value) -> String {
        let access = json!({"access": ["read", "send"]});
        let secrets =
            json!({"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "access": ["own"]});
        let mut config = json!({
            "namespaces": [self.namespace],
            "rollout": {"probationSeconds": 0},
            "settings": {
                "manifest": {"services": {"api": access, "other": access}, "uses": [secrets]},
                "script": yaml(&format!("script:\n{script}"))["script"],
                "onFailure": [{"status": {"reason": "${failures.0.reason}"}}],
            },
        });
        json_patch::merge(&mut config, &more);
        config.to_string()
    }

    #[track_caller]
    pub fn run(&self, script: &str) {
        self.install.push(guest("puppet"), PLUGIN, &self.version(script, json!({})));
    }

    #[track_caller]
    pub fn wait_status(&self, name: &str, field: &str, value: impl Into<Value>) {
        let value = value.into();
        self.puppets().wait(name, &format!("{field}: {value}"), |it| it["status"][field] == value);
    }

    #[track_caller]
    pub fn plugin_status(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        self.install.statuses().wait(PLUGIN, what, |it| check(&it["status"]))["status"].take()
    }

    #[track_caller]
    pub fn wait_service(&self, state: &str) -> Value {
        self.plugin_status(state, |status| status["services"][0]["state"] == state)
    }

    pub fn intents(&self) -> Vec<String> {
        let mut names = self.install.config_maps().names();
        names.retain(|name| name.starts_with("puppet.sent."));
        names
    }

    /// All that the host has shown to anyone.
    pub fn shown(&self, host: &Host) -> String {
        let events = |namespace| cluster().objects("events.k8s.io/v1", "events", namespace).list();
        let (ours, hosts) = (events(&self.namespace), events(&self.install.namespace));
        let (status, maps) = (self.install.status(PLUGIN), self.install.config_maps().list());
        json!([host.logs(), host.get("/metrics").body, ours, hosts, status, maps]).to_string()
    }
}

/// What a test shares with its service.
#[derive(Clone, Default)]
pub struct Switch(Arc<AtomicBool>);

impl Switch {
    pub fn set(&self, is_on: bool) {
        self.0.store(is_on, SeqCst);
    }

    pub fn is_on(&self) -> bool {
        self.0.load(SeqCst)
    }

    pub fn wait(&self) {
        wait_until("the test to let the service answer", || self.is_on());
    }
}

/// How many keys wait for a service.
#[track_caller]
pub fn waiting(host: &Host) -> f64 {
    host.metrics().sum("windlass_objects_waiting_for_services", &[])
}

pub fn ok(body: Value) -> ServiceReply {
    ServiceReply::json(200, body)
}
