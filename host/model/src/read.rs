//! What a call can see, and all that each kind of read means: how it is answered, what changes the
//! answer, and how it is shown and recorded.

use crate::{Key, KindIndex, Manifest, Member, Object, Selector, in_cluster};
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
    /// The name of the member that this is a view of; empty for the hub.
    fn cluster(&self) -> &str {
        ""
    }
    /// The hub's members, by name.
    fn members(&self) -> &[Arc<Member>] {
        &[]
    }
    /// Why there may be others, if there may be.
    fn members_gap(&self) -> Option<&str> {
        None
    }
    /// One of those, if it is ready.
    fn member(&self, _name: &str) -> Option<Arc<dyn View>> {
        None
    }
    /// Why the answer to this read may be partial, if it may be.
    fn gap(&self, _read: &Read, _primary: Option<&Object>) -> Option<String> {
        None
    }
}

impl dyn View + '_ {
    pub fn ready_members(&self) -> impl Iterator<Item = Arc<dyn View>> {
        self.members().iter().filter_map(|member| self.member(&member.name))
    }

    /// An object in any cluster.
    pub fn get_in(&self, cluster: &str, kind: KindIndex, key: &Key) -> Option<Arc<Object>> {
        if cluster.is_empty() { self.get(kind, key) } else { self.member(cluster)?.get(kind, key) }
    }

    /// Why there is no view of a member of this name, if there is none.
    pub fn why_unavailable(&self, name: &str) -> Option<String> {
        match self.members().iter().find(|member| member.name == name) {
            Some(member) => member.why_unavailable(),
            None => Some(format!("there is no member {:?}", crate::text::clip(name, 320))),
        }
    }

    /// A member's view or, if it is not ready, one that has nothing and answers no read.
    pub(crate) fn member_or_gap(&self, name: &str) -> Arc<dyn View> {
        let gap = || Unavailable { name: name.into(), why: self.why_unavailable(name) };
        self.member(name).unwrap_or_else(|| Arc::new(gap()))
    }
}

struct Unavailable {
    name: SmolStr,
    why: Option<String>,
}

impl View for Unavailable {
    fn get(&self, _: KindIndex, _: &Key) -> Option<Arc<Object>> {
        None
    }

    fn find(&self, _: &Search) -> Vec<Arc<Object>> {
        Vec::new()
    }

    fn owned(&self, _: KindIndex, _: &Object) -> Vec<Arc<Object>> {
        Vec::new()
    }

    fn cluster(&self) -> &str {
        &self.name
    }

    fn gap(&self, _: &Read, _: Option<&Object>) -> Option<String> {
        self.why.clone()
    }
}

/// One question that a call asked, or that the host asked for its plan.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Read {
    Get(KindIndex, Key),
    Search(Arc<Search>),
    Owned(KindIndex),
    Served(KindIndex),
    /// One of the others, in the member of this name.
    InMember(SmolStr, Box<Read>),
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
    /// The same read, in this cluster.
    pub fn within(self, cluster: &str) -> Self {
        if cluster.is_empty() { self } else { Self::InMember(cluster.into(), Box::new(self)) }
    }

    /// Its cluster, and what it asks there.
    pub fn split(&self) -> (&str, &Self) {
        match self {
            Self::InMember(member, read) => (member, read),
            read => ("", read),
        }
    }

    pub fn kind(&self) -> KindIndex {
        match self {
            Self::InMember(_, read) => read.kind(),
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
            Self::InMember(name, read) => read.answer(&*view.member_or_gap(name), primary),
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
            Self::Owned(kind) if !manifest.kind_at(*kind).is_tracked() => primary?.key.namespace(),
            Self::Owned(_) | Self::Served(_) | Self::InMember(..) => None,
        }
    }

    /// The search that it is, if it is one in the hub.
    pub fn search(&self) -> Option<&Search> {
        match self {
            Self::Search(search) => Some(search),
            Self::Get(..) | Self::Owned(_) | Self::Served(_) | Self::InMember(..) => None,
        }
    }

    /// Whether the call was given `object`, which is of this read's kind.
    pub(crate) fn shows(&self, object: &Object, primary: Option<&Object>) -> bool {
        match self {
            Self::Get(_, key) => *key == object.key,
            Self::Search(search) => !search.count_only && search.matches(object),
            Self::Owned(_) => primary.is_some_and(|primary| object.is_child_of(primary)),
            Self::Served(_) | Self::InMember(..) => false,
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
            Self::InMember(name, read) => {
                read.needs_subscription(&*view.member_or_gap(name), primary)
            }
            Self::Owned(_) | Self::Served(_) => false,
        }
    }

    /// Whether the two views answer it differently.
    pub fn differs(&self, before: &dyn View, after: &dyn View, primary: Option<&Object>) -> bool {
        if let Self::InMember(name, read) = self {
            return read.differs(
                &*before.member_or_gap(name),
                &*after.member_or_gap(name),
                primary,
            );
        }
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
            Self::InMember(name, read) => read.is_complete_in(&*view.member_or_gap(name)),
            Self::Search(_) | Self::Owned(_) | Self::Served(_) => false,
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        match self {
            Self::Get(_, key) => 96 + key.name.len(),
            Self::Search(search) => 128 + search.selector.memory_bytes(),
            Self::Owned(_) | Self::Served(_) => 0,
            Self::InMember(_, read) => 96 + read.memory_bytes(),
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
            Self::InMember(name, read) => read.describe(manifest) + &in_cluster(name),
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
