//! What a call can see, and all that each kind of read means: how it is answered, what changes the
//! answer, and how it is shown and recorded.

use crate::{Key, KindIndex, Manifest, Object, Selector};
use smol_str::SmolStr;
use std::sync::Arc;

/// The objects that one program may see, frozen. Lists are ordered by namespace and name.
pub trait View: Send + Sync {
    fn get(&self, kind: KindIndex, key: &Key) -> Option<Arc<Object>>;
    fn find(&self, search: &Search) -> Vec<Arc<Object>>;
    /// The children of `owner`, by owner reference or by mark.
    fn owned(&self, kind: KindIndex, owner: &Object) -> Vec<Arc<Object>>;
    fn all(&self, kind: KindIndex) -> Vec<Arc<Object>> {
        self.find(&Search::all(kind, None))
    }
    fn count(&self, search: &Search) -> usize {
        self.find(search).len()
    }
    /// False only for an optional kind that the cluster lacks, which has no objects.
    fn serves(&self, _kind: KindIndex) -> bool {
        true
    }
    /// Whether the plugin's `namespaceSelector`, if it has one, picks the namespace. The view has
    /// the objects of the others too, for the host to clean up.
    fn selects(&self, _namespace: &str) -> bool {
        true
    }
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
    Served(KindIndex),
}

/// A `find` or a `count`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    pub kind: KindIndex,
    pub namespace: Option<SmolStr>,
    pub selector: Selector,
    /// The position of one of the kind's indexes, and a value that a match has in it.
    pub indexed: Option<(u8, SmolStr)>,
    /// The call learned only how many match.
    pub count_only: bool,
}

impl Search {
    pub fn all(kind: KindIndex, namespace: Option<SmolStr>) -> Self {
        Self { kind, namespace, selector: Selector::default(), indexed: None, count_only: false }
    }

    /// Whether it requires no value of a label or an index, so that every object must be tested.
    pub fn is_scan(&self) -> bool {
        self.indexed.is_none() && self.selector.anchors().next().is_none()
    }

    pub fn matches(&self, object: &Object) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == object.key.namespace)
            && self.indexed.as_ref().is_none_or(|wanted| object.indexed().contains(wanted))
            && self.selector.matches(object)
    }
}

impl Read {
    pub fn kind(&self) -> KindIndex {
        match self {
            Self::Get(kind, _) | Self::Owned(kind) | Self::Served(kind) => *kind,
            Self::Search(search) => search.kind,
        }
    }

    /// The objects that answer it.
    pub fn answer(&self, view: &dyn View, primary: Option<&Object>) -> Vec<Arc<Object>> {
        match self {
            Self::Get(kind, key) => view.get(*kind, key).into_iter().collect(),
            Self::Search(search) => view.find(search),
            Self::Served(_) => Vec::new(),
            Self::Owned(kind) => {
                primary.map(|primary| view.owned(*kind, primary)).unwrap_or_default()
            }
        }
    }

    /// The namespace that its answer comes from; none if that is all of them.
    pub fn namespace<'a>(
        &'a self,
        manifest: &Manifest,
        primary: Option<&'a Object>,
    ) -> Option<&'a str> {
        match self {
            Self::Get(_, key) => key.namespace(),
            Self::Search(search) => search.namespace.as_deref(),
            Self::Owned(kind) if !manifest.kind_at(*kind).tracked => primary?.key.namespace(),
            Self::Owned(_) | Self::Served(_) => None,
        }
    }

    pub fn search(&self) -> Option<&Search> {
        match self {
            Self::Search(search) => Some(search),
            Self::Get(..) | Self::Owned(_) | Self::Served(_) => None,
        }
    }

    /// Whether the call was given `object`, which is of this read's kind.
    pub(crate) fn shows(&self, object: &Object, primary: Option<&Object>) -> bool {
        match self {
            Self::Get(_, key) => *key == object.key,
            Self::Search(search) => !search.count_only && search.matches(object),
            Self::Owned(_) => primary.is_some_and(|primary| object.is_child_of(primary)),
            Self::Served(_) => false,
        }
    }

    /// A change to a child reaches its owner without any subscription, and one in which kinds are
    /// served reaches every key.
    pub fn needs_subscription(&self, view: &dyn View, primary: Option<&Object>) -> bool {
        match self {
            Self::Get(kind, key) => !primary.is_some_and(|primary| {
                view.get(*kind, key).is_some_and(|object| object.is_child_of(primary))
            }),
            Self::Search(_) => true,
            Self::Owned(_) | Self::Served(_) => false,
        }
    }

    /// Whether the two views answer it differently.
    pub fn differs(&self, before: &dyn View, after: &dyn View, primary: Option<&Object>) -> bool {
        if let Some(search) = self.search().filter(|search| search.count_only) {
            return before.count(search) != after.count(search);
        }
        let (was, is) = (self.answer(before, primary), self.answer(after, primary));
        was.len() != is.len() || !was.iter().zip(&is).all(|(was, is)| was.looks_like(is))
    }

    /// Whether a view of only some of the cluster, such as a recording, surely has the whole answer.
    pub fn is_complete_in(&self, view: &dyn View) -> bool {
        match self {
            Self::Get(kind, key) => view.get(*kind, key).is_some(),
            Self::Search(_) | Self::Owned(_) | Self::Served(_) => false,
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        match self {
            Self::Get(_, key) => 96 + key.name.len(),
            Self::Search(search) => 128 + search.selector.memory_bytes(),
            Self::Owned(_) | Self::Served(_) => 0,
        }
    }

    /// For people and recordings, such as `find Pod in shop where app=web`.
    pub fn describe(&self, manifest: &Manifest) -> String {
        let used = manifest.kind_at(self.kind());
        let kind = &used.kind;
        match self {
            Self::Get(_, key) => format!("get {kind} {key}"),
            Self::Owned(_) => format!("owned {kind}"),
            Self::Served(_) => format!("is-served {kind}"),
            Self::Search(search) => {
                let verb = if search.count_only { "count" } else { "find" };
                let mut text = format!("{verb} {kind}");
                if let Some(namespace) = &search.namespace {
                    text += &format!(" in {namespace}");
                }
                if let Some((position, value)) = &search.indexed {
                    let index = used.indexes.keys().nth((*position).into());
                    text += &format!(" by {} {value:?}", index.map_or("", SmolStr::as_str));
                }
                if !search.selector.is_empty() {
                    text += &format!(" where {}", search.selector);
                }
                text
            }
        }
    }
}
