//! Built-in kinds: how their lists and maps merge, who owns what, and which bodies are refused.

use std::collections::BTreeSet;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};
use windlass_cluster::{ApiError, Cluster, Request, Verb};
use windlass_e2e::block_on;
use windlass_model::{Key, Kind};

use super::operations::Draw;
use super::{compare, read, seeds, servers};

const WRITES_PER_SEED: usize = 30;

/// What the server sets by itself on these kinds, in code that its OpenAPI does not show.
#[rustfmt::skip]
const SERVER_SET: &[&str] = &[
    "uid", "resourceVersion", "generation", "creationTimestamp", "status", "replicas", "strategy",
    "revisionHistoryLimit", "progressDeadlineSeconds", "dnsPolicy", "restartPolicy",
    "schedulerName", "securityContext", "terminationGracePeriodSeconds", "imagePullPolicy",
    "terminationMessagePath", "terminationMessagePolicy", "clusterIP", "clusterIPs", "ipFamilies",
    "ipFamilyPolicy", "internalTrafficPolicy", "sessionAffinity", "targetPort", "type",
];

/// Some of the items, in any order.
fn some(draw: &mut Draw, mut items: Vec<Value>) -> Vec<Value> {
    items.retain(|_| draw.chance(55));
    items.shuffle(&mut draw.0);
    items
}

fn container(draw: &mut Draw, name: &str) -> Value {
    let mut variable = |name| json!({"name": name, "value": draw.pick(&["1", "2"])});
    let variables = ["A", "B", "C", "D"].map(&mut variable).to_vec();
    let ports = vec![
        json!({"containerPort": 53}),
        json!({"containerPort": 53, "protocol": "UDP"}),
        json!({"containerPort": 80, "protocol": "TCP", "name": "web"}),
    ];
    let choices = json!({
        "env": [some(draw, variables)], "ports": [some(draw, ports)], "args": [["a"], ["b", "a"]],
        "resources": [{"limits": {"cpu": "1"}}, {"limits": {"memory": "1Gi"}}],
    });
    let mut container = draw.fields(60, choices);
    container["name"] = name.into();
    container["image"] = draw.pick(&["app:1", "app:2"]).into();
    container
}

fn pod_spec(draw: &mut Draw) -> Value {
    let containers = ["app", "proxy", "logs"].map(|name| container(draw, name)).to_vec();
    let init = ["migrate", "seed"].map(|name| container(draw, name)).to_vec();
    let secrets = vec![json!({"name": "a"}), json!({"name": "b"})];
    let choices = json!({
        "initContainers": [some(draw, init)], "imagePullSecrets": [some(draw, secrets)],
        "nodeSelector": [{"zone": "a"}, {"disk": "ssd"}],
        "tolerations": [[{"key": "a", "operator": "Exists"}], [{"key": "b", "operator": "Exists"}]],
    });
    let mut spec = draw.fields(50, choices);
    spec["containers"] = some(draw, containers).into();
    spec
}

fn body(draw: &mut Draw, kind: &str) -> Value {
    let mut body = match kind {
        "Deployment" => json!({"apiVersion": "apps/v1", "spec": {
            "selector": {"matchLabels": {"app": "a"}},
            "template": {"metadata": {"labels": {"app": "a"}}, "spec": pod_spec(draw)},
        }}),
        "Service" => {
            let ports = vec![
                json!({"name": "dns-tcp", "port": 53}),
                json!({"name": "dns", "port": 53, "protocol": "UDP"}),
                json!({"name": "web", "port": 80, "appProtocol": draw.pick(&["http", "h2c"])}),
            ];
            let selector = draw.pick(&[json!({"app": "a"}), json!({"tier": "b"})]);
            json!({"apiVersion": "v1", "spec": {"ports": some(draw, ports), "selector": selector}})
        }
        _ => {
            let secrets = ["a", "b", "c"].map(|name| json!({"name": name})).to_vec();
            let (keyed, atomic) = (some(draw, secrets.clone()), some(draw, secrets));
            json!({"apiVersion": "v1", "secrets": keyed, "imagePullSecrets": atomic})
        }
    };
    let finalizers = ["a", "b", "c"].map(|name| json!(format!("parity.test/{name}"))).to_vec();
    body["kind"] = kind.into();
    body["metadata"] = json!({"name": "a", "finalizers": some(draw, finalizers)});
    body
}

/// A patch replaces lists, and unlike an apply it may repeat a variable.
fn patch(draw: &mut Draw, mut body: Value) -> Verb {
    let variables = body.pointer_mut("/spec/template/spec/containers/0/env");
    if let Some(Value::Array(variables)) = variables.filter(|_| draw.chance(50)) {
        variables.push(json!({"name": "A", "value": "again"}));
    }
    Verb::MergePatch(body)
}

/// Leaves out what the server sets, and the empty structs that it fills in.
fn drop_server_set(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|name, entry| {
            drop_server_set(entry);
            !SERVER_SET.contains(&name.as_str()) && *entry != json!({})
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_server_set),
        _ => {}
    }
}

fn owned_paths(prefix: &str, fields: &Value, paths: &mut BTreeSet<String>) {
    for (step, below) in fields.as_object().into_iter().flatten() {
        if step.strip_prefix("f:").is_none_or(|name| !SERVER_SET.contains(&name)) {
            let path = if step == "." { prefix.to_owned() } else { format!("{prefix} {step}") };
            owned_paths(&path, below, paths);
            paths.extend((*below == json!({})).then_some(path));
        }
    }
}

async fn state(server: &dyn Cluster, request: &Request) -> Value {
    let mut object = read(server, &request.resource, &request.key).await;
    let mut owned = BTreeSet::new();
    for entry in object["metadata"]["managedFields"].take().as_array().into_iter().flatten() {
        owned_paths(entry["manager"].as_str().unwrap(), &entry["fieldsV1"], &mut owned);
    }
    drop_server_set(&mut object);
    json!({"object": object, "owned": owned.iter().map(|path| (path, true)).collect::<Value>()})
}

async fn request(server: &dyn Cluster, namespace: &str, body: &Value, verb: Verb) -> Request {
    let resource = server.discover(&Kind::of(body).unwrap()).await.unwrap().unwrap().resource;
    let key = Key::new(if resource.cluster_scoped { "" } else { namespace }, "a");
    Request::new(resource, key, verb)
}

#[test]
fn lists_sets_and_atomic_maps_merge_with_the_servers_order_and_owners() {
    let mut differences = Vec::new();
    for seed in seeds() {
        let ([real, memory], namespace) = servers();
        let mut draw = Draw(ChaCha8Rng::seed_from_u64(seed));
        for kind in ["Deployment", "Service", "ServiceAccount"] {
            let outcome = block_on(async {
                let mut accepted = 0;
                for step in 0..WRITES_PER_SEED {
                    let body = body(&mut draw, kind);
                    let manager = draw.pick(&["ann", "ann", "bob", "bob", "patcher"]);
                    let verb = match manager {
                        "patcher" => patch(&mut draw, body.clone()),
                        _ => Verb::Apply(body.clone()),
                    };
                    let request = request(&*real, &namespace, &body, verb).await;
                    let request = Request { manager: manager.into(), ..request };
                    // Only a real server knows that a Pod needs a container, or a Service a port.
                    if real.write(request.clone()).await.is_err() {
                        continue;
                    }
                    accepted += 1;
                    memory.write(request.clone()).await.unwrap();
                    let context =
                        format!("seed {seed}, write {step}: {}", super::describe(&request));
                    let expected = state(&*real, &request).await;
                    compare(&expected, &state(&*memory, &request).await, &context)?;
                }
                assert!(accepted > WRITES_PER_SEED / 3, "the server refused most of the {kind}s");
                Ok::<_, String>(())
            });
            differences.extend(outcome.err());
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn a_body_that_does_not_fit_a_built_in_kind_gets_the_servers_answer() {
    let (servers, namespace) = servers();
    let pod = |container: Value| {
        let mut whole = json!({"name": "app", "image": "app:1"});
        json_patch::merge(&mut whole, &container);
        json!({"kind": "Pod", "spec": {"containers": [whole]}})
    };
    let event = json!({"apiVersion": "v1", "kind": "Event", "name": "a", "uid": "1"});
    let too_large = pod(json!({"ports": [{"containerPort": 1_i64 << 31}]}));
    let misshapen = [
        pod(json!({"env": [{"name": "PORT", "value": 80}]})),
        pod(json!({"ports": [{"containerPort": "80"}]})),
        pod(json!({"ports": [{"containerPort": 80}, {"containerPort": 80, "protocol": "TCP"}]})),
        pod(json!({"env": [{"name": "A"}, {"name": "A"}]})),
        pod(json!({"args": "run"})),
        pod(
            json!({"resources": {"limits": {"cpu": 1}}, "livenessProbe": {"tcpSocket": {"port": "web"}}}),
        ),
        too_large.clone(),
        json!({"kind": "ConfigMap", "metadata": {"ownerReferences": [event]}}),
    ];
    let quantities = json!([
        "1Gi", "1.5", ".5m", "1.", "+1e3", "1E", " 1 ", "Mi", 0.5, "", "1GB", "1K", "1gi", "1 Gi",
        "1e", "1.2.3", "lots", " ", true,
    ]);
    let quantities = quantities.as_array().unwrap().iter();
    let quantities = quantities.map(|size| pod(json!({"resources": {"limits": {"memory": size}}})));
    let times = ["00:00.000000Z", "00:00.000000+01:00", "00:00Z", "00:00.000Z", "60:00.000000Z"];
    let leases = times.map(|time| {
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"renewTime": format!("2024-02-29T10:{time}")}})
    });
    let webhooks = ["", "Cg==", "YWJj\nYQ==\n", "YQ", "${CA}"].map(|bundle| {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "webhooks": [{
                "name": "a.parity.test", "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "clientConfig": {"service": {"namespace": "a", "name": "a"}, "caBundle": bundle},
            }],
        })
    });
    let mut differences = Vec::new();
    for mut body in misshapen.into_iter().chain(quantities).chain(leases).chain(webhooks) {
        body["apiVersion"] = body["apiVersion"].as_str().unwrap_or("v1").into();
        body["metadata"]["name"] = "a".into();
        for (name, verb) in
            [("apply", Verb::Apply(body.clone())), ("create", Verb::Create(body.clone()))]
        {
            let [real, ours] = servers.each_ref().map(|server| {
                block_on(async {
                    let request = request(&**server, &namespace, &body, verb.clone()).await;
                    server.write(Request { dry_run: true, ..request }).await.err()
                })
            });
            // An apply wraps the number round, and the server then refuses what is left of it.
            let wraps = name == "apply" && body["spec"] == too_large["spec"];
            let verdict = |error: &ApiError| (!wraps).then_some(error.code);
            if real.as_ref().map(verdict) != ours.as_ref().map(verdict) {
                differences.push(format!("{name} {body}\n  real: {real:?}\n  ours: {ours:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
