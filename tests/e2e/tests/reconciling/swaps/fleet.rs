//! Two hundred primaries, each with a Deployment, a ConfigMap and a Secret, and a stand-in for the
//! kubelet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use windlass_e2e::*;
use windlass_model::{Key, StageKeys};

use super::fixture::*;

pub const PRIMARIES: usize = 200;
pub const PERCENT: u32 = 5;
const IMAGES: [&str; 2] = ["web:1", "web:2"];
const ROOM_FOR_PODS: i64 = 3;

/// Positions in the script of [`good`].
pub const DEPLOYMENT: usize = 0;
pub const CONFIG_MAP: usize = 1;
pub const SECRET: usize = 2;
pub const STATUS: usize = 3;

/// The `plugin.yaml` of the version that works, less its namespaces.
pub fn good() -> Value {
    let uses = [
        ("apps/v1", "Deployment", &["own"][..]),
        ("v1", "ConfigMap", &["own", "create"]),
        ("v1", "Secret", &["own"]),
    ];
    let (name, labels) = (json!({"name": "${name}"}), json!({"app": "${name}"}));
    let container =
        json!({"name": "web", "image": IMAGES[0], "resources": {"limits": {"memory": "512Mi"}}});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
    let script = json!([
        {"apply": {"kind": "Deployment", "metadata": name, "spec": spec}},
        {"apply": {"kind": "ConfigMap", "metadata": name, "data": {"colour": "blue"}}},
        {"apply": {"kind": "Secret", "metadata": name, "stringData": {"password": "fixed"}}},
        {"status": {"conditions": [{"type": "Ready", "status": "True"}]}},
        {"prune": true},
    ]);
    json!({
        "settings": scripted(&uses, script),
        "rollout": {"probationSeconds": 0, "stages": [{"percent": PERCENT, "seconds": 3}]},
    })
}

pub fn step(config: &mut Value, position: usize) -> &mut Value {
    &mut config["settings"]["script"][position]
}

pub fn container(config: &mut Value) -> &mut Value {
    &mut step(config, DEPLOYMENT)["apply"]["spec"]["template"]["spec"]["containers"][0]
}

pub struct Fleet {
    pub fixture: Fixture,
    /// The names of the primaries in the first stage.
    pub staged: BTreeSet<String>,
    _host: Host,
}

impl Fleet {
    pub fn new(name: &str) -> Self {
        let fixture = Fixture::new(name);
        let _host = fixture.install.host().start();
        let names: Vec<_> = (0..PRIMARIES).map(|index| format!("site-{index}")).collect();
        names.iter().for_each(|name| fixture.add_puppet(name, json!({})));
        let keys = StageKeys { percent: PERCENT, ..StageKeys::default() };
        let staged = names.into_iter().filter(|name| keys.contains(&Key::new(&fixture.team, name)));
        let fleet = Self { staged: staged.collect(), fixture, _host };
        fleet.fixture.push(&fleet.text(&good()));
        wait_until("every primary to be ready", || {
            let puppets = fleet.fixture.puppets().list();
            puppets.iter().all(|puppet| condition(puppet, "Ready")["status"] == "True")
        });
        fleet.run_pods(true);
        fleet
    }

    pub fn text(&self, config: &Value) -> String {
        self.fixture.config(json!({}), config.clone())
    }

    pub fn objects(&self, api_version: &str, plural: &str) -> Objects<'static> {
        cluster().objects(api_version, plural, &self.fixture.team)
    }

    /// Gives each Deployment the status that it would come to. Pods start only if their image
    /// exists, there is room, and the nodes are up.
    pub fn run_pods(&self, nodes_are_up: bool) {
        let deployments = self.objects("apps/v1", "deployments");
        for deployment in deployments.list() {
            let (spec, before) = (&deployment["spec"], &deployment["status"]);
            let image = text(&spec["template"]["spec"]["containers"][0]["image"]);
            let wanted = spec["replicas"].as_i64().unwrap();
            let start = nodes_are_up && IMAGES.contains(&image);
            let ready = if start { wanted.min(ROOM_FOR_PODS) } else { 0 };
            let generation = &deployment["metadata"]["generation"];
            if before["observedGeneration"] == *generation
                && before["readyReplicas"].as_i64().unwrap_or(0) == ready
            {
                continue;
            }
            let available = if ready == wanted { "True" } else { "False" };
            let status = json!({
                "observedGeneration": generation,
                "replicas": wanted, "updatedReplicas": wanted,
                "readyReplicas": ready, "availableReplicas": ready,
                "conditions": [
                    {"type": "Available", "status": available},
                    {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
                ],
            });
            deployments.patch_status(text(&deployment["metadata"]["name"]), status);
        }
    }

    /// Runs pods until the host has a verdict on the ConfigMap as it is now.
    #[track_caller]
    pub fn verdict(&self) -> Value {
        let under_way = ["Loading", "Shadowing", "Staging"];
        wait_for("a verdict", || {
            let status = self.fixture.status_when("a report", |_| true);
            if status["phase"] == "Staging" {
                self.run_pods(true);
                std::thread::sleep(Duration::from_millis(300));
            }
            (!under_way.contains(&text(&status["phase"]))).then_some(status)
        })
    }

    /// All that the plugin has written.
    pub fn contents(&self) -> BTreeMap<String, Value> {
        let kinds = [
            ("apps/v1", "deployments", "spec"),
            ("v1", "configmaps", "data"),
            ("v1", "secrets", "data"),
            ("test.windlass.dev/v1", "puppets", "status"),
        ];
        let of_kind = |(api_version, plural, field): (&'static str, &'static str, &'static str)| {
            self.objects(api_version, plural).list().into_iter().map(move |object| {
                let name = format!("{plural}/{}", text(&object["metadata"]["name"]));
                (name, json!([object["metadata"]["labels"], object[field]]))
            })
        };
        kinds.into_iter().flat_map(of_kind).collect()
    }

    /// The names of the objects that the plugin has tried to write since the mark.
    pub fn written(&self, mark: &AuditMark<'_>) -> BTreeSet<String> {
        let writes = self.fixture.requests(mark).except("events").writes();
        writes.into_iter().map(|write| write.name).collect()
    }
}
