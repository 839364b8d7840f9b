//! Sets of fields, and what a plugin holds of an object.

use super::items::ItemKey;
use crate::Object;
use serde_json::{Map, Value, json};

pub(super) type Set = Map<String, Value>;

fn parse(text: Option<&String>) -> Set {
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

pub(super) fn union(into: &mut Set, other: &Set) {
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

pub(super) fn held(object: &Object) -> Option<&Set> {
    let held = object.held_fields.as_ref()?;
    Some(held.all.get_or_init(|| {
        let mut set = parse(held.applied.as_ref());
        union(&mut set, &parse(held.updated.as_ref()));
        set
    }))
}

/// The part of `set` about one member of a map.
pub(super) fn member<'a>(set: Option<&'a Set>, name: &str) -> Option<&'a Set> {
    set?.get(&["f:", name].concat())?.as_object()
}

/// The member or item of `value` that a key of a set stands for.
pub(super) fn part<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    match key.strip_prefix("f:") {
        Some(name) => value.get(name),
        None => {
            let key = ItemKey::parse(key)?;
            value.as_array()?.iter().find(|item| key.selects(item))
        }
    }
}

/// Whether `wanted` leaves out a field of `set`.
pub(super) fn drops(set: &Set, wanted: &Value) -> bool {
    set.iter().filter(|(key, _)| *key != ".").any(|(key, inner)| {
        part(wanted, key)
            .is_none_or(|wanted| inner.as_object().is_some_and(|inner| drops(inner, wanted)))
    })
}

/// Whether `child` leaves out a field that `live` got from its create. An apply alone would leave
/// that field behind; see [`super::hand_over`].
pub fn drops_created_field(live: &Object, child: &Value) -> bool {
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
            let (set, live) = (member(Some(set), key)?, live.get(key)?);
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
