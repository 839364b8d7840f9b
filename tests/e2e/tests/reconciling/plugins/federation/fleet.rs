//! A hub with the three plugins, the members `eu` and `us`, and the sleeping Cluster `cloud`.

use std::thread;

use windlass_e2e::{Install, MemberCluster, Objects, Run, TestCluster, Value};
use windlass_e2e::{condition, json, plugin, repo, wait_until};

pub struct Fleet<'a> {
    hub: &'a TestCluster,
    /// Preferred. Beside a system pod and one for a rollout, it holds 4 replicas.
    pub eu: MemberCluster,
    /// It holds 9.
    pub us: MemberCluster,
    /// It starts out in the hub alone.
    pub namespace: String,
}

impl<'a> Fleet<'a> {
    pub fn start(install: &Install<'a>) -> Self {
        let hub = install.cluster;
        let (eu, us) = thread::scope(|scope| {
            let eu = scope.spawn(MemberCluster::start);
            let us = MemberCluster::start();
            (eu.join().unwrap(), us)
        });
        let fleet = Self { hub, eu, us, namespace: hub.namespace("shop") };
        hub.apply_path("", repo("plugins/cluster-priority/crds"));
        for (name, member, pods, priority) in
            [("eu", &fleet.eu, "6", "1"), ("us", &fleet.us, "10", "2")]
        {
            member.objects("v1", "nodes", "").create(node(pods));
            member.join(install, name);
            fleet.add_cluster(name, priority, "ready");
        }
        fleet.add_cluster("cloud", "3", "offline");
        fleet.eu.objects("v1", "pods", "kube-system").create(pod("dns", "dns"));

        for (name, config) in
            [("cluster-capacity", "settings: {graceSeconds: 2}"), ("cluster-delivery", "")]
        {
            let mut push = install.push_command(plugin(name), name, config);
            push.arg("--grants").arg(repo(format!("plugins/{name}/grants.yaml"))).run().success();
        }
        for name in ["eu", "us"] {
            fleet.skip_settling(name);
        }
        install.push(plugin("cluster-priority"), "cluster-priority", "");
        fleet
    }

    pub fn clusters(&self) -> Objects<'_> {
        self.hub.objects("federation.n6s.io/v1beta1", "clusters", "")
    }

    fn add_cluster(&self, name: &str, priority: &str, state: &str) {
        let annotations =
            json!({"n6s.io/cluster.priority": priority, "n6s.io/cluster.lifecycle.state": state});
        self.clusters().create(json!({
            "apiVersion": "federation.n6s.io/v1beta1", "kind": "Cluster",
            "metadata": {"name": name, "annotations": annotations},
        }));
    }

    /// Nothing is woken until the running clusters have been ready for 30 seconds.
    fn skip_settling(&self, name: &str) {
        let is_ready = |cluster: &Value| condition(cluster, "Ready")["status"] == "True";
        let mut ready = condition(&self.clusters().wait(name, "Ready", is_ready), "Ready").clone();
        ready["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
        self.clusters().patch_status(name, json!({"conditions": [ready]}));
    }

    fn deployments<'c>(&self, cluster: &'c TestCluster) -> Objects<'c> {
        cluster.objects("apps/v1", "deployments", &self.namespace)
    }

    pub fn create(&self, replicas: u64) {
        self.deployments(self.hub).create(json!({
            "metadata": {"name": "web", "labels": {"n6s.io/federated": "true"}},
            "spec": {
                "paused": true,
                "replicas": replicas,
                "strategy": {"rollingUpdate": {"maxSurge": 1}},
                "selector": {"matchLabels": {"app": "web"}},
                "template": pod("", "web"),
            },
        }));
    }

    pub fn scale(&self, replicas: u64) {
        self.deployments(self.hub).patch("web", json!({"spec": {"replicas": replicas}}));
    }

    pub fn delete(&self) {
        self.deployments(self.hub).delete("web");
    }

    pub fn web(&self) -> Option<Value> {
        self.copy_in(self.hub)
    }

    pub fn copy_in(&self, cluster: &TestCluster) -> Option<Value> {
        self.deployments(cluster).try_get("web")
    }

    fn replicas_in(&self, member: &TestCluster) -> Option<u64> {
        self.copy_in(member)?["spec"]["replicas"].as_u64()
    }

    /// The replicas in `eu` and in `us`.
    pub fn copies(&self) -> [Option<u64>; 2] {
        [&self.eu, &self.us].map(|member| self.replicas_in(member))
    }

    fn shows_ready(&self, total: u64) -> bool {
        let label = |web: Value| web["metadata"]["labels"]["n6s.io/ready-replicas"].clone();
        self.web().map(label) == Some(total.to_string().into())
    }

    /// Whether the members have these copies, and the hub shows their total.
    pub fn has(&self, copies: [Option<u64>; 2]) -> bool {
        self.copies() == copies && self.shows_ready(copies.into_iter().flatten().sum())
    }

    #[track_caller]
    pub fn wait_for(&self, copies: [Option<u64>; 2]) {
        wait_until(&format!("eu and us to run {copies:?}"), || {
            self.run_pods();
            self.has(copies)
        });
    }

    #[track_caller]
    pub fn wait_for_us_alone(&self, replicas: u64) {
        wait_until(&format!("us alone to run {replicas}"), || {
            self.run_pods_in(&self.us);
            self.replicas_in(&self.us) == Some(replicas) && self.shows_ready(replicas)
        });
    }

    pub fn run_pods(&self) {
        self.run_pods_in(&self.eu);
        self.run_pods_in(&self.us);
    }

    /// One turn of a member's controllers and kubelet.
    fn run_pods_in(&self, member: &TestCluster) {
        let copy = self.copy_in(member).unwrap_or_default();
        assert_ne!(copy["spec"]["paused"], true);
        let replicas = copy["spec"]["replicas"].as_u64().unwrap_or(0);
        let pods = member.objects("v1", "pods", &self.namespace);
        let wanted: Vec<_> = (0..replicas).map(|index| format!("web-{index}")).collect();
        let present = pods.names();
        for name in present.iter().filter(|name| !wanted.contains(name)) {
            pods.delete(name);
        }
        for name in wanted.iter().filter(|name| !present.contains(name)) {
            pods.create(pod(name, "web"));
        }
        let generation = &copy["metadata"]["generation"];
        if copy["status"]["observedGeneration"] != *generation {
            let status = json!({"status": {
                "observedGeneration": generation, "replicas": replicas, "readyReplicas": replicas,
            }});
            let path = self.deployments(member).path("web/status");
            let reply = member.request("PATCH", &path, Some(&status));
            assert!(reply.is_success() || reply.code == 404, "{reply:?}");
        }
    }
}

fn node(pods: &str) -> Value {
    json!({
        "metadata": {"name": "n1"},
        "status": {
            "capacity": {"pods": pods},
            "allocatable": {"pods": pods},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

fn pod(name: &str, app: &str) -> Value {
    json!({
        "metadata": {"name": name, "labels": {"app": app}},
        "spec": {"containers": [{"name": "app", "image": "nginx:1.27"}]},
    })
}
