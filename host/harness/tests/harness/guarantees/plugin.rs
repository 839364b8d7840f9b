//! A native plugin that uses every kind of write, and checks what the engine shows it.
//!
//! An Order gets a Part for each item, a ConfigMap with the level of the Stock that it names, and
//! one Ticket with a generated name. No owner reference covers the Ticket, so a finalizer does.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_model::{
    Call, Guest, GuestError, Key, Kind, Object, ObjectRef, Query, Resource, Selector, Step,
    WriteFailure,
};

use super::witness::Witness;

pub const GROUP: &str = "test.windlass.dev";
pub const NAMESPACES: [&str; 2] = ["east", "west"];
/// The plugin may not use it, although its account could.
pub const PRIVATE: &str = "private";
/// A Stock that exists in every namespace from start to end.
pub const ANCHOR: &str = "anchor";
/// The first write of a plan that must be refused whole.
pub const FORERUNNER: &str = "forerunner";

pub fn resource(kind: &str) -> Resource {
    let api_version = if kind == "ConfigMap" { "v1".to_owned() } else { format!("{GROUP}/v1") };
    Resource::namespaced(&api_version, kind, &format!("{}s", kind.to_lowercase()))
}

fn kind(name: &str) -> Kind {
    resource(name).kind
}

pub fn object(kind_name: &str, metadata: Value, content: Value) -> Value {
    let mut object = content;
    object["apiVersion"] = kind(kind_name).api_version.as_str().into();
    object["kind"] = kind_name.into();
    object["metadata"] = metadata;
    object
}

/// The children that an Order should have. Edition 2 sets a field in place of one of edition 1.
pub fn children(edition: u8, order: &Value, level: &Value) -> Vec<Value> {
    let (name, spec) = (order["metadata"]["name"].as_str().unwrap(), &order["spec"]);
    let mark = format!("edition{edition}");
    let part = |item: &Value| {
        let name = format!("{name}-{}", item.as_str().unwrap());
        object(
            "Part",
            json!({"name": name}),
            json!({"spec": {"colour": spec["colour"], &mark: "yes"}}),
        )
    };
    let note = object(
        "ConfigMap",
        json!({"name": name}),
        json!({"data": {"level": level.to_string(), &mark: "yes"}}),
    );
    spec["items"].as_array().unwrap().iter().map(part).chain([note]).collect()
}

pub struct Orders {
    pub edition: u8,
    pub witness: Arc<Witness>,
    /// Which start of the host loaded it.
    pub era: u32,
}

impl Orders {
    fn check_view(&self, call: &mut Call, order: &Arc<Object>) -> Result<(), GuestError> {
        let everywhere = || Query {
            kind: kind("Stock"),
            namespace: None,
            selector: Selector::default().and("role", ANCHOR),
        };
        let anchors: Vec<_> = call
            .find(everywhere(), None)?
            .iter()
            .map(|anchor| anchor.key.namespace.clone())
            .collect();
        self.witness.require(anchors.len() >= NAMESPACES.len(), || {
            format!("1: a call saw only the anchors of {anchors:?}")
        });
        self.witness.require(!anchors.contains(&PRIVATE.into()), || {
            "4: a call saw into a namespace that it may not use".into()
        });

        let versions = |objects: &[Arc<Object>]| {
            objects.iter().map(|object| object.resource_version).collect::<Vec<_>>()
        };
        let parts = call.owned(&kind("Part"))?;
        std::thread::yield_now();
        let again = call.owned(&kind("Part"))?;
        self.witness.require(versions(&parts) == versions(&again), || {
            "2: the cache changed during a call".into()
        });
        self.witness
            .called(self.era, parts.iter().chain(&call.owned(&kind("ConfigMap"))?).chain([order]));
        Ok(())
    }
}

impl Guest for Orders {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let used = |name: &str, access: &[&str]| {
            let Resource { kind, plural, .. } = resource(name);
            json!({"apiVersion": kind.api_version, "kind": name, "plural": plural, "access": access})
        };
        let uses = [
            used("Part", &["read", "own"]),
            used("ConfigMap", &["own"]),
            used("Stock", &["read"]),
            used("Ticket", &["create", "delete"]),
        ];
        Ok(json!({"name": "orders", "version": "1.0.0", "primary": used("Order", &["status"]), "uses": uses, "finalizer": format!("{GROUP}/ticket")}).to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        let order = call.primary().unwrap();
        self.check_view(call, &order)?;
        let in_namespace = |name, selector| Query {
            kind: kind(name),
            namespace: Some(order.key.namespace.clone()),
            selector,
        };
        let tickets =
            call.find(in_namespace("Ticket", Selector::default().and("order", &order.uid)), None)?;
        self.witness.called(self.era, &tickets);
        if order.terminating {
            for ticket in tickets {
                call.record(Step::Delete(ObjectRef::new(kind("Ticket"), ticket.key.clone())))?;
            }
            return Ok(call.record(Step::SetFinalizer(false))?);
        }

        let value = order.value();
        if value["spec"]["rogue"] == true {
            call.record(Step::Apply(
                object("Part", json!({"name": FORERUNNER}), json!({})).to_string(),
            ))?;
            return Ok(call.record(Step::Create(
                object("Ticket", json!({"name": "stray", "namespace": PRIVATE}), json!({}))
                    .to_string(),
            ))?);
        }
        call.record(Step::SetFinalizer(true))?;
        if tickets.is_empty() {
            let metadata = json!({"generateName": "ticket-", "namespace": order.key.namespace, "labels": {"order": order.uid}});
            call.record(Step::Create(object("Ticket", metadata, json!({})).to_string()))?;
        }
        let stock = Key::new(order.key.namespace.clone(), value["spec"]["stock"].as_str().unwrap());
        let level = call
            .get(&ObjectRef::new(kind("Stock"), stock))?
            .map_or(Value::Null, |stock| stock.value()["spec"]["level"].take());
        for child in children(self.edition, &value, &level) {
            call.record(Step::Apply(child.to_string()))?;
        }
        call.record(Step::Prune)?;
        let open =
            call.count(in_namespace("Stock", Selector::default().and("role", "open")), None)?;
        Ok(call.record(Step::SetStatus(
            json!({"observedGeneration": order.generation, "open": open}).to_string(),
        ))?)
    }

    fn report_failure(&self, call: &mut Call, failures: &[WriteFailure]) -> Result<(), GuestError> {
        self.witness.called(self.era, call.primary().as_ref());
        Ok(call.record(Step::SetStatus(json!({"failed": failures[0].reason}).to_string()))?)
    }
}
