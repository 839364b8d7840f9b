//! Whether a child has drifted. Whoever changes or removes a field takes it from its manager, so
//! it has not while the plugin's manager holds every field that it applied, however the server has
//! rewritten the values. No manager holds the order of a list, so that is compared.

use super::items::{ItemKey, entry_of_each};
use super::set::{Set, held, member};
use crate::{Kind, Object, equivalence};
use serde_json::Value;
use std::cell::OnceCell;

/// Whether applying `child` again, unchanged, would leave `live` as it is.
pub(crate) fn still_holds(live: &Object, child: &Value) -> bool {
    let Some(set) = held(live) else {
        // Saved output has no field managers; values are all there is to go by.
        let mut child = child.clone();
        child["metadata"].as_object_mut().map(|metadata| metadata.remove("ownerReferences"));
        return equivalence::may_normalise_to(&child, &live.value());
    };
    let kind = Kind::of(child);
    let was_created = live.held_fields.as_ref().is_some_and(|held| held.updated.is_some());
    let mut walk = Walk {
        live,
        parsed: OnceCell::new(),
        path: Vec::new(),
        leaves_are_atomic: !was_created && !kind.as_ref().is_some_and(Kind::may_be_custom),
        omits_empty_lists: kind.is_some_and(|kind| kind.may_be_built_in()),
    };
    walk.covers(Some(set), child)
}

enum Segment<'a> {
    Member(&'a str),
    Item(ItemKey),
}

struct Walk<'a> {
    live: &'a Object,
    /// Most children are judged without it.
    parsed: OnceCell<Value>,
    path: Vec<Segment<'a>>,
    /// Otherwise a map or list with no members in the set may be what is left once others have
    /// taken everything in it: of a create, or of an apply where a schema does not name the member.
    leaves_are_atomic: bool,
    omits_empty_lists: bool,
}

impl<'a> Walk<'a> {
    fn live_value(&self) -> Option<&Value> {
        let root = self.parsed.get_or_init(|| self.live.value());
        self.path.iter().try_fold(root, |value, segment| match segment {
            Segment::Member(key) => value.get(key),
            Segment::Item(key) => value.as_array()?.iter().find(|item| key.selects(item)),
        })
    }

    fn live_items(&self) -> &[Value] {
        self.live_value().and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn covers(&mut self, set: Option<&Set>, wanted: &'a Value) -> bool {
        use Segment::Member;
        match (&self.path[..], set) {
            // Identity and ownership are checked elsewhere, and are in no set that the cache keeps.
            (
                [Member("apiVersion" | "kind")]
                | [Member("metadata"), Member("name" | "namespace" | "ownerReferences")],
                _,
            ) => true,
            // Typed SDKs write a status of zeros, which its subresource keeps from any apply.
            ([Member("status")], None) if equivalence::is_all_zero(wanted) => true,
            // The field was changed, perhaps back again, or is one that no manager gets.
            (_, None) => {
                let live = self.live_value();
                live == Some(wanted) || (self.omits_empty_lists && only_empty_lists(wanted, live))
            }
            ([_, ..], Some(set)) if set.is_empty() => self.covers_leaf(wanted),
            (_, Some(set)) => match wanted {
                Value::Object(members) => members
                    .iter()
                    .all(|(key, wanted)| self.within(Member(key), member(Some(set), key), wanted)),
                Value::Array(items) => self.covers_items(set, items),
                _ => true,
            },
        }
    }

    fn within(&mut self, segment: Segment<'a>, set: Option<&Set>, wanted: &'a Value) -> bool {
        self.path.push(segment);
        let covered = self.covers(set, wanted);
        self.path.pop();
        covered
    }

    fn covers_leaf(&self, wanted: &Value) -> bool {
        if self.leaves_are_atomic || !(wanted.is_object() || wanted.is_array()) {
            return true;
        }
        match self.live_value() {
            Some(live) => equivalence::may_normalise_to(wanted, live),
            None => equivalence::is_empty(wanted),
        }
    }

    fn covers_items(&mut self, set: &Set, items: &'a [Value]) -> bool {
        let mut keys = Vec::with_capacity(items.len());
        for (item, entry) in items.iter().zip(entry_of_each(Some(set), items)) {
            let (key, set) = entry.unzip();
            // A manager also loses an item to a later one with the same key, which overrides it.
            if set.is_none() && self.live_items().len() != items.len() {
                return false;
            }
            let key = key.unwrap_or_else(|| ItemKey::Whole(item.clone()));
            if !self.within(Segment::Item(key.clone()), set, item) {
                return false;
            }
            keys.push(key);
        }
        keys.len() < 2 || self.are_in_order(&keys)
    }

    /// Other people's items may stand between them, and a webhook may have removed some.
    fn are_in_order(&self, keys: &[ItemKey]) -> bool {
        let live = self.live_items();
        keys.iter().filter_map(|key| live.iter().position(|item| key.selects(item))).is_sorted()
    }
}

/// Whether `wanted` is nothing but empty lists, all of which `live` lacks. An empty list that is
/// merged item by item has no field for a manager to hold.
fn only_empty_lists(wanted: &Value, live: Option<&Value>) -> bool {
    match wanted {
        Value::Array(items) => items.is_empty() && live.is_none_or(equivalence::is_empty),
        Value::Object(members) if !members.is_empty() => members
            .iter()
            .all(|(key, wanted)| only_empty_lists(wanted, live.and_then(|live| live.get(key)))),
        _ => false,
    }
}
