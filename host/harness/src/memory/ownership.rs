//! Field ownership: `metadata.managedFields`, and server-side apply on top of it.

use serde_json::{Value, json};

use super::field_set::{self, Changes, FieldSet, Path, Shape};

/// The parts of `metadata` that can have an owner.
const OWNED_METADATA: [&str; 7] = [
    "f:deletionTimestamp",
    "f:deletionGracePeriodSeconds",
    "f:labels",
    "f:annotations",
    "f:finalizers",
    "f:ownerReferences",
    "f:generateName",
];

/// Which part of an object a request may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    AllButStatus,
    Status,
}

impl Part {
    fn covers(self, path: &Path) -> bool {
        match path.first().map(String::as_str) {
            None | Some("f:apiVersion" | "f:kind") => false,
            Some("f:status") => self != Self::AllButStatus,
            Some("f:spec") => self != Self::Status,
            Some("f:metadata") => {
                path.get(1).is_some_and(|step| OWNED_METADATA.contains(&step.as_str()))
            }
            Some(_) => true,
        }
    }
}

/// Who writes, what and when.
#[derive(Clone, Copy)]
pub(super) struct Writer<'a> {
    pub manager: &'a str,
    pub api_version: &'a str,
    pub part: Part,
    pub subresource: &'a str,
    pub time: &'a str,
    pub shape: Shape<'a>,
}

struct Entry {
    manager: String,
    operation: String,
    subresource: String,
    api_version: String,
    time: Option<String>,
    fields: FieldSet,
}

impl Entry {
    fn decode(entry: &Value) -> Option<Self> {
        let text = |key: &str| entry[key].as_str().map(str::to_owned);
        (entry["fieldsType"] == "FieldsV1").then_some(())?;
        Some(Self {
            manager: text("manager").unwrap_or_default(),
            operation: text("operation")
                .filter(|operation| operation == "Apply" || operation == "Update")?,
            subresource: text("subresource").unwrap_or_default(),
            api_version: text("apiVersion")?,
            time: text("time"),
            fields: field_set::decode(&entry["fieldsV1"]),
        })
    }

    fn encode(&self) -> Value {
        let mut entry = json!({
            "manager": self.manager, "operation": self.operation, "apiVersion": self.api_version,
            "fieldsType": "FieldsV1", "fieldsV1": field_set::encode(&self.fields),
        });
        if let Some(time) = &self.time {
            entry["time"] = time.as_str().into();
        }
        if !self.subresource.is_empty() {
            entry["subresource"] = self.subresource.as_str().into();
        }
        entry
    }

    fn sort_key(&self) -> (&str, Option<&str>, &str, &str, &str) {
        (&self.operation, self.time.as_deref(), &self.manager, &self.api_version, &self.subresource)
    }

    fn is_same_manager(&self, other: &Self) -> bool {
        (&self.manager, &self.operation, &self.subresource)
            == (&other.manager, &other.operation, &other.subresource)
            && (self.operation == "Apply" || self.api_version == other.api_version)
    }
}

struct Owners(Vec<Entry>);

impl Owners {
    fn of(object: &Value) -> Option<Self> {
        let mut owners = Self(Vec::new());
        for entry in object["metadata"]["managedFields"].as_array()? {
            let entry = Entry::decode(entry)?;
            // The server does not join the entries of one manager: the last one wins.
            owners.take(&entry);
            owners.0.push(entry);
        }
        Some(owners)
    }

    fn take(&mut self, like: &Entry) -> Option<Entry> {
        let index = self.0.iter().position(|entry| entry.is_same_manager(like))?;
        Some(self.0.remove(index))
    }

    fn disown(&mut self, Changes { set, removed }: &Changes) {
        for entry in &mut self.0 {
            entry.fields.retain(|path| !set.contains(path) && !removed.contains(path));
        }
    }

    fn store(mut self, object: &mut Value) {
        self.0.retain(|entry| !entry.fields.is_empty());
        self.0.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));
        object["metadata"]["managedFields"] = self.0.iter().map(Entry::encode).collect();
    }
}

impl Writer<'_> {
    fn entry(&self, operation: &str, fields: FieldSet) -> Entry {
        Entry {
            manager: self.manager.to_owned(),
            operation: operation.to_owned(),
            subresource: self.subresource.to_owned(),
            api_version: self.api_version.to_owned(),
            time: Some(self.time.to_owned()),
            fields,
        }
    }

    fn changes(&self, live: Option<&Value>, new: &Value) -> Changes {
        let mut changes = self.shape.compare(live.unwrap_or(&json!({})), new);
        changes.set.retain(|path| self.part.covers(path));
        changes.removed.retain(|path| self.part.covers(path));
        changes
    }

    /// Records in `new` that a create, replace or patch took the fields that it changed.
    pub fn record_update(&self, live: Option<&Value>, new: &mut Value) {
        let sent = &new["metadata"]["managedFields"];
        let owners = match self.part {
            Part::Status => live.and_then(Owners::of),
            _ if *sent == json!([]) || *sent == json!([{}]) => None,
            _ => Owners::of(new).or_else(|| live.and_then(Owners::of)),
        };
        let is_tracked = owners.is_some() || live.is_none();
        let mut owners = owners.unwrap_or(Owners(Vec::new()));
        if is_tracked {
            let changes = self.changes(live, new);
            let is_unowned = self.leaves_unowned(&owners, &changes, new);
            owners.disown(&changes);
            if !changes.set.is_empty() && !is_unowned {
                let mut own = self.entry("Update", changes.set);
                let earlier = owners.take(&own);
                own.fields.extend(earlier.into_iter().flat_map(|earlier| earlier.fields));
                owners.0.push(own);
            }
        }
        owners.store(new);
    }

    /// Through `scale` the server only hands the replicas from one manager to another, and takes a
    /// zero for their removal.
    fn leaves_unowned(&self, owners: &Owners, changes: &Changes, new: &Value) -> bool {
        let value =
            |path: &Path| path.iter().fold(new, |at, step| &at[step.trim_start_matches("f:")]);
        let is_owned = |path: &Path| owners.0.iter().any(|entry| entry.fields.contains(path));
        self.subresource == "scale"
            && !changes.set.iter().any(|path| is_owned(path) && *value(path) != 0)
    }

    /// The object after applying `config` with force.
    pub fn apply(&self, live: Option<&Value>, config: &Value) -> Value {
        let mut owners = live.map_or(Owners(Vec::new()), |live| {
            Owners::of(live).unwrap_or_else(|| self.before_first_apply(live))
        });
        let mut own = self.entry("Apply", self.shape.applied(config));
        own.fields.retain(|path| self.part.covers(path));
        let earlier = owners.take(&own);

        let mut object = live.cloned().unwrap_or_default();
        self.shape.merge(&mut object, config);
        if let Some(earlier) = &earlier {
            let entries = owners.0.iter().chain([&own]);
            let kept = entries.flat_map(|entry| entry.fields.iter().cloned()).collect();
            self.remove_dropped(&mut object, &earlier.fields, &kept);
        }

        let changes = self.changes(live, &object);
        owners.disown(&changes);
        if changes.set.is_empty() && changes.removed.is_empty() {
            own.time = earlier.and_then(|earlier| earlier.time);
        }
        owners.0.push(own);
        owners.store(&mut object);
        object
    }

    /// A map goes with its last owned entry, and takes the defaults in it along.
    fn remove_dropped(&self, object: &mut Value, earlier: &FieldSet, kept: &FieldSet) {
        let enclosing =
            earlier.iter().flat_map(|path| (1..=path.len()).map(|length| path[..length].to_vec()));
        for path in enclosing.collect::<FieldSet>() {
            let is_item = path.last().is_some_and(|step| !step.starts_with("f:"));
            let is_held_from_below =
                field_set::has_below(kept, &path) && !(is_item && earlier.contains(&path));
            if self.part.covers(&path) && !kept.contains(&path) && !is_held_from_below {
                self.shape.remove(object, &path);
            }
        }
    }

    fn before_first_apply(&self, live: &Value) -> Owners {
        let unknown = Self { manager: "before-first-apply", ..*self };
        Owners(vec![unknown.entry("Update", self.changes(None, live).set)])
    }
}
