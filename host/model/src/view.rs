//! What a call can see, and the record of what it looked at.

use crate::{Key, KindIndex, Manifest, Object, Selector};
use smol_str::SmolStr;
use std::sync::Arc;

/// The objects that one program may see, frozen. Lists are ordered by namespace and name.
pub trait View: Send + Sync {
    fn get(&self, kind: KindIndex, key: &Key) -> Option<Arc<Object>>;
    fn find(
        &self,
        kind: KindIndex,
        namespace: Option<&str>,
        selector: &Selector,
    ) -> Vec<Arc<Object>>;
    /// The objects with an owner reference to `owner`.
    fn owned(&self, kind: KindIndex, owner: &Object) -> Vec<Arc<Object>>;
    /// Why the answer to this read may be partial, if it may be.
    fn gap(&self, _read: &Read, _primary: Option<&Object>) -> Option<String> {
        None
    }
}

/// One question that a call asked, or that the host asked for its plan.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Read {
    Get(KindIndex, Key),
    Search(Arc<Search>),
    Owned(KindIndex),
}

/// A `find` or a `count`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    pub kind: KindIndex,
    pub namespace: Option<SmolStr>,
    pub selector: Selector,
    /// The call learned only how many match.
    pub count_only: bool,
}

impl Search {
    pub fn matches(&self, object: &Object) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == object.key.namespace)
            && self.selector.matches(object)
    }
}

impl Read {
    pub fn kind(&self) -> KindIndex {
        match self {
            Self::Get(kind, _) | Self::Owned(kind) => *kind,
            Self::Search(search) => search.kind,
        }
    }

    /// The objects that answer it.
    pub fn answer(&self, view: &dyn View, primary: Option<&Object>) -> Vec<Arc<Object>> {
        match self {
            Self::Get(kind, key) => view.get(*kind, key).into_iter().collect(),
            Self::Search(search) => {
                view.find(search.kind, search.namespace.as_deref(), &search.selector)
            }
            Self::Owned(kind) => {
                primary.map(|primary| view.owned(*kind, primary)).unwrap_or_default()
            }
        }
    }

    /// For people, such as `find Pod in shop where app=web`.
    pub fn describe(&self, manifest: &Manifest) -> String {
        let kind = &manifest.kind_at(self.kind()).kind;
        match self {
            Self::Get(_, key) => format!("get {kind} {key}"),
            Self::Owned(_) => format!("owned {kind}"),
            Self::Search(search) => {
                let verb = if search.count_only { "count" } else { "find" };
                let place = search
                    .namespace
                    .as_ref()
                    .map(|namespace| format!(" in {namespace}"))
                    .unwrap_or_default();
                let filter = if search.selector.is_empty() {
                    String::new()
                } else {
                    format!(" where {}", search.selector)
                };
                format!("{verb} {kind}{place}{filter}")
            }
        }
    }
}
