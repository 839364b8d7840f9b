//! A cluster in a list, and a guest that is a closure.

use serde_json::{Value, json};
use std::sync::Arc;
use windlass_model::*;

type Script = dyn Fn(&mut Call) -> Result<(), Refusal> + Send + Sync;

struct Scripted(Value, Box<Script>);

impl Guest for Scripted {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        Ok(self.0.to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        Ok(self.1(call)?)
    }

    fn report_failure(&self, call: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        self.reconcile(call)
    }
}

struct Listed(Vec<(KindIndex, Arc<Object>)>);

impl Listed {
    fn select(&self, kind: KindIndex, wanted: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
        self.0
            .iter()
            .filter(|(of, object)| *of == kind && wanted(object))
            .map(|(_, object)| object.clone())
            .collect()
    }
}

impl View for Listed {
    fn get(&self, kind: KindIndex, key: &Key) -> Option<Arc<Object>> {
        self.select(kind, |object| object.key == *key).pop()
    }

    fn find(&self, search: &Search) -> Vec<Arc<Object>> {
        self.select(search.kind, |object| search.matches(object))
    }

    fn owned(&self, kind: KindIndex, owner: &Object) -> Vec<Arc<Object>> {
        self.select(kind, |object| object.is_child_of(owner))
    }
}

/// A plugin `p` for the App `shop/app`, which is the first object.
pub struct World {
    pub manifest: Value,
    pub objects: Vec<Value>,
    pub limits: Limits,
}

impl World {
    /// With this access to ConfigMaps.
    pub fn with(access: &[&str]) -> Self {
        let manifest = json!({
            "name": "p", "version": "1", "finalizer": "acme.io/hold",
            "primary": {"apiVersion": "acme.io/v1", "kind": "App", "plural": "apps", "access": ["status"]},
            "uses": [
                {"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": access},
                {"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "access": ["read", "own"]},
            ],
        });
        let app = json!({"apiVersion": "acme.io/v1", "kind": "App", "metadata": {"namespace": "shop", "name": "app", "uid": "u1"}});
        Self { manifest, objects: vec![app], limits: Limits::default() }
    }

    /// With these keys in the manifest's entry for ConfigMaps.
    pub fn using(mut self, keys: Value) -> Self {
        json_patch::merge(&mut self.manifest["uses"][0], &keys);
        self
    }

    pub fn and(mut self, object: Value) -> Self {
        self.objects.push(object);
        self
    }

    pub fn parts(
        &self,
        script: impl Fn(&mut Call) -> Result<(), Refusal> + Send + Sync + 'static,
    ) -> (Arc<Program>, Arc<dyn View>) {
        let guest = Arc::new(Scripted(self.manifest.clone(), Box::new(script)));
        let program =
            Program::describe(guest, Setup { limits: self.limits, ..Setup::default() }).unwrap();
        let listed = |object| {
            let (kind, _) = program.manifest.find(&Kind::of(object).unwrap()).unwrap();
            let object = Arc::new(Object::from_value(object).unwrap());
            Some((kind, program.filters[kind].transformed(object)?))
        };
        let view = Arc::new(Listed(self.objects.iter().filter_map(listed).collect()));
        (program, view)
    }

    pub fn run(
        &self,
        script: impl Fn(&mut Call) -> Result<(), Refusal> + Send + Sync + 'static,
    ) -> Decision {
        let (program, view) = self.parts(script);
        decide(&program, view, &Key::new("shop", "app").into(), Moment::default()).unwrap()
    }

    /// Lists the ConfigMaps that it may see, and then records the steps.
    pub fn record(&self, steps: Vec<Step>) -> Decision {
        self.run(move |call| {
            if call
                .find(
                    Query {
                        kind: map_ref("").kind,
                        namespace: None,
                        selector: Selector::default(),
                    },
                    None,
                )
                .is_err()
            {
                call.owned(&map_ref("").kind)?;
            }
            steps.iter().try_for_each(|step| call.record(step.clone()))
        })
    }

    pub fn plan(&self, steps: Vec<Step>) -> Plan {
        self.record(steps).outcome.unwrap()
    }

    pub fn writes(&self, steps: Vec<Step>) -> Vec<String> {
        self.plan(steps).writes.iter().map(Write::to_string).collect()
    }

    pub fn refusal(&self, steps: Vec<Step>) -> String {
        self.record(steps).outcome.unwrap_err().to_string()
    }

    /// The child as the host would first write it.
    pub fn child(&self, object: &Value) -> Value {
        self.plan(vec![apply(object)]).writes[0].after().unwrap()
    }
}

pub fn map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shop", "name": name}, "data": {"a": "1"}})
}

pub fn map_ref(name: &str) -> ObjectRef {
    ObjectRef::new(Kind::new("v1", "ConfigMap"), Key::new("shop", name))
}

pub fn apply(object: &Value) -> Step {
    Step::Apply(object.to_string())
}

pub fn patched(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn controlled_by(uid: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"kind": "App", "name": "app", "uid": uid, "controller": true}]}})
}
