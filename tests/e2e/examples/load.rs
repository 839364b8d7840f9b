//! Measures what heavy plugins cost the host and their neighbours. Prints the figures of "Under load" in
//! docs/performance.md. Arguments pick cases by name.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use windlass_e2e::*;

const EDITS: usize = 5;
const GIVE_UP: Duration = Duration::from_secs(60);
const API: &str = "test.windlass.dev/v1";
const CHILD: &str = r#"{apply: {kind: ConfigMap, metadata: {name: "${name}-${index}"}}}"#;

type Case = fn(&TestCluster, &Install, &mut Host) -> String;

fn main() {
    let cases: [(&str, Case); 7] = [
        ("searches", searches),
        ("slots", slots),
        ("backlog", backlog),
        ("spinning", spinning),
        ("plans", plans),
        ("lists", lists),
        ("calls", calls),
    ];
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    for (name, case) in cases {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            let cluster = TestCluster::start_bare();
            cluster.apply_path("", repo("tests/guests/puppet/crds"));
            let install = cluster.install(name);
            let mut host = install.host().elect().start();
            let result = case(&cluster, &install, &mut host);
            let lost = host.logs().matches("no longer leading").count();
            println!("| `{name}` | {result} | Lease lost {lost} times |");
        }
    }
}

/// A plugin with a namespace of its own.
struct Team<'a> {
    namespace: String,
    puppets: Objects<'a>,
}

impl<'a> Team<'a> {
    fn new(install: &Install<'a>, limits: Value) -> Self {
        let namespace = install.cluster.namespace("team");
        let uses = [("v1", "ConfigMap", "configmaps"), ("apps/v1", "Deployment", "deployments")].map(
            |(version, kind, plural)| json!({"apiVersion": version, "kind": kind, "plural": plural, "access": ["read", "own"]}),
        );
        let settings =
            json!({"manifest": {"uses": uses}, "script": [{"status": {"text": "${spec.text}"}}]});
        let config = json!({"namespaces": [namespace], "limits": limits, "settings": settings});
        install.push(guest("puppet"), &namespace, &config.to_string());
        Self { puppets: install.cluster.objects(API, "puppets", &namespace), namespace }
    }

    fn set(&self, name: &str, spec: Value) {
        let puppet =
            json!({"apiVersion": API, "kind": "Puppet", "metadata": {"name": name}, "spec": spec});
        self.puppets.apply(&puppet);
    }

    fn add(&self, count: usize, script: &str) {
        let spec = json!({"script": parse_yaml(script)[0]});
        (0..count).for_each(|index| self.set(&format!("busy-{index}"), spec.clone()));
    }

    /// From an edit of a light primary until its status shows it.
    fn edits(&self) -> String {
        let edit = |round: usize| {
            let started = Instant::now();
            self.set("light", json!({"text": round}));
            while self.puppets.get("light")["status"]["text"] != round
                && started.elapsed() < GIVE_UP
            {
                sleep(Duration::from_millis(10));
            }
            let took = started.elapsed();
            sleep(Duration::from_secs(1));
            took
        };
        let mut times: Vec<_> = (0..EDITS).map(edit).collect();
        times.sort();
        format!("edits: median {:.2?}, slowest {:.2?}", times[EDITS / 2], times[EDITS - 1])
    }
}

fn peak(host: &Host) -> String {
    format!("peak {} MiB", memory_kib(host.pid(), "VmHWM") >> 10)
}

fn slow_webhook<'a>(cluster: &'a TestCluster, team: &Team, seconds: u64) -> Webhook<'a> {
    cluster.webhook(&team.namespace, &["configmaps"]).validating(move |_| {
        sleep(Duration::from_secs(seconds));
        Ok(())
    })
}

fn searches(cluster: &TestCluster, install: &Install, _: &mut Host) -> String {
    let (quiet, busy) = (Team::new(install, json!({})), Team::new(install, json!({})));
    let maps = cluster.objects("v1", "configmaps", &busy.namespace);
    (0..2000)
        .for_each(|map| drop(maps.create(json!({"metadata": {"name": format!("map-{map}")}}))));
    busy.add(
        8,
        r#"[{repeat: 2000, do: [{count: {kind: ConfigMap, labels: {"k${index}": false}}}]}]"#,
    );
    let done = AtomicBool::new(false);
    scope(|threads| {
        threads.spawn(|| {
            for round in (0_usize..).take_while(|_| !done.load(Relaxed)) {
                let name = format!("map-{}", round % 2000);
                maps.patch(&name, json!({"metadata": {"labels": {"k0": round.to_string()}}}));
                sleep(Duration::from_millis(20));
            }
        });
        let result = quiet.edits();
        done.store(true, Relaxed);
        result
    })
}

fn slots(cluster: &TestCluster, install: &Install, _: &mut Host) -> String {
    let [quiet, busy @ ..] = [(); 6].map(|()| Team::new(install, json!({})));
    let _webhooks = busy.each_ref().map(|team| slow_webhook(cluster, team, 8));
    busy.iter().for_each(|team| team.add(64, &format!("[{{repeat: 10, do: [{CHILD}]}}]")));
    quiet.edits()
}

fn backlog(cluster: &TestCluster, install: &Install, host: &mut Host) -> String {
    let team = Team::new(install, json!({}));
    let _webhook = slow_webhook(cluster, &team, 1);
    host.terminate();
    team.add(70, &format!("[{{repeat: 25, do: [{CHILD}]}}]"));
    host.restart();
    cluster.objects("v1", "configmaps", &team.namespace).wait_exists("busy-0-0");
    team.edits()
}

fn spinning(_: &TestCluster, install: &Install, _: &mut Host) -> String {
    let team = Team::new(install, json!({}));
    team.add(20, "[{spin: forever}]");
    team.edits()
}

fn plans(_: &TestCluster, install: &Install, host: &mut Host) -> String {
    let team = Team::new(install, json!({"timeMillis": 30000}));
    let deployment = r#"{kind: Deployment, metadata: {name: "${name}-${index}", labels: {app: web}}, spec: {
        replicas: 0, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {
        containers: [{name: web, image: "registry.example.com/web:1", ports: [{containerPort: 8080}],
        env: [{name: MODE, value: fast}, {name: REGION, value: north}]}]}}}}"#;
    team.add(64, &format!("[{{repeat: 9000, do: [{{apply: {deployment}}}]}}]"));
    sleep(3 * GIVE_UP);
    let calls = host.metrics().sum("windlass_guest_memory_bytes_count", &[]);
    format!("{} with {calls} plans under way", peak(host))
}

fn lists(cluster: &TestCluster, install: &Install, host: &mut Host) -> String {
    let team = Team::new(install, json!({}));
    host.terminate();
    let maps = cluster.objects("v1", "configmaps", &team.namespace);
    for map in 0..300 {
        let data = json!({"text": "x".repeat(1_000_000)});
        maps.create(json!({"metadata": {"name": format!("map-{map}")}, "data": data}));
    }
    host.restart();
    team.edits();
    let first = peak(host);
    cluster.restart_api_server();
    team.edits();
    format!("{first}, and after the restart {}", peak(host))
}

fn calls(_: &TestCluster, install: &Install, host: &mut Host) -> String {
    let [quiet, busy @ ..] = [(); 13].map(|()| Team::new(install, json!({})));
    busy.iter().for_each(|team| team.add(4, "[{allocate: 240}, {spin: forever}]"));
    sleep(GIVE_UP / 2);
    format!("{}, {}", quiet.edits(), peak(host))
}
