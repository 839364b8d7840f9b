//! An applied child as a recording holds it. Stored data: a replay must come to the same, so this
//! cannot get any closer to the server, as [`super::applied`] does.

use super::items::selects;
use super::set::{self, Set, held};
use crate::{Object, equivalence};
use serde_json::{Value, json};

pub(crate) fn as_recorded(live: &Object, child: &Value) -> Value {
    let mut object = live.value();
    merge(&mut object, child, held(live));
    object
}

fn merge(live: &mut Value, wanted: &Value, set: Option<&Set>) {
    match (live, wanted) {
        (live, wanted)
            if set.is_some_and(Set::is_empty) && !equivalence::may_normalise_to(wanted, live) =>
        {
            *live = wanted.clone()
        }
        (Value::Object(live), Value::Object(wanted)) => {
            let inner = |key: &str| set::member(set, key);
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
