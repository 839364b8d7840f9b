//! The host's own record of which fields a plugin set on a child. It stands in for `managedFields`,
//! which a backup leaves out and which the server wipes when it cannot update them.
//!
//! Stored data: `v1:` and, in base64, three bytes of a hash of each field's path.

use crate::marks;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

const FORMAT: &str = "v1:";
/// Makes 2 KiB of annotation. A Deployment has about a hundred fields.
const MOST_FIELDS: usize = 512;

/// The FNV-1a hash of the names that lead to a field. A list's item goes by its `name`.
#[derive(Clone, Copy)]
pub(super) struct Path(u32);

impl Path {
    pub const ROOT: Self = Self(0x811c_9dc5);

    pub fn join(self, name: &str) -> Self {
        let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        Self(name.bytes().chain([0xff]).fold(self.0, step))
    }

    fn short(self) -> [u8; 3] {
        let [_, low @ ..] = (self.0 ^ (self.0 >> 24)).to_be_bytes();
        low
    }
}

/// The value of [`marks::FIELDS`] for this child; none if it has too many fields.
pub(crate) fn record(child: &Value) -> Option<String> {
    let mut paths = Vec::new();
    for (name, value) in child.as_object()? {
        let path = Path::ROOT.join(name);
        match name.as_str() {
            "apiVersion" | "kind" => {}
            "metadata" => {
                for map in ["labels", "annotations"] {
                    let keys = value[map].as_object().into_iter().flat_map(|map| map.keys());
                    let own = keys.filter(|key| !marks::is_on_every_child(key));
                    paths.extend(own.map(|key| path.join(map).join(key).short()));
                }
            }
            _ => collect(value, path, &mut paths)?,
        }
    }
    paths.sort_unstable();
    (paths.len() <= MOST_FIELDS)
        .then(|| [FORMAT, &BASE64_STANDARD.encode(paths.as_flattened())].concat())
}

fn collect(value: &Value, path: Path, paths: &mut Vec<[u8; 3]>) -> Option<()> {
    (paths.len() < MOST_FIELDS).then(|| paths.push(path.short()))?;
    match value {
        Value::Object(members) => {
            members.iter().try_for_each(|(name, member)| collect(member, path.join(name), paths))
        }
        Value::Array(items) => items
            .iter()
            .filter_map(|item| Some((item["name"].as_str()?, item)))
            .try_for_each(|(name, item)| collect(item, path.join(name), paths)),
        _ => Some(()),
    }
}

/// The record that an object carries; empty if it has none that this host can read.
#[derive(Default)]
pub(super) struct Record(Vec<u8>);

impl Record {
    pub fn of(object: &Value) -> Self {
        let text = object["metadata"]["annotations"][marks::FIELDS].as_str();
        let paths = text.and_then(|text| BASE64_STANDARD.decode(text.strip_prefix(FORMAT)?).ok());
        Self(paths.filter(|paths| paths.len() <= 3 * MOST_FIELDS).unwrap_or_default())
    }

    pub fn has(&self, path: Path) -> bool {
        self.0.as_chunks().0.contains(&path.short())
    }

    pub fn is_within(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.0.as_chunks::<3>().0, other.0.as_chunks().0);
        ours.iter().all(|path| theirs.contains(path))
    }
}
