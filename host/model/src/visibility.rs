//! What a plugin sees of a view, which holds some objects for the host's sake alone.

use crate::deletion::is_left_behind;
use crate::{Key, KindIndex, Member, Object, Primary, Program, Read, Search, View};
use std::sync::Arc;

/// Whether the `namespaceSelector` lets a call use this object. A primary that is called outside the
/// selector is being deleted, and its clean-up needs its namespace.
pub(crate) fn is_selected(
    program: &Program,
    view: &dyn View,
    primary: Option<&Primary>,
    kind: KindIndex,
    key: &Key,
) -> bool {
    let manifest = &program.manifest;
    let home = || primary.and_then(|it| manifest.kind_at(it.kind).namespace_of(&it.key));
    let namespace = program.reach.selector.as_ref().and(manifest.kind_at(kind).namespace_of(key));
    namespace.is_none_or(|namespace| view.selects(namespace) || home() == Some(namespace))
}

/// Children that are left behind seem gone, so a plugin that cleans up neither deletes them nor
/// waits for them to go.
pub(crate) fn is_visible(
    program: &Program,
    view: &dyn View,
    primary: Option<&Primary>,
    kind: KindIndex,
    object: &Object,
) -> bool {
    !object.unselected
        && is_selected(program, view, primary, kind, &object.key)
        && !primary.is_some_and(|primary| is_left_behind(kind, object, program, primary))
}

pub(crate) struct PluginView {
    view: Arc<dyn View>,
    program: Arc<Program>,
    primary: Option<Primary>,
}

impl PluginView {
    pub fn over(
        view: Arc<dyn View>,
        program: &Arc<Program>,
        primary: Option<&Primary>,
    ) -> Arc<dyn View> {
        Arc::new(Self { view, program: program.clone(), primary: primary.cloned() })
    }

    fn shows(&self, kind: KindIndex, object: &Object) -> bool {
        is_visible(&self.program, &*self.view, self.primary.as_ref(), kind, object)
    }

    fn only_shown(&self, kind: KindIndex, mut objects: Vec<Arc<Object>>) -> Vec<Arc<Object>> {
        objects.retain(|object| self.shows(kind, object));
        objects
    }

    fn may_hide_from(&self, search: &Search) -> bool {
        let is_selected = search.namespace.as_ref().is_some_and(|it| self.view.selects(it));
        self.primary.as_ref().is_some_and(|primary| primary.terminating)
            || self.program.filters[search.kind].holds_unselected()
            || (self.program.reach.selector.is_some() && !is_selected)
    }
}

impl View for PluginView {
    fn get(&self, kind: KindIndex, key: &Key) -> Option<Arc<Object>> {
        self.view.get(kind, key).filter(|object| self.shows(kind, object))
    }

    fn find(&self, search: &Search) -> Vec<Arc<Object>> {
        self.only_shown(search.kind, self.view.find(search))
    }

    fn owned(&self, kind: KindIndex, owner: &Object) -> Vec<Arc<Object>> {
        self.only_shown(kind, self.view.owned(kind, owner))
    }

    fn count(&self, search: &Search) -> usize {
        if self.may_hide_from(search) { self.find(search).len() } else { self.view.count(search) }
    }

    fn serves(&self, kind: KindIndex) -> bool {
        self.view.serves(kind)
    }

    fn selects(&self, namespace: &str) -> bool {
        self.view.selects(namespace)
    }

    fn cluster(&self) -> &str {
        self.view.cluster()
    }

    fn members(&self) -> &[Arc<Member>] {
        self.view.members()
    }

    fn member(&self, name: &str) -> Option<Arc<dyn View>> {
        Some(Self::over(self.view.member(name)?, &self.program, self.primary.as_ref()))
    }

    fn gap(&self, read: &Read, primary: Option<&Object>) -> Option<String> {
        self.view.gap(read, primary)
    }
}
