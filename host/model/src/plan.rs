//! A checked plan: the writes that are really needed, in the order that they will be sent.

use crate::{KindIndex, Object, ObjectRef, Severity, fingerprint, marks};
use serde_json::{Value, json};
use smol_str::SmolStr;
use std::{fmt, sync::Arc};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub writes: Vec<Write>,
    pub events: Vec<Event>,
    pub requeue_after: Option<u64>,
    /// Steps dropped because they would change nothing.
    pub skipped: u32,
}

impl Plan {
    /// About how much memory it takes.
    pub fn memory_bytes(&self) -> usize {
        let write = |write: &Write| 256 + write.after().map_or(0, |after| after.to_string().len());
        let events = self.events.iter().map(|event| 256 + event.note.len());
        self.writes.iter().map(write).chain(events).sum()
    }
}

#[derive(Clone, Debug)]
pub struct Write {
    pub kind: KindIndex,
    pub target: ObjectRef,
    /// The object as the call saw it.
    pub before: Option<Arc<Object>>,
    pub action: Action,
    /// It differs from `before` only in ways that the server may default, prune or normalise.
    pub doubtful: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Action {
    /// Creates a child, which carries the host's marks.
    CreateChild(Value),
    /// Applies a child that exists.
    UpdateChild(Value),
    /// A child cannot be applied, because another's object has its name. It fails when reached.
    NameConflict(String),
    Create(Value),
    Patch(Value),
    Delete,
    Status(Value),
    Finalizer {
        name: SmolStr,
        held: bool,
    },
}

impl Action {
    /// The word for it in logs, diffs and scenarios.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::CreateChild(_) | Self::Create(_) => "create",
            Self::UpdateChild(_) => "update",
            Self::NameConflict(_) => "apply",
            Self::Patch(_) => "patch",
            Self::Delete => "delete",
            Self::Status(_) => "status",
            Self::Finalizer { .. } => "finalizer",
        }
    }
}

/// Shows no content, since the object may be a Secret.
impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.verb())
    }
}

impl Write {
    /// Equal for two writes of the same content to the same object.
    pub fn fingerprint(&self) -> u64 {
        match &self.action {
            // The content is hashed already.
            Action::CreateChild(child) | Action::UpdateChild(child) => {
                fingerprint((self.action.verb(), &child["metadata"]["annotations"][marks::APPLIED]))
            }
            action => fingerprint((&self.target, action)),
        }
    }

    pub fn takes_finalizer(&self) -> bool {
        matches!(self.action, Action::Finalizer { held: true, .. })
    }

    /// Whether it tells the world that the writes before it were made.
    pub fn vouches_for_plan(&self) -> bool {
        matches!(self.action, Action::Status(_) | Action::Finalizer { held: false, .. })
    }

    /// The object as it should be afterwards, short of the server's defaults; none if deleted.
    pub fn after(&self) -> Option<Value> {
        let mut object = self.before.as_ref().map_or_else(|| json!({}), |before| before.value());
        match &self.action {
            Action::CreateChild(new) | Action::Create(new) => return Some(new.clone()),
            Action::Delete => return None,
            Action::NameConflict(_) => {}
            Action::UpdateChild(child) => {
                crate::fields::preview_apply(&mut object, child, self.before.as_deref())
            }
            Action::Patch(patch) => json_patch::merge(&mut object, patch),
            Action::Status(status) => object["status"] = status.clone(),
            Action::Finalizer { name, held } => {
                let before = self.before.as_ref().map_or(&[][..], |before| &before.finalizers);
                object["metadata"]["finalizers"] = json!(finalizers_with(before, name, *held));
            }
        }
        Some(object)
    }
}

/// `finalizers` with `name` held or released.
pub fn finalizers_with<'a>(finalizers: &'a [SmolStr], name: &'a str, held: bool) -> Vec<&'a str> {
    finalizers
        .iter()
        .map(SmolStr::as_str)
        .filter(|other| *other != name)
        .chain(held.then_some(name))
        .collect()
}

/// Such as `create Job shop/backup`.
impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.action.verb(), self.target)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub severity: Severity,
    pub reason: String,
    pub note: String,
    pub regarding: ObjectRef,
    /// `kubectl describe` finds an object's events by it.
    pub uid: Option<Box<str>>,
    /// How many of the plan's writes come before it.
    pub after_writes: usize,
}
