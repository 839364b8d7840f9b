//! Puts the JSON of a step in the form that is compared and sent. No message quotes a value, as it
//! may be a Secret's.

use crate::object::SERVER_METADATA;
use crate::refusal::refuse;
use crate::{
    Digest, Kind, KindUse, ObjectRef, Primary, Program, Refusal, fingerprint, marks, origin,
    tracking,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

fn parse(json: &str) -> Result<Value, Refusal> {
    serde_json::from_str(json).map_err(|error| Refusal(format!("it is not valid JSON: {error}")))
}

fn as_map<'a>(value: &'a mut Value, what: &str) -> Result<&'a mut Map<String, Value>, Refusal> {
    value.as_object_mut().ok_or_else(|| Refusal(format!("{what} must be a map")))
}

fn member_map<'a>(
    parent: &'a mut Map<String, Value>,
    key: &str,
) -> Result<&'a mut Map<String, Value>, Refusal> {
    as_map(parent.entry(key).or_insert_with(|| json!({})), key)
}

/// A null member means "not set". SDKs differ in whether they write it, and so do servers in
/// whether they keep it.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => members.retain(|_, member| {
            drop_nulls(member);
            !member.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The server never removes a key that was dropped from `stringData`, so send it as `data`.
fn fold_string_data(secret: &mut Map<String, Value>) -> Result<(), Refusal> {
    let Some(mut plain) = secret.remove("stringData") else {
        return Ok(());
    };
    for (key, value) in std::mem::take(as_map(&mut plain, "stringData")?) {
        let encoded = match value {
            Value::String(text) => BASE64_STANDARD.encode(text).into(),
            Value::Null => Value::Null,
            _ => refuse!("stringData[{key:?}] must be a string"),
        };
        member_map(secret, "data")?.insert(key, encoded);
    }
    Ok(())
}

/// A plugin that passes on an object that it read does not mean the server's metadata. Returns
/// the uid that it had, too.
pub(super) fn object(json: &str) -> Result<(Value, Option<String>), Refusal> {
    let mut object = parse(json)?;
    drop_nulls(&mut object);
    let uid = object["metadata"]["uid"].as_str().filter(|uid| !uid.is_empty()).map(str::to_owned);
    let is_secret = Kind::of(&object).is_some_and(|kind| kind.is_secret());
    let members = as_map(&mut object, "the object")?;
    member_map(members, "metadata")?.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    if is_secret {
        fold_string_data(members)?;
    }
    Ok((object, uid))
}

pub(super) fn status(json: &str) -> Result<Value, Refusal> {
    let mut status = parse(json)?;
    if status.is_null() {
        return Ok(json!({}));
    }
    as_map(&mut status, "the status")?;
    drop_nulls(&mut status);
    Ok(status)
}

pub(super) fn patch(json: &str, live: &Value) -> Result<Value, Refusal> {
    let mut patch = parse(json)?;
    let members = as_map(&mut patch, "a merge patch")?;
    if Kind::of(live).is_some_and(|kind| kind.is_secret()) {
        fold_string_data(members)?;
    }
    let metadata = member_map(members, "metadata")?;
    metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    let changes =
        |field: &&str| metadata.get(*field).is_some_and(|value| *value != live["metadata"][*field]);
    match ["name", "namespace"].into_iter().find(changes) {
        Some(field) => Err(Refusal(format!("a patch cannot change metadata.{field}"))),
        None => Ok(patch),
    }
}

/// Adds the label, what names the primary, and the hash of the content. Returns what
/// [`crate::Object::applied_mark`] is once this content has been applied.
pub(super) fn mark_as_child(
    child: &mut Value,
    target: &ObjectRef,
    used: &KindUse,
    program: &Program,
    primary: &Primary,
) -> Result<u64, Refusal> {
    let members = as_map(child, "the object")?;
    // Typed SDKs write an empty status, which no apply ever comes to hold.
    if members.get("status").is_some_and(crate::equivalence::is_empty) {
        members.remove("status");
    }
    let metadata = member_map(members, "metadata")?;
    member_map(metadata, "labels")?.insert(marks::MANAGED_BY.into(), program.name.as_str().into());
    let annotations = member_map(metadata, "annotations")?;
    // These come along when a plugin copies another object's annotations.
    annotations.retain(|key, _| !marks::is_never_copied(key));
    if used.marks_owner() {
        annotations.remove(marks::ADOPT);
        annotations.insert(marks::OWNER.into(), tracking::mark(program, primary, target).into());
    }

    let owners = metadata.entry("ownerReferences").or_insert_with(|| json!([]));
    let owners =
        owners.as_array_mut().ok_or_else(|| Refusal("ownerReferences must be a list".into()))?;
    owners.retain(|owner| owner["uid"] != *primary.uid);
    if owners.iter().any(|owner| owner["controller"] == true) {
        refuse!("the child names another controller; the host makes the primary its controller");
    }
    if !used.marks_owner() {
        owners.push(origin::owner_reference(program, primary));
    } else if owners.is_empty() {
        metadata.remove("ownerReferences");
    }

    // Maps keep their keys sorted, so the text does not depend on the guest's order.
    let mark =
        format!("v1:{}", &Digest::of(serde_json::to_vec(child).unwrap_or_default()).hex()[..32]);
    let applied_mark = fingerprint(mark.as_str());
    child["metadata"]["annotations"][marks::APPLIED] = mark.into();
    Ok(applied_mark)
}
