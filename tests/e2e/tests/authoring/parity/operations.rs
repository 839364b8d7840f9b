//! Random requests over a few names, so that they keep running into one another's objects.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use serde_json::{Value, json};
use windlass_cluster::{Request, Verb};
use windlass_model::{Key, Resource};

pub const CRDS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.parity.test}
spec:
  group: parity.test
  scope: Namespaced
  names: {kind: Boat, plural: boats}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: '!has(self.hull) || self.hull != \"paper\" || self.crew == 1', message: paper carries one}
            properties:
              crew: {type: integer, default: 2, minimum: 1, maximum: 9}
              hull: {type: string, enum: [wood, steel, paper]}
              flag: {type: string, pattern: '^[a-z]+$', maxLength: 5}
              log: {type: string, nullable: true}
              route: {type: array, maxItems: 2, items: {type: string}}
              cargo: {type: object, additionalProperties: {type: integer}}
              engine: {type: object, required: [fuel], properties: {fuel: {type: string}, gears: {type: integer, default: 3}}}
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
              sails:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, area: {type: integer}}}
          status:
            type: object
            properties: {phase: {type: string}, miles: {type: integer, default: 0}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rafts.parity.test}
spec:
  group: parity.test
  scope: Namespaced
  names: {kind: Raft, plural: rafts}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";

pub fn resources() -> [Resource; 4] {
    [
        Resource::namespaced("parity.test/v1", "Boat", "boats"),
        Resource::namespaced("parity.test/v1", "Raft", "rafts"),
        Resource::namespaced("v1", "ConfigMap", "configmaps"),
        Resource::namespaced("v1", "Secret", "secrets"),
    ]
}

const WRONG_UID: &str = "00000000-0000-4000-8000-000000000000";

/// Draws one request. The same state of `rng` gives the same request for either server, but for
/// the uid and resourceVersion, which come from that server's own copy of the object.
pub struct Draw(pub ChaCha8Rng);

impl Draw {
    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(..choices.len())].clone()
    }

    /// A map with some of these fields, each with one of its values.
    pub fn fields(&mut self, percent: u32, choices: Value) -> Value {
        let mut map = json!({});
        for (name, values) in choices.as_object().unwrap() {
            if self.chance(percent) {
                map[name] = self.pick(values.as_array().unwrap());
            }
        }
        map
    }

    pub fn target(&mut self, namespace: &str) -> (Resource, Key) {
        let index = self.pick(&[0, 0, 0, 1, 2, 2, 3]);
        (resources()[index].clone(), Key::new(namespace, self.pick(&["a", "b"])))
    }

    fn content(&mut self, kind: &str) -> Value {
        let status = self.fields(60, json!({"phase": ["moored", "afloat"], "miles": [1, 2]}));
        match kind {
            "ConfigMap" => {
                json!({"data": self.fields(60, json!({"k": ["1", "2"], "l": ["3"], "m": ["4", ""]}))})
            }
            "Secret" => {
                json!({"type": "Opaque", "data": self.fields(60, json!({"k": ["MQ==", "Mg=="], "l": ["Mw=="]}))})
            }
            _ => {
                let spec = json!({
                    "crew": [1, 3], "hull": ["wood", "steel"], "flag": ["red", "blue", "red", "blue", null], "log": ["dry", null],
                    "route": [["x"], ["x", "y"]], "cargo": [{"tea": 1}, {"tea": 2, "rum": 1}, {}],
                    "engine": [{"fuel": "oil"}, {"fuel": "coal", "gears": 1}], "extra": [{"a": {"b": 1}}, {"a": {"c": 1}, "d": [1]}],
                    "sails": [[], [{"name": "jib"}], [{"name": "main", "area": 1}, {"name": "jib", "area": 2}]],
                });
                json!({"spec": self.fields(35, spec), "status": status})
            }
        }
    }

    fn spoil(&mut self, object: &mut Value) {
        let faults = json!([
            {"spec": {"crew": 0}}, {"spec": {"crew": "two"}}, {"spec": {"hull": "glass"}}, {"spec": {"hull": "paper", "crew": 3}},
            {"spec": {"flag": "RED"}}, {"spec": {"flag": "crimson"}}, {"spec": {"route": ["x", "y", "z"]}}, {"spec": {"engine": {"gears": 1}}},
            {"spec": {"mast": 1}}, {"status": {"phse": "lost"}}, {"spec": {"sails": [{"name": "jib"}, {"name": "jib"}]}},
            {"metadata": {"labels": {"bad": "a b"}}},
        ]);
        let fault = self.pick(faults.as_array().unwrap());
        if object["kind"] == "Boat" || fault["metadata"].is_object() {
            json_patch::merge(object, &fault);
        }
    }

    fn body(&mut self, resource: &Resource, key: &Key) -> Value {
        let mut object = self.content(&resource.kind.kind);
        object["apiVersion"] = resource.kind.api_version.as_str().into();
        object["kind"] = resource.kind.kind.as_str().into();
        object["metadata"] = self.fields(
            30,
            json!({
                "labels": [{"colour": "red"}, {"colour": "blue", "size": "s"}, {"size": "l"}],
                "annotations": [{"note": "x"}],
                "finalizers": [["parity.test/one"], ["parity.test/two", "parity.test/one"]],
            }),
        );
        object["metadata"]["name"] = key.name.as_str().into();
        if self.chance(15) {
            self.spoil(&mut object);
        }
        object
    }

    fn preconditions(&mut self, live: &Value, percent: u32) -> Value {
        let uid = live["metadata"]["uid"].as_str().unwrap_or(WRONG_UID);
        let version = live["metadata"]["resourceVersion"].as_str().unwrap_or("1");
        let mut chosen = self
            .fields(percent, json!({"resourceVersion": [version, version, version, version, "1"]}));
        if self.chance(20) {
            chosen["uid"] = self.pick(&[uid, uid, uid, WRONG_UID]).into();
        }
        chosen
    }

    /// `live` is null if the object does not exist.
    pub fn request(&mut self, resource: Resource, key: Key, live: &Value) -> Request {
        let mut body = self.body(&resource, &key);
        let mut status = self.chance(if resource.kind.kind == "Boat" { 25 } else { 3 });
        let mut guard = |draw: &mut Self, percent| {
            json_patch::merge(&mut body["metadata"], &draw.preconditions(live, percent));
            body.clone()
        };
        let verb = match self.0.random_range(0..13) {
            0..=1 => Verb::Create(guard(self, 0)),
            2..=3 => Verb::Replace(guard(self, 90)),
            4..=7 => Verb::Apply(guard(self, 40)),
            8 => Verb::MergePatch(guard(self, 40)),
            9 => Verb::MergePatch(self.pick(&[
                json!({"metadata": {"finalizers": null}}),
                json!({"metadata": {"labels": {"colour": null}}}),
                json!({}),
            ])),
            10 => {
                let body = guard(self, 100);
                Verb::JsonPatch(self.json_patch(&body, live))
            }
            _ => {
                let guards = self.preconditions(live, 40);
                Verb::Delete {
                    uid: guards["uid"].as_str().map(Into::into),
                    resource_version: guards["resourceVersion"]
                        .as_str()
                        .map(|version| version.parse().unwrap()),
                }
            }
        };
        status &= !matches!(verb, Verb::Create(_) | Verb::Delete { .. });
        let manager = self.pick(&["ann", "bob"]).into();
        Request {
            manager,
            subresource: status.then_some(windlass_model::Subresource::Status),
            dry_run: self.chance(8),
            strict: self.chance(30),
            ..Request::new(resource, key, verb)
        }
    }

    /// The patches that the engine sends: status, finalizers, and handing fields over to an apply.
    fn json_patch(&mut self, body: &Value, live: &Value) -> Value {
        let add = |path: &str, value: &Value| json!({"op": "add", "path": path, "value": value});
        let mut patches = vec![
            add("/metadata/finalizers", &json!([])),
            json!({"op": "test", "path": "/metadata/name", "value": "other"}),
        ];
        patches.extend(body.get("status").map(|status| add("/status", status)));
        if let Some(mut entries) = live["metadata"]["managedFields"].as_array().cloned() {
            entries.sort_by_key(|entry| {
                ["manager", "operation", "subresource"].map(|field| entry[field].to_string())
            });
            entries[0]["manager"] = "bob".into();
            entries[0]["operation"] = "Apply".into();
            patches.push(add("/metadata/managedFields", &json!([entries[0]])));
        }
        json!([{"op": "replace", "path": "/metadata/resourceVersion", "value": body["metadata"]["resourceVersion"]}, self.pick(&patches)])
    }
}
