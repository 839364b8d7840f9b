//! Questions about children that most controllers ask.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Context, Kind, Metadata, OWNER_ANNOTATION, Resource, Result, Value};

/// Who holds the name that a child needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim<T> {
    /// Nobody: applying creates the child.
    Free,
    /// The primary.
    Owned(T),
    /// An object that a person offered for adoption: applying takes it over.
    Adoptable(T),
    /// Somebody else: applying would fail with `NameConflict`.
    Foreign(T),
}

impl Context<'_> {
    /// Metadata for a child with this name, in the primary's namespace.
    pub fn child(&self, name: impl Into<String>) -> Metadata {
        Metadata::new(self.namespace(), name)
    }

    /// Whether the object has an owner reference to the primary, or is its tracked or retained
    /// child. If such a kind has `fields`, they must include the annotation `windlass.dev/owner`.
    pub fn owns<T: Resource>(&self, object: &T) -> bool {
        let meta = object.meta();
        meta.is_owned_by(&self.uid) || self.tracks(T::KIND, &meta)
    }

    /// Only the host can tell a true mark from a copied one.
    fn tracks(&self, kind: Kind, meta: &Metadata) -> bool {
        let is_it = |text: &String| {
            serde_json::from_str(text).is_ok_and(|child: Value| {
                let is = |key: &str, value| child["metadata"][key].as_str().unwrap_or("") == value;
                is("name", &meta.name) && is("namespace", &meta.namespace)
            })
        };
        meta.annotation(OWNER_ANNOTATION).is_some()
            && !self.uid.is_empty()
            && self.aimed().owned(kind.api_version, kind.kind).iter().any(is_it)
    }

    /// Who holds this name in the primary's namespace. The kind needs `Read` access.
    pub fn claim<T: Resource + DeserializeOwned>(&self, name: &str) -> Result<Claim<T>> {
        Ok(match self.get::<T>(name)? {
            None => Claim::Free,
            Some(object) if self.owns(&object) => Claim::Owned(object),
            Some(object) if object.meta().is_adoptable() => Claim::Adoptable(object),
            Some(object) => Claim::Foreign(object),
        })
    }

    /// Applies the child that `make` returns if the primary has none of this name, and otherwise
    /// keeps the existing one as it is: for a generated password, or a Job.
    ///
    /// `make` is given the child's metadata. Returns the existing child, or else the new one.
    /// For a cluster-scoped primary, and for a tracked or retained kind, `make` always runs, as it
    /// says which namespace is meant.
    pub fn apply_once<T: Resource + Serialize + DeserializeOwned>(
        &self,
        name: &str,
        make: impl FnOnce(Metadata) -> T,
    ) -> Result<T> {
        let keep = |child: T| {
            self.keep(&child);
            Ok(child)
        };
        let mut namesakes =
            self.owned::<T>()?.into_iter().filter(|child| child.meta().name == name).peekable();
        if !self.namespace().is_empty()
            && let Some(child) = namesakes.next_if(|child| child.meta().is_owned_by(&self.uid))
        {
            return keep(child);
        }
        let new = make(self.child(name));
        let is_meant = |child: &T| {
            child.meta().namespace.is_empty() || child.meta().namespace == new.meta().namespace
        };
        if let Some(child) = namesakes.find(is_meant) {
            return keep(child);
        }
        self.apply(&new);
        Ok(new)
    }
}
