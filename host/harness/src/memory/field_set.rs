//! Sets of field paths, and how a schema divides an object into such paths.
//!
//! A path is a list of steps in the server's `FieldsV1` spelling: `f:name` for an entry of a map,
//! `k:{…}` for an item of a keyed list, and `v:…` for an item of a set.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

pub(super) type Path = Vec<String>;
pub(super) type FieldSet = BTreeSet<Path>;
/// The values below one, by their step.
type Parts<'a> = BTreeMap<String, Cow<'a, Value>>;

/// In a schema, marks a struct that the server holds even where it was left out.
pub(super) const ALWAYS_PRESENT: &str = "x-always-present";

static METADATA: LazyLock<Value> = LazyLock::new(|| {
    json!({"properties": {
        "labels": {}, "annotations": {}, "generateName": {},
        "finalizers": {"x-kubernetes-list-type": "set"},
        "ownerReferences": {
            "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["uid"],
            "items": {"x-kubernetes-map-type": "atomic"},
        },
    }})
});

pub(super) fn decode(fields: &Value) -> FieldSet {
    fn walk(fields: &Value, path: &mut Path, set: &mut FieldSet) {
        let entries = fields.as_object().into_iter().flatten();
        for (step, below) in entries.filter(|(step, _)| *step != ".") {
            path.push(step.clone());
            if below.as_object().is_none_or(|below| below.is_empty() || below.contains_key(".")) {
                set.insert(path.clone());
            }
            walk(below, path, set);
            path.pop();
        }
    }
    let mut set = FieldSet::new();
    walk(fields, &mut Path::new(), &mut set);
    set
}

pub(super) fn encode(set: &FieldSet) -> Value {
    let mut root = json!({});
    for path in set {
        let node = path.iter().fold(&mut root, |node, step| &mut node[step]);
        *node = if has_below(set, path) { json!({".": {}}) } else { json!({}) };
    }
    root
}

/// Whether the set holds a path strictly under `path`.
pub(super) fn has_below(set: &FieldSet, path: &Path) -> bool {
    let after = (std::ops::Bound::Excluded(path), std::ops::Bound::Unbounded);
    set.range::<Path, _>(after).next().is_some_and(|next| next.starts_with(path))
}

/// A place in an object's schema. Where the schema is silent, maps merge and lists are atomic.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    schema: &'a Value,
    is_root: bool,
}

/// What differs between two objects.
#[derive(Default)]
pub(super) struct Changes {
    /// Added or modified.
    pub set: FieldSet,
    pub removed: FieldSet,
}

impl<'a> Shape<'a> {
    pub fn of_object(schema: &'a Value) -> Self {
        Self { schema, is_root: true }
    }

    fn below(self, step: &str) -> Self {
        let schema = match step.strip_prefix("f:") {
            Some("metadata") if self.is_root => &METADATA,
            Some(name) => {
                self.schema["properties"].get(name).unwrap_or(&self.schema["additionalProperties"])
            }
            None => &self.schema["items"],
        };
        Self { schema, is_root: false }
    }

    /// Whether `step` is a field of a struct, rather than a key of a map or an item.
    fn declares(self, step: &str) -> bool {
        step.strip_prefix("f:").is_some_and(|name| self.schema["properties"].get(name).is_some())
    }

    fn item_step(self, item: &Value) -> Option<String> {
        match self.schema["x-kubernetes-list-type"].as_str()? {
            "set" => Some(format!("v:{item}")),
            "map" => {
                let keys = self.schema["x-kubernetes-list-map-keys"].as_array()?;
                let names = keys.iter().filter_map(Value::as_str);
                let defaults = &self.schema["items"]["properties"];
                let field = |name: &str| {
                    let value = item.get(name).or(defaults[name].get("default"))?;
                    Some((name.to_owned(), value.clone()))
                };
                Some(format!("k:{}", Value::Object(names.filter_map(field).collect())))
            }
            _ => None,
        }
    }

    /// The parts that are owned one by one, or `None` if the value is owned whole.
    fn parts(self, value: &Value) -> Option<Parts<'_>> {
        match value {
            Value::Object(map) if self.schema["x-kubernetes-map-type"] != "atomic" => {
                let steps = map.keys().map(|name| format!("f:{name}"));
                Some(steps.zip(map.values().map(Cow::Borrowed)).collect())
            }
            Value::Array(items) if self.item_step(&Value::Null).is_some() => {
                let mut parts = Parts::new();
                for item in items {
                    // A built-in kind may repeat a key. Those items are owned together, and whole.
                    parts
                        .entry(self.item_step(item)?)
                        .and_modify(|earlier| *earlier = Cow::Owned(json!([earlier, item])))
                        .or_insert(Cow::Borrowed(item));
                }
                Some(parts)
            }
            _ => None,
        }
    }

    /// The parts, and the empty structs that the server would hold beside them.
    fn stored_parts(self, value: &Value) -> Option<Parts<'_>> {
        let mut parts = self.parts(value)?;
        let fields = self.schema["properties"].as_object().into_iter().flatten();
        for (name, _) in fields.filter(|(_, field)| field[ALWAYS_PRESENT] == true) {
            parts.entry(format!("f:{name}")).or_insert_with(|| Cow::Owned(json!({})));
        }
        Some(parts)
    }

    /// The fields that applying `value` claims.
    pub fn applied(self, value: &Value) -> FieldSet {
        let mut set = FieldSet::new();
        self.collect_applied(value, &mut Path::new(), &mut set);
        set
    }

    fn collect_applied(self, value: &Value, path: &mut Path, set: &mut FieldSet) {
        let Some(parts) = self.parts(value) else {
            set.insert(path.clone());
            return;
        };
        for (step, part) in parts {
            let shape = self.below(&step);
            let is_struct_field = self.declares(&step);
            path.push(step);
            if !is_struct_field || part.as_object().is_some_and(Map::is_empty) {
                set.insert(path.clone());
            }
            shape.collect_applied(&part, path, set);
            path.pop();
        }
    }

    pub fn compare(self, old: &Value, new: &Value) -> Changes {
        let mut changes = Changes::default();
        self.collect_changes(Some(old), Some(new), &mut Path::new(), &mut changes);
        changes
    }

    fn collect_changes(
        self,
        old: Option<&Value>,
        new: Option<&Value>,
        path: &mut Path,
        changes: &mut Changes,
    ) {
        if old == new {
            return;
        }
        let old_parts = old.and_then(|old| self.stored_parts(old));
        let new_parts = new.and_then(|new| self.stored_parts(new));
        // Null counts as the empty form of a map or list that has parts.
        let fills = |null: Option<&Value>, parts: &Option<BTreeMap<_, _>>| {
            null.is_some_and(Value::is_null)
                && parts.as_ref().is_some_and(|parts| !parts.is_empty())
        };
        let stays = (old_parts.is_some() && new_parts.is_some())
            || fills(old, &new_parts)
            || fills(new, &old_parts);
        if new.is_none() {
            changes.removed.insert(path.clone());
        } else if !stays {
            changes.set.insert(path.clone());
        }
        let (old_parts, new_parts) = (old_parts.unwrap_or_default(), new_parts.unwrap_or_default());
        for step in old_parts.keys().chain(new_parts.keys()).collect::<BTreeSet<_>>() {
            path.push(step.clone());
            let old = old_parts.get(step).map(Cow::as_ref);
            let new = new_parts.get(step).map(Cow::as_ref);
            self.below(step).collect_changes(old, new, path, changes);
            path.pop();
        }
    }

    /// Lays an applied value over the live one.
    pub fn merge(self, live: &mut Value, applied: &Value) {
        let is_granular = self.parts(applied).is_some();
        match (live, applied) {
            (Value::Object(live), Value::Object(applied)) if is_granular => {
                for (name, entry) in applied {
                    self.below(&format!("f:{name}"))
                        .merge(live.entry(name).or_insert(Value::Null), entry);
                }
            }
            (Value::Array(live), Value::Array(applied)) if is_granular => {
                *live = self.merge_items(std::mem::take(live), applied)
            }
            (live, Value::Null) if self.parts(live).is_some_and(|parts| !parts.is_empty()) => {}
            (live, applied) => *live = applied.clone(),
        }
    }

    /// Applied items keep their order, and other people's stay where they were among them.
    fn merge_items(self, live: Vec<Value>, applied: &[Value]) -> Vec<Value> {
        let index = |items: &[Value]| -> BTreeMap<_, _> {
            items.iter().map(|item| self.item_step(item)).zip(0..).collect()
        };
        let (in_live, in_applied) = (index(&live), index(applied));
        // The index keeps the last item of each key.
        let steps = live.iter().map(|item| self.item_step(item)).enumerate();
        let repeated: BTreeSet<usize> = steps
            .filter_map(|(index, step)| in_live.get(&step).copied().filter(|last| *last != index))
            .collect();
        let counterparts: Vec<Option<usize>> =
            applied.iter().map(|item| in_live.get(&self.item_step(item)).copied()).collect();
        let merged = |at: usize| {
            // Items that share a key are replaced, as none of them is the one that is meant.
            let counterpart = counterparts[at].filter(|index| !repeated.contains(index));
            let mut merged = counterpart.map_or(Value::Null, |index| live[index].clone());
            self.below("k:").merge(&mut merged, &applied[at]);
            merged
        };
        let (mut result, mut next) = (Vec::new(), 0);
        for item in &live {
            let next_shared = (next..applied.len()).find(|at| counterparts[*at].is_some());
            match in_applied.get(&self.item_step(item)).copied() {
                None => result.push(item.clone()),
                Some(at) if Some(at) == next_shared => {
                    result.extend((next..=at).map(merged));
                    next = at + 1;
                }
                // The repeat of a key gives its place to the next new item.
                Some(_) if next_shared.is_none() && next < applied.len() => {
                    result.push(merged(next));
                    next += 1;
                }
                Some(_) => {}
            }
        }
        result.extend((next..applied.len()).map(merged));
        result
    }

    /// A map or list that this empties becomes null, as it does on the server.
    pub fn remove(self, value: &mut Value, path: &[String]) {
        let Some((step, rest)) = path.split_first() else { return };
        let name = step.strip_prefix("f:").unwrap_or_default();
        let is_item = |item: &Value| self.item_step(item).as_ref() == Some(step);
        let (part, is_emptied) = match value {
            Value::Object(map) if rest.is_empty() => {
                (None, map.remove(name).is_some() && map.is_empty())
            }
            Value::Array(items) if rest.is_empty() => {
                let length = items.len();
                items.retain(|item| !is_item(item));
                (None, length > 0 && items.is_empty())
            }
            Value::Object(map) => (map.get_mut(name), false),
            Value::Array(items) => (items.iter_mut().find(|item| is_item(item)), false),
            _ => (None, false),
        };
        match part {
            Some(part) => self.below(step).remove(part, rest),
            None if is_emptied => *value = Value::Null,
            None => {}
        }
    }
}
