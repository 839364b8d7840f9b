//! Built-in children that are edited, reordered and cut at random are restored, and then rest.

use crate::fixture::*;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use windlass_e2e::*;

/// `WINDLASS_TEST_SEED` tries another.
const SEED: u64 = 1;
/// Each edits every child, in up to three places at once.
const ROUNDS: usize = 25;

/// Every value is in the form in which the server stores it.
const CHILDREN: &str = r#"
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, labels: {app: web, tier: front}, annotations: {note: a}}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    strategy: {type: Recreate}
    template:
      metadata: {labels: {app: web, tier: front}}
      spec:
        nodeSelector: {disk: ssd, zone: a}
        tolerations: [{key: a, operator: Exists}, {key: b, value: c}]
        imagePullSecrets: [{name: first}, {name: second}]
        volumes: [{name: conf, configMap: {name: conf}}, {name: tmp, emptyDir: {}}]
        initContainers: [{name: migrate, image: app}, {name: seed, image: app}]
        containers:
        - name: app
          image: app
          args: [serve, --verbose]
          env:
          - {name: HOST, value: db}
          - {name: URL, value: "postgres://$(HOST)"}
          - {name: KEY, valueFrom: {secretKeyRef: {name: web, key: a}}}
          ports: [{name: http, containerPort: 80}, {name: dns, containerPort: 53, protocol: UDP}]
          volumeMounts: [{name: conf, mountPath: /conf}, {name: tmp, mountPath: /tmp}]
          resources: {limits: {cpu: "2", memory: 512Mi}}
          readinessProbe: {httpGet: {path: /ready, port: 80}, periodSeconds: 5}
        - {name: proxy, image: proxy, livenessProbe: {exec: {command: [check]}}}
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec:
    type: ClusterIP
    sessionAffinity: None
    selector: {app: web, tier: front}
    ports: [{name: http, port: 80, targetPort: 8080}, {name: dns, port: 53}, {name: dns-udp, port: 53, protocol: UDP}]
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: web}
  spec:
    defaultBackend: {service: {name: web, port: {number: 80}}}
    rules: [{host: a.example}, {host: b.example}]
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web}
  spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: web, labels: {app: web}}, data: {a: one, b: two}}
"#;
const PLURALS: [&str; 5] =
    ["deployments", "services", "ingresses", "poddisruptionbudgets", "configmaps"];

/// A member, and what takes its place in the map that it is in.
const RIVALS: &str = r#"
value: {valueFrom: {fieldRef: {fieldPath: metadata.name}}}
valueFrom: {value: plain}
secretKeyRef: {configMapKeyRef: {name: a, key: b}}
httpGet: {tcpSocket: {port: 81}}
exec: {grpc: {port: 81}}
configMap: {emptyDir: {}}
emptyDir: {secret: {secretName: a}}
strategy: {strategy: {type: RollingUpdate}}
type: {type: NodePort}
sessionAffinity: {sessionAffinity: ClientIP}
service: {resource: {apiGroup: a.example, kind: Bucket, name: a}}
number: {name: http}
minAvailable: {maxUnavailable: 1}
data: {binaryData: {a: YQ==}}
"#;

/// The JSON pointer of every part of `value`.
fn parts(value: &Value, pointer: &str) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    let with_own_parts = |(key, value)| {
        let pointer = format!("{pointer}/{key}");
        parts(value, &pointer).into_iter().chain([pointer])
    };
    inner.into_iter().flat_map(with_own_parts).collect()
}

/// Edits one part of `live` that the plugin sets, in a way that the server may well refuse.
fn damage(live: &mut Value, wanted: &Value, random: &mut ChaCha8Rng) -> Option<String> {
    let rivals = yaml(RIVALS);
    let way = *["change", "delete", "reorder", "repeat", "replace"].choose(random)?;
    let mut candidates = parts(wanted, "");
    candidates.retain(|pointer| match (way, live.pointer(pointer)) {
        _ if ["/apiVersion", "/kind", "/metadata", "/metadata/name"].contains(&&**pointer) => false,
        ("change", Some(part)) => part.is_string() || part.is_number(),
        ("reorder" | "repeat", Some(part)) => part.get(1).is_some(),
        ("replace", Some(_)) => {
            pointer.rsplit('/').next().is_some_and(|key| rivals[key].is_object())
        }
        (_, part) => part.is_some(),
    });
    let pointer = candidates.choose(random)?;
    let (parent, key) = pointer.rsplit_once('/')?;
    if ["change", "reorder", "repeat"].contains(&way) {
        match live.pointer_mut(pointer)? {
            Value::String(text) => text.push('0'),
            Value::Array(items) if way == "repeat" => items.push(items.choose(random)?.clone()),
            Value::Array(items) => items.shuffle(random),
            number => *number = (number.as_u64()? + 1).into(),
        }
    } else if let Value::Array(items) = live.pointer_mut(parent)? {
        items.remove(key.parse().ok()?);
    } else {
        let members = live.pointer_mut(parent)?.as_object_mut()?;
        members.remove(key);
        members.extend(
            rivals[key].as_object().filter(|_| way == "replace").cloned().unwrap_or_default(),
        );
    }
    Some(format!("{way} {pointer}"))
}

/// Whether `live` has all of `wanted`, once and in order. An item whose key was changed is another's.
fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, wanted)| live.get(key).is_some_and(|live| contains(live, wanted))),
        (Value::Array(live), Value::Array(wanted)) => {
            let mut rest = live.iter();
            let copies = |wanted| live.iter().filter(|live| contains(live, wanted)).count();
            wanted
                .iter()
                .all(|wanted| copies(wanted) == 1 && rest.any(|live| contains(live, wanted)))
        }
        _ => live == wanted,
    }
}

#[test]
fn children_edited_at_random_are_restored_and_then_quiet() {
    let seed = std::env::var("WINDLASS_TEST_SEED").map_or(SEED, |seed| seed.parse().unwrap());
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let fixture = Fixture::new("random");
    let mut host = fixture.install.host().start();
    let all = yaml(CHILDREN);
    let kinds = Vec::from_iter(all.as_array().unwrap().iter().zip(PLURALS));
    let uses = kinds.iter().map(|(child, plural)| {
        json!({"apiVersion": child["apiVersion"], "kind": child["kind"], "plural": plural, "access": ["own"]})
    });
    let manifest = json!({"uses": Vec::from_iter(uses)});
    fixture
        .push(&json!({"manifest": manifest, "script": [{"apply": "${spec.child}"}]}).to_string());

    // Fresh primaries, since one that is fought over for long is throttled.
    for round in 0..ROUNDS {
        let name = format!("r{}", round / 5);
        let mut edited = Vec::new();
        for (child, plural) in &kinds {
            let (mut wanted, objects) =
                ((*child).clone(), fixture.objects(text(&child["apiVersion"]), plural));
            wanted["metadata"]["name"] = name.as_str().into();
            if objects.try_get(&name).is_none() {
                fixture.puppet(&format!("{name}-{plural}"), &json!({"child": wanted}).to_string());
                objects.wait_exists(&name);
            }
            let theirs = json!({"metadata": {"labels": {"theirs": "1"}}});
            let (edits, stored) = wait_for("an edit that the server accepts", || {
                let mut live = objects.patch(&name, theirs.clone());
                let count = random.random_range(1..=3);
                let edits = Vec::from_iter(
                    (0..count).filter_map(|_| damage(&mut live, &wanted, &mut random)),
                );
                let reply = cluster().request("PUT", &objects.path(&name), Some(&live));
                (reply.is_success() && !contains(&reply.json(), &wanted))
                    .then(|| (edits, reply.json()))
            });
            edited.push((objects, wanted, edits, stored));
        }
        for (objects, wanted, edits, stored) in edited {
            let what = format!("{edits:?} to be undone, with seed {seed}");
            let now = objects.wait(&name, &what, |now| {
                contains(now, &wanted)
                    && now["metadata"]["labels"]["windlass.dev/managed-by"] == PLUGIN
            });
            for pointer in ["/metadata/uid", "/metadata/labels/theirs"] {
                assert_eq!(now.pointer(pointer), stored.pointer(pointer), "{what}");
            }
        }
        wait_for_passes(&host, 0);
    }
    fixture.assert_quiet(&mut host);
}
