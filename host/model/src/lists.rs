//! Which item of one list is which of another, with no schema to go by.

use serde_json::Value;
use std::collections::HashMap;

/// The position of each name, if every item has one of its own.
pub(crate) fn by_name(items: &[Value]) -> Option<HashMap<&str, usize>> {
    let names = items.iter().enumerate().map(|(at, item)| Some((item["name"].as_str()?, at)));
    names.collect::<Option<HashMap<_, _>>>().filter(|names| names.len() == items.len())
}

/// For each item, the position of the same one among `others`: by name if they have names, and
/// otherwise by position.
pub(crate) fn counterparts(items: &[Value], others: &[Value]) -> Vec<Option<usize>> {
    match by_name(items).and(by_name(others)) {
        Some(names) => {
            items.iter().map(|item| names.get(item["name"].as_str()?).copied()).collect()
        }
        None => (0..items.len()).map(|at| (at < others.len()).then_some(at)).collect(),
    }
}
