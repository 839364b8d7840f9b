//! Whether the server might turn one value into another. A yes is only a reason to ask it.

use serde_json::Value;

/// Null, or a map or list with nothing but such values in it.
pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Object(members) => members.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// Whether a merge patch asks for nothing that `live` lacks. Removing a key from a map that is
/// absent would strictly leave an empty map, which nobody means and most kinds do not keep.
pub(crate) fn patch_is_idle(patch: &Value, live: Option<&Value>) -> bool {
    match (patch, live) {
        (Value::Object(members), None) if members.is_empty() => false,
        (Value::Object(members), None | Some(Value::Object(_))) => members
            .iter()
            .all(|(key, member)| patch_is_idle(member, live.and_then(|live| live.get(key)))),
        (Value::Null, _) => live.is_none(),
        _ => live == Some(patch),
    }
}

fn is_zero(value: &Value) -> bool {
    is_empty(value) || *value == "" || *value == 0 || *value == false
}

/// Whether it is what a typed SDK writes for a value that was never set.
pub(crate) fn is_all_zero(value: &Value) -> bool {
    value.as_object().map_or_else(|| is_zero(value), |members| members.values().all(is_all_zero))
}

/// The path of a member of `sent` that has a value, and is not in `live` at all.
pub(crate) fn missing_member(path: &str, sent: &Value, live: &Value) -> Option<String> {
    sent.as_object()?.iter().filter(|(_, sent)| !is_all_zero(sent)).find_map(|(key, sent)| {
        let path = crate::text::member_path(path, key);
        match live.get(key) {
            Some(live) => missing_member(&path, sent, live),
            None => Some(path),
        }
    })
}

/// Whether `live` may be `sent` with defaults added, zero values left out and quantities rewritten.
pub(crate) fn may_normalise_to(sent: &Value, live: &Value) -> bool {
    agrees(sent, live, &is_zero)
}

/// As [`may_normalise_to`], where a schema may also prune any member.
pub(crate) fn may_prune_to(sent: &Value, live: &Value) -> bool {
    agrees(sent, live, &|_| true)
}

fn agrees(sent: &Value, live: &Value, may_vanish: &dyn Fn(&Value) -> bool) -> bool {
    match (sent, live) {
        (Value::Object(sent), Value::Object(live)) => sent.iter().all(|(key, sent)| {
            live.get(key).map_or_else(|| may_vanish(sent), |live| agrees(sent, live, may_vanish))
        }),
        (Value::Array(sent), Value::Array(live)) => {
            sent.len() == live.len()
                && sent.iter().zip(live).all(|(sent, live)| agrees(sent, live, may_vanish))
        }
        _ => sent == live || is_same_quantity(sent, live),
    }
}

/// Whether `live` is exactly `sent`, apart from further members of its maps.
pub(crate) fn has_defaults_added(sent: &Value, live: &Value) -> bool {
    match (sent, live) {
        (Value::Object(sent), Value::Object(live)) => sent
            .iter()
            .all(|(key, sent)| live.get(key).is_some_and(|live| has_defaults_added(sent, live))),
        (Value::Array(sent), Value::Array(live)) => {
            sent.len() == live.len() && sent.iter().zip(live).all(|(a, b)| has_defaults_added(a, b))
        }
        _ => sent == live,
    }
}

pub(crate) fn is_same_quantity(one: &Value, other: &Value) -> bool {
    quantity(one).zip(quantity(other)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-12)
}

/// The number that a Kubernetes quantity stands for.
pub fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else {
        return value.as_f64();
    };
    let number = text.trim_end_matches(char::is_alphabetic);
    let position = |suffixes: &[&str]| {
        suffixes.iter().position(|suffix| *suffix == &text[number.len()..]).map(|at| at as i32)
    };
    let decimal = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"])
        .map(|at| 1000_f64.powi(at - 3));
    let scale = decimal.or_else(|| {
        position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|at| 1024_f64.powi(at + 1))
    })?;
    Some(number.parse::<f64>().ok()? * scale)
}
