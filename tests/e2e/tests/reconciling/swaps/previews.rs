//! `diff` and `plan` against what `push` then does, on objects that are drawn at random.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use windlass_e2e::*;

use super::fixture::*;

/// `WINDLASS_TEST_SEED` tries another.
const SEED: u64 = 1;
const PRIMARIES: usize = 12;
const KINDS: [(&str, &str, &str); 4] = [
    ("apps/v1", "Deployment", "deployments"),
    ("v1", "Service", "services"),
    ("v1", "ConfigMap", "configmaps"),
    ("test.windlass.dev/v1", "Prop", "props"),
];

/// A member whose name ends in `?` may be left out, as may an item that is `optional`. Of the
/// values under `oneOf`, one is taken.
const CHILDREN: &str = r#"
- metadata: {labels?: {tier: {oneOf: [a, b]}, extra?: x}}
  spec:
    replicas?: {oneOf: [1, 2]}
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web, track?: t}}
      spec:
        nodeSelector?: {disk: ssd, zone?: a}
        tolerations?: [{key: a, operator: Exists}, {optional: true, key: b, value: c}]
        containers:
        - {optional: true, name: first, image: "first:1"}
        - name: app
          image: {oneOf: ["app:1", "app:2"]}
          env?: [{optional: true, name: A, value: a}, {name: B, value: {oneOf: [b, c]}}]
          ports?: [{containerPort: 80}, {optional: true, containerPort: 53, protocol: UDP}]
          resources?: {limits: {memory: {oneOf: [512Mi, 0.5Gi, 1Gi]}, cpu?: "2"}}
          readinessProbe?: {httpGet: {path: /ready, port: 80}, periodSeconds?: 5}
        - {optional: true, name: sidecar, image: sidecar}
- metadata: {annotations?: {note: {oneOf: [a, b]}}}
  spec:
    selector: {app: web, track?: t}
    ports: [{name: http, port: 80, targetPort?: 8080}, {optional: true, name: dns, port: 53}]
- metadata: {}
  data: {kept: {oneOf: ["1", "1.0"]}, legacy?: x}
- metadata: {labels?: {tier: a}}
  spec: {size: {oneOf: [1, 2]}, list?: [a, {oneOf: [b, c]}], nested?: {one: 1, two?: 2}}
"#;

fn draw(template: &Value, random: &mut ChaCha8Rng) -> Value {
    match template {
        Value::Object(members) => match members.get("oneOf").and_then(Value::as_array) {
            Some(values) => values.choose(random).unwrap().clone(),
            None => (members.iter())
                .filter_map(|(name, member)| {
                    let is_kept =
                        name != "optional" && (!name.ends_with('?') || random.random_bool(0.6));
                    is_kept.then(|| (name.trim_end_matches('?'), draw(member, random)))
                })
                .collect(),
        },
        Value::Array(items) => {
            let mut items = items.clone();
            items.retain(|item| item["optional"].is_null() || random.random());
            items.iter().map(|item| draw(item, random)).collect()
        }
        scalar => scalar.clone(),
    }
}

fn children(name: &str, random: &mut ChaCha8Rng) -> Vec<Value> {
    let Value::Array(mut children) = draw(&parse_yaml(CHILDREN)[0], random) else { unreachable!() };
    for (child, (api_version, kind, _)) in children.iter_mut().zip(KINDS) {
        (child["apiVersion"], child["kind"]) = (api_version.into(), kind.into());
        child["metadata"]["name"] = name.into();
    }
    children
}

/// Each child is absent, offered, or an earlier operator's, which may have created or applied it.
fn populate(fixture: &Fixture, random: &mut ChaCha8Rng) {
    for name in (0..PRIMARIES).map(|index| format!("p{index}")) {
        let versions = json!({"v1": children(&name, random), "v2": children(&name, random)});
        fixture.add_puppet(&name, versions);
        let owners = controlled_by(&fixture.puppets().get(&name));
        for (mut child, (api_version, _, plural)) in children(&name, random).into_iter().zip(KINDS)
        {
            let objects = cluster().objects(api_version, plural, &fixture.team);
            let origin = random.random_range(0..5);
            match origin {
                0 => continue,
                1 => child["metadata"]["annotations"]["windlass.dev/adopt"] = "true".into(),
                _ => child["metadata"]["ownerReferences"] = owners.clone(),
            }
            _ = if origin == 2 { objects.apply(&child) } else { objects.create(child) };
            if random.random() {
                let path = format!("{}?fieldManager=person", objects.path(&name));
                let label = json!({"metadata": {"labels": {"theirs": "x"}}});
                assert!(cluster().request("PATCH", &path, Some(&label)).is_success());
            }
        }
    }
}

/// What a person would call the object, with quantities as the server writes them.
fn content(object: &Value) -> Value {
    let mut object: Value = object.to_string().replace("0.5Gi", "512Mi").parse().unwrap();
    let annotations = &mut object["metadata"]["annotations"];
    let mut kept = annotations.as_object().cloned().unwrap_or_default();
    kept.retain(|key, _| !windlass_model::marks::BOOKKEEPING.contains(&key.as_str()));
    let metadata = &object["metadata"];
    let metadata = json!([metadata["labels"], kept, metadata["ownerReferences"]]);
    json!({"metadata": metadata, "spec": object["spec"], "data": object["data"]})
}

fn state(fixture: &Fixture) -> BTreeMap<String, Value> {
    let of_kind = |(api_version, kind, plural): (&'static str, &'static str, &'static str)| {
        let objects = cluster().objects(api_version, plural, &fixture.team).list();
        objects.into_iter().map(move |it| (format!("{kind}/{}", text(&it["metadata"]["name"])), it))
    };
    KINDS.into_iter().flat_map(of_kind).collect()
}

/// Whether `real` is `shown`, but for members that were not there before: the server's defaults.
fn is_as_shown(shown: &Value, real: &Value, before: &Value) -> bool {
    match (shown, real) {
        (Value::Object(shown), Value::Object(real)) => {
            shown.keys().all(|key| real.contains_key(key))
                && real.iter().all(|(key, real)| match shown.get(key) {
                    Some(shown) => is_as_shown(shown, real, &before[key]),
                    None => before.get(key).is_none(),
                })
        }
        (Value::Array(shown), Value::Array(real)) => {
            let earlier = |at: usize| {
                let mut items = before.as_array().into_iter().flatten();
                let name = &real[at]["name"];
                if name.is_null() { before.get(at) } else { items.find(|it| it["name"] == *name) }
            };
            let agrees =
                |at: usize| is_as_shown(&shown[at], &real[at], earlier(at).unwrap_or(&Value::Null));
            shown.len() == real.len() && (0..real.len()).all(agrees)
        }
        _ => shown == real,
    }
}

fn by_target<'a>(writes: impl IntoIterator<Item = &'a Value>) -> BTreeMap<String, Value> {
    let name = |target: &Value| format!("{}/{}", text(&target["kind"]), text(&target["name"]));
    writes.into_iter().map(|write| (name(&write["target"]), write.clone())).collect()
}

fn plan(fixture: &Fixture, config: &str) -> BTreeMap<String, Value> {
    let kinds = "puppets,deployments,services,configmaps,props";
    let get = ["-n", &fixture.team, "get", kinds, "-o", "json", "--show-managed-fields"];
    let objects =
        scratch_file("objects.json", cluster().tool("kubectl").args(get).run().success().stdout);
    let file = scratch_file("plugin.yaml", config);
    let mut command = windlass();
    command.arg("plan").arg(guest("puppet")).args(["-o", "json", "--config"]).arg(file);
    let plan = command.arg("-f").arg(objects).run().success().json();
    let decisions = plan["decisions"].as_array().unwrap();
    by_target(decisions.iter().flat_map(|decision| decision["writes"].as_array().unwrap()))
}

fn reader(fixture: &Fixture) -> PathBuf {
    let name = &fixture.team;
    let grant = format!(
        "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: reader}}}}\n---\n\
         {{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}}}, \
          rules: [{{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}}]}}\n---\n\
         {{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: {name}}}, \
          roleRef: {{kind: ClusterRole, name: {name}}}, \
          subjects: [{{kind: ServiceAccount, name: reader, namespace: {name}}}]}}"
    );
    cluster().apply(name, &grant);
    let token = cluster().token(name, "reader");
    wait_until("the rights", || {
        cluster().request_as(&token, "GET", "/api/v1/services", None).is_success()
    });
    cluster().kubeconfig_of(name, "reader")
}

fn check(seed: u64, access: &[&str]) {
    let fixture = Fixture::new("preview");
    let host = fixture.install.host().start();
    populate(&fixture, &mut ChaCha8Rng::seed_from_u64(seed));
    let reader = reader(&fixture);
    let uses = KINDS.map(|(api_version, kind, _)| (api_version, kind, access));

    for version in ["v1", "v2"] {
        let script = json!([{"each": format!("${{spec.{version}}}"), "do": {"apply": "${item}"}}]);
        let config = fixture.config(scripted(&uses, script), no_probation());
        let (before, allowed) = (state(&fixture), fixture.diff(&config));
        let mut as_reader = fixture.diff_command(&config);
        let read_only = as_reader.env("KUBECONFIG", &reader).args(["-o", "json"]).run().json();
        assert!(
            allowed["notAllowed"] == 0 && read_only["notAllowed"] != 0 && read_only["dryRuns"] == 0
        );
        let changes = |diff: &Value| by_target(diff["changes"].as_array().unwrap());
        let previews = [
            ("diff", changes(&allowed)),
            ("a reader's diff", changes(&read_only)),
            ("plan", plan(&fixture, &config)),
        ];
        assert_eq!(state(&fixture), before);

        let passes = host.metrics().sum("controller_runtime_reconcile_total", &[]);
        fixture.push(&config);
        let shadow = fixture.phase("Active")["shadow"].take();
        wait_reconciles(&host, passes + PRIMARIES as f64);
        let after = wait_for("every child to be applied", || {
            let all = state(&fixture);
            let is_applied =
                |it: &Value| it["metadata"]["annotations"]["windlass.dev/applied"].is_string();
            (all.len() == PRIMARIES * KINDS.len() && all.values().all(is_applied)).then_some(all)
        });
        for count in ["changed", "stripped"] {
            let [host, diff, reader] =
                [&shadow, &allowed, &read_only].map(|it| it[count].as_u64().unwrap_or(0));
            assert_eq!((host, reader), (diff, diff), "seed {seed}, {version}: {count}");
        }
        let log = host.logs();
        for (name, real) in &after {
            let was = before.get(name).map(content).unwrap_or_default();
            // Only a real server's refusals tell what a repair removes.
            let repair =
                format!("own step=update {} ", name.replace('/', &format!(" {}/", fixture.team)));
            let sources = if log.contains(&repair) { &previews[..1] } else { &previews[..] };
            for (source, writes) in sources {
                let write = writes.get(name);
                let shown = write.map_or(was.clone(), |write| content(&write["object"]));
                let is_create = write.is_some_and(|write| write["verb"] == "create");
                let real = content(real);
                assert!(
                    is_create == was.is_null() && is_as_shown(&shown, &real, &was),
                    "seed {seed}, {version}: {source} on {name}\nbefore {was}\nshown  {shown}\nreal   {real}"
                );
                let changes = write.map(|write| write["changes"].to_string()).unwrap_or_default();
                assert!(
                    !changes.contains(r#""after":"0.5Gi","before":"512Mi""#),
                    "{source}: {changes}"
                );
            }
        }
    }
}

fn seed() -> u64 {
    std::env::var("WINDLASS_TEST_SEED").map_or(SEED, |seed| seed.parse().unwrap())
}

#[test]
fn previews_show_what_a_push_does_to_objects_that_the_plugin_does_not_watch() {
    check(seed(), &["own"]);
}

#[test]
fn previews_show_what_a_push_does_to_objects_that_the_plugin_reads() {
    check(seed().wrapping_add(1000), &["read", "own"]);
}

#[test]
fn another_spelling_of_a_quantity_is_no_change_even_to_a_reader_who_is_told_of_the_limits() {
    let fixture = Fixture::new("spelling");
    let _host = fixture.install.host().start();
    let config = |memory: &str| {
        let mut child = children("web", &mut ChaCha8Rng::seed_from_u64(SEED)).swap_remove(0);
        let container =
            json!({"name": "app", "image": "app", "resources": {"limits": {"memory": memory}}});
        child["spec"]["template"]["spec"]["containers"] = json!([container]);
        fixture.config(
            scripted(&[("apps/v1", "Deployment", &["own"])], json!([{"apply": child}])),
            json!({}),
        )
    };
    fixture.add_puppet("a", json!({}));
    fixture.push(&config("512Mi"));
    cluster().objects("apps/v1", "deployments", &fixture.team).wait_exists("web");

    let mut diff = fixture.diff_command(&config("0.5Gi"));
    diff.run().success().says("0 objects to change");
    diff.env("KUBECONFIG", reader(&fixture))
        .run()
        .success()
        .says("could not be tried on the server");
}
