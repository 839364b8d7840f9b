//! Reads the server's record of which manager holds which fields (FieldsV1). Whoever changes or
//! removes a field takes it from its manager, so a child has not drifted while the plugin's
//! manager still holds every field that it applied, however the server has rewritten the values.

use crate::{Kind, Object, equivalence, marks};
use serde_json::{Map, Value, json};
use std::cell::LazyCell;

type Set = Map<String, Value>;

fn parse(text: Option<&String>) -> Set {
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

fn union(into: &mut Set, other: &Set) {
    for (key, fields) in other {
        let slot = into.entry(key).or_insert_with(|| json!({}));
        if let (Value::Object(slot), Value::Object(fields)) = (slot, fields) {
            union(slot, fields);
        }
    }
}

/// The union of two sets that are FieldsV1 text.
pub(crate) fn joined(one: String, other: String) -> String {
    let mut set = parse(Some(&one));
    union(&mut set, &parse(Some(&other)));
    Value::Object(set).to_string()
}

fn held(object: &Object) -> Option<&Set> {
    let held = object.held_fields.as_ref()?;
    Some(held.all.get_or_init(|| {
        let mut set = parse(held.applied.as_ref());
        union(&mut set, &parse(held.updated.as_ref()));
        set
    }))
}

/// Identity and ownership are checked elsewhere, and are in no field set that the cache keeps.
fn is_untracked(path: &[Segment]) -> bool {
    use Segment::Member;
    matches!(
        path,
        [Member("apiVersion" | "kind")]
            | [Member("metadata"), Member("name" | "namespace" | "ownerReferences")]
    )
}

#[derive(Clone, Copy)]
enum Segment<'a> {
    Member(&'a str),
    Item(&'a Value),
}

/// Whether `selector`, a `k:` or `v:` entry of a set, stands for `item`. A key field that the item
/// leaves out was defaulted, as a port's protocol is.
fn selects(selector: &str, item: &Value) -> bool {
    let parsed = || serde_json::from_str::<Value>(selector.get(2..)?).ok();
    match selector.get(..2) {
        Some("v:") => parsed().is_some_and(|value| value == *item),
        Some("k:") => parsed().as_ref().and_then(Value::as_object).is_some_and(|keys| {
            keys.iter().all(|(key, value)| item.get(key).is_none_or(|own| own == value))
        }),
        _ => false,
    }
}

/// Whether applying `child` again, unchanged, would leave `live` as it is.
pub(crate) fn still_holds(live: &Object, child: &Value) -> bool {
    let Some(set) = held(live) else {
        // Saved output has no field managers; values are all there is to go by.
        let mut child = child.clone();
        child["metadata"].as_object_mut().map(|metadata| metadata.remove("ownerReferences"));
        return equivalence::may_normalise_to(&child, &live.value());
    };
    let value = LazyCell::new(|| live.value());
    let at = |path: &[Segment]| {
        path.iter().try_fold(&*value, |value, segment| match segment {
            Segment::Member(key) => value.get(key),
            Segment::Item(item) => {
                value.as_array()?.iter().find(|own| equivalence::may_normalise_to(item, own))
            }
        })
    };
    let was_created = live.held_fields.as_ref().is_some_and(|held| held.updated.is_some());
    let is_custom = Kind::of(child).is_some_and(|kind| kind.may_be_custom());
    let fallback = |path: &[Segment], wanted: &Value, gap: Gap| match gap {
        Gap::NotHeld => at(path) == Some(wanted),
        Gap::Leaf if !was_created && !is_custom => true,
        Gap::Leaf => match at(path) {
            Some(live) => equivalence::may_normalise_to(wanted, live),
            None => equivalence::is_empty(wanted),
        },
    };
    covers(Some(set), child, &mut Vec::new(), &fallback)
}

/// Where a field set does not settle the matter, and the live value must.
enum Gap {
    /// The field was changed, perhaps back again, or is one that no manager gets.
    NotHeld,
    /// A map or list with no members in the set. It is atomic and held whole, or it is what is
    /// left once others have taken everything in it: of a create, or of an apply where a custom
    /// object's schema does not name the member.
    Leaf,
}

fn covers<'a>(
    set: Option<&Set>,
    wanted: &'a Value,
    path: &mut Vec<Segment<'a>>,
    fallback: &dyn Fn(&[Segment], &Value, Gap) -> bool,
) -> bool {
    if is_untracked(path) {
        return true;
    }
    let Some(set) = set else {
        return fallback(path, wanted, Gap::NotHeld);
    };
    if set.is_empty() && !path.is_empty() {
        return !(wanted.is_object() || wanted.is_array()) || fallback(path, wanted, Gap::Leaf);
    }
    let mut within = |segment, set: Option<&Value>, wanted| {
        path.push(segment);
        let covered = covers(set.and_then(Value::as_object), wanted, path, fallback);
        path.pop();
        covered
    };
    match wanted {
        Value::Object(members) => members.iter().all(|(key, member)| {
            within(Segment::Member(key), set.get(&["f:", key].concat()), member)
        }),
        Value::Array(items) => items.iter().all(|item| {
            let mut entries = set.iter().filter(|(selector, _)| selects(selector, item)).peekable();
            if entries.peek().is_none() {
                return within(Segment::Item(item), None, item);
            }
            entries.any(|(_, entry)| within(Segment::Item(item), Some(entry), item))
        }),
        _ => true,
    }
}

/// Whether `child` leaves out a field that `live` got from its create. An apply alone would leave
/// that field behind; see [`hand_over`].
pub fn drops_created_field(live: &Object, child: &Value) -> bool {
    fn drops(set: &Set, wanted: &Value) -> bool {
        set.iter().filter(|(key, _)| *key != ".").any(|(key, inner)| {
            let member = match key.strip_prefix("f:") {
                Some(name) => wanted.get(name),
                None => {
                    wanted.as_array().and_then(|items| items.iter().find(|item| selects(key, item)))
                }
            };
            member.is_none_or(|member| inner.as_object().is_some_and(|inner| drops(inner, member)))
        })
    }
    live.held_fields.as_ref().is_some_and(|held| drops(&parse(held.updated.as_ref()), child))
}

/// A merge patch that does what applying `child` would, at less cost to the server. There is one if
/// `plugin` has never applied `live`, and `child` only gives new values to scalars that it holds.
pub fn changed_scalars(plugin: &str, live: &Object, child: &Value) -> Option<Value> {
    fn changes(set: &Set, live: &Value, wanted: &Set) -> Option<Set> {
        let is_scalar =
            |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
        let mut patch = Set::new();
        for (key, wanted) in wanted.iter().filter(|(key, wanted)| live.get(key) != Some(wanted)) {
            let (set, live) = (set.get(&["f:", key].concat())?.as_object()?, live.get(key)?);
            let change = match wanted {
                // A map with no members in the set is atomic.
                Value::Object(members) if !set.is_empty() => changes(set, live, members)?.into(),
                _ if is_scalar(wanted) && is_scalar(live) => wanted.clone(),
                _ => return None,
            };
            if !change.as_object().is_some_and(Set::is_empty) {
                patch.insert(key.clone(), change);
            }
        }
        Some(patch)
    }
    live.held_fields.as_ref().filter(|held| held.plugin == plugin && held.applied.is_none())?;
    let patch = changes(held(live)?, &live.value(), child.as_object()?)?;
    (!patch.is_empty() && !drops_created_field(live, child)).then(|| patch.into())
}

/// The object's `managedFields`, with one apply entry of the plugin's in place of its own entries
/// and, if `inherit_for` is a primary's uid, of the earlier operator that made it that primary's
/// child. The next apply then removes whatever the plugin does not set.
pub fn hand_over(object: &Value, plugin: &str, inherit_for: Option<&str>) -> Value {
    let manager = marks::child_manager(plugin);
    let entries = object["metadata"]["managedFields"].as_array().map_or(&[][..], Vec::as_slice);
    let made_the_child = |entry: &&Value| {
        let owners = entry["fieldsV1"]["f:metadata"]["f:ownerReferences"].as_object();
        inherit_for.zip(owners).is_some_and(|(uid, owners)| {
            owners.keys().any(|key| selects(key, &json!({"uid": uid})))
        })
    };
    let earlier: Vec<&Value> =
        entries.iter().filter(made_the_child).map(|entry| &entry["manager"]).collect();
    let (ours, mut others): (Vec<Value>, Vec<Value>) = entries.iter().cloned().partition(|entry| {
        entry["subresource"].is_null()
            && (entry["manager"] == *manager || earlier.contains(&&entry["manager"]))
    });
    let mut set = Set::new();
    for fields in ours.iter().filter_map(|entry| entry["fieldsV1"].as_object()) {
        union(&mut set, fields);
    }
    others.push(json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": object["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": set,
    }));
    others.into()
}

/// `child` as a merge patch that also removes the members that the plugin has stopped setting.
/// Unlike an apply, it replaces lists whole.
pub fn as_merge_patch(live: &Object, child: &Value) -> Value {
    fn remove_dropped(patch: &mut Value, set: &Set) {
        let Value::Object(members) = patch else { return };
        for (key, inner) in set {
            if let (Some(name), Value::Object(inner)) = (key.strip_prefix("f:"), inner) {
                remove_dropped(members.entry(name).or_insert(Value::Null), inner);
            }
        }
    }
    let mut patch = child.clone();
    held(live).inspect(|set| remove_dropped(&mut patch, set));
    patch
}

/// Changes `object` much as applying `child` would, for showing to people.
pub(crate) fn preview_apply(object: &mut Value, child: &Value, live: Option<&Object>) {
    merge(object, child, live.and_then(held));
}

fn merge(live: &mut Value, wanted: &Value, set: Option<&Set>) {
    match (live, wanted) {
        (live, wanted)
            if set.is_some_and(Set::is_empty) && !equivalence::may_normalise_to(wanted, live) =>
        {
            *live = wanted.clone()
        }
        (Value::Object(live), Value::Object(wanted)) => {
            let inner = |key: &str| set?.get(&format!("f:{key}"))?.as_object();
            live.retain(|key, member| {
                let Some(inner) = inner(key).filter(|_| !wanted.contains_key(key)) else {
                    return true;
                };
                // Dropped by the plugin: only what others set in it stays.
                merge(member, &json!({}), Some(inner));
                !inner.is_empty() && !equivalence::is_empty(member)
            });
            for (key, member) in wanted {
                merge(live.entry(key).or_insert(Value::Null), member, inner(key));
            }
        }
        (Value::Array(live), Value::Array(wanted)) if live.len() == wanted.len() => {
            for (live, wanted) in live.iter_mut().zip(wanted) {
                let inner = set
                    .and_then(|set| set.iter().find(|(key, _)| selects(key, live))?.1.as_object());
                merge(live, wanted, inner);
            }
        }
        (live, wanted) => *live = wanted.clone(),
    }
}
