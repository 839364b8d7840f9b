//! What a call can see, and all that each kind of read means: how it is answered, what changes the
//! answer, and how it is shown and recorded.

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

    /// The namespace that its answer comes from; none if that is all of them.
    pub fn namespace<'a>(&'a self, primary: Option<&'a Object>) -> Option<&'a str> {
        match self {
            Self::Get(_, key) => key.namespace(),
            Self::Search(search) => search.namespace.as_deref(),
            Self::Owned(_) => primary?.key.namespace(),
        }
    }

    /// Its label selector, if it has one.
    pub fn selector(&self) -> Option<&Selector> {
        match self {
            Self::Search(search) => Some(&search.selector),
            Self::Get(..) | Self::Owned(_) => None,
        }
    }

    /// Whether the call was given `object`, which is of this read's kind.
    pub(crate) fn shows(&self, object: &Object, primary: Option<&Object>) -> bool {
        match self {
            Self::Get(_, key) => *key == object.key,
            Self::Search(search) => !search.count_only && search.matches(object),
            Self::Owned(_) => primary.is_some_and(|primary| object.is_owned_by(&primary.uid)),
        }
    }

    /// A change to a child reaches its owner without any subscription, but not across namespaces.
    pub fn needs_subscription(&self, view: &dyn View, primary: Option<&Object>) -> bool {
        match self {
            Self::Get(kind, key) => !primary.is_some_and(|primary| {
                primary.key.namespace().is_none_or(|home| key.namespace == home)
                    && view.get(*kind, key).is_some_and(|object| object.is_owned_by(&primary.uid))
            }),
            Self::Search(_) => true,
            Self::Owned(_) => false,
        }
    }

    /// Whether the two views answer it differently.
    pub fn differs(&self, before: &dyn View, after: &dyn View, primary: Option<&Object>) -> bool {
        let (was, is) = (self.answer(before, primary), self.answer(after, primary));
        let count_only = match self {
            Self::Search(search) => search.count_only,
            Self::Get(..) | Self::Owned(_) => false,
        };
        was.len() != is.len()
            || !(count_only || was.iter().zip(&is).all(|(was, is)| Arc::ptr_eq(was, is)))
    }

    /// Whether a view of only some of the cluster, such as a recording, surely has the whole answer.
    pub fn is_complete_in(&self, view: &dyn View) -> bool {
        match self {
            Self::Get(kind, key) => view.get(*kind, key).is_some(),
            Self::Search(_) | Self::Owned(_) => false,
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        match self {
            Self::Get(_, key) => 96 + key.name.len(),
            Self::Search(search) => 128 + search.selector.memory_bytes(),
            Self::Owned(_) => 0,
        }
    }

    /// For people and recordings, such as `find Pod in shop where app=web`.
    pub fn describe(&self, manifest: &Manifest) -> String {
        let kind = &manifest.kind_at(self.kind()).kind;
        match self {
            Self::Get(_, key) => format!("get {kind} {key}"),
            Self::Owned(_) => format!("owned {kind}"),
            Self::Search(search) => {
                let verb = if search.count_only { "count" } else { "find" };
                let mut text = format!("{verb} {kind}");
                if let Some(namespace) = &search.namespace {
                    text += &format!(" in {namespace}");
                }
                if !search.selector.is_empty() {
                    text += &format!(" where {}", search.selector);
                }
                text
            }
        }
    }
}
