//! Reads the little that the cache keeps of an object's `managedFields`.

use super::HeldFields;
use super::members::{MapText, Members, Text};
use crate::{Kind, fields, fingerprint, marks};
use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

/// Distinct field sets shared between children. A plugin has a handful per kind.
const MAX_SHARED_FIELD_SETS: usize = 512;

#[derive(Deserialize)]
pub(super) struct Entry<'a> {
    #[serde(default, borrow)]
    manager: Cow<'a, str>,
    #[serde(default, borrow)]
    operation: Cow<'a, str>,
    #[serde(default, rename = "apiVersion", borrow)]
    api_version: Cow<'a, str>,
    #[serde(rename = "fieldsV1", borrow)]
    fields: Option<&'a RawValue>,
}

impl Entry<'_> {
    fn holds(&self, name: &str) -> bool {
        self.fields.is_some_and(|fields| fields.get().contains(name))
    }
}

pub(super) fn names_other_version(entries: &[Entry], kind: &Kind) -> bool {
    entries.iter().any(|entry| entry.api_version != *kind.api_version)
}

pub(super) fn creator(entries: &[Entry]) -> Option<Box<str>> {
    entries
        .iter()
        .find_map(|entry| marks::plugin_of_dependent_manager(&entry.manager))
        .map(Into::into)
}

/// None if nobody holds the finalizers, as on an object whose fields the server does not track.
pub(super) fn finalizing_plugins(entries: &[Entry]) -> Option<Box<[SmolStr]>> {
    let mut holders = entries.iter().filter(|entry| entry.holds("f:finalizers")).peekable();
    holders.peek()?;
    let plugins = holders.filter_map(|it| marks::plugin_of_direct_manager(&it.manager));
    Some(plugins.map(Into::into).collect())
}

/// Whether a marked child that has no controller was made anew from a backup, and not orphaned.
/// The plugin's manager still holds an orphan's mark, and has lost the reference with the orphan.
pub(super) fn show_a_restore(entries: &[Entry], has_owners: bool) -> bool {
    let mut holders = entries.iter().filter(|entry| entry.holds(marks::PRIMARY));
    match holders.clone().find(|entry| marks::plugin_of_manager(&entry.manager).is_some()) {
        // Some tools restore `managedFields` too, which then name a reference that is not there.
        Some(own) => !has_owners && own.holds(r#"k:{\"uid\":"#),
        None => holders.any(|entry| entry.manager != fields::UNKNOWN_MANAGER),
    }
}

pub(super) fn held_fields(entries: &[Entry]) -> Option<Arc<HeldFields>> {
    let of_plugins = entries.iter().filter_map(|entry| {
        Some((marks::plugin_of_manager(&entry.manager)?, entry, entry.fields?))
    });
    // After an adoption an earlier plugin's entry may remain, but the label has changed hands.
    let (plugin, ..) =
        of_plugins.clone().max_by_key(|(.., fields)| fields.get().contains(marks::MANAGED_BY))?;
    let through = |applied: bool| {
        let own = of_plugins
            .clone()
            .filter(|(of, entry, _)| *of == plugin && (entry.operation == "Apply") == applied);
        // The server keeps an entry for each apiVersion through which a manager has updated.
        own.filter_map(|(.., fields)| without_owner_references(fields)).reduce(fields::joined)
    };
    Some(share(HeldFields {
        plugin: plugin.into(),
        applied: through(true),
        updated: through(false),
        all: OnceLock::new(),
    }))
}

fn without_owner_references(fields: &RawValue) -> Option<String> {
    let mut text = String::with_capacity(fields.get().len());
    let mut map = MapText::open(&mut text);
    for (Text(key), value) in serde_json::from_str::<Members<_>>(fields.get()).ok()?.0 {
        if key != "f:metadata" {
            map.key(&key).push_str(value.get());
            continue;
        }
        let mut metadata = MapText::open(map.key(&key));
        for (Text(key), value) in serde_json::from_str::<Members<_>>(value.get()).ok()?.0 {
            if key != "f:ownerReferences" {
                metadata.key(&key).push_str(value.get());
            }
        }
        metadata.close();
    }
    map.close();
    Some(text)
}

fn share(fields: HeldFields) -> Arc<HeldFields> {
    static SHARED: LazyLock<Mutex<HashMap<u64, Arc<HeldFields>>>> = LazyLock::new(Mutex::default);
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let slot = fingerprint(fields.identity());
    if let Some(known) = shared.get(&slot).filter(|known| known.identity() == fields.identity()) {
        return known.clone();
    }
    if shared.len() >= MAX_SHARED_FIELD_SETS {
        shared.clear();
    }
    let fields = Arc::new(fields);
    shared.insert(slot, fields.clone());
    fields
}
