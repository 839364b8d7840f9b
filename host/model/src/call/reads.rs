//! How a call's reads are checked, answered and noted.

use super::state::{Call, MAX_STEP_MIB};
use crate::refusal::{check_scope, check_served, declared, lacks_access, refuse};
use crate::text::clip;
use crate::{
    Access, Kind, KindIndex, KindUse, LabelTest, Object, ObjectRef, Query, Read, Refusal, Search,
    View,
};
use std::sync::Arc;

/// Each read is kept as a subscription until the key's next call. This is room for about a
/// hundred thousand.
const MAX_READ_BYTES: usize = 16 << 20;
const READ_OVERHEAD: usize = 96;

impl Call {
    pub fn get(&mut self, target: &ObjectRef) -> Result<Option<Arc<Object>>, Refusal> {
        let (index, used) = self.readable(&target.kind)?;
        check_scope(used, &target.key)?;
        Ok(self.read(Read::Get(index, target.key.clone()), target.size())?.pop())
    }

    /// `by` is the name of an index, and a value that a match has in it.
    pub fn find(
        &mut self,
        query: Query,
        by: Option<(&str, &str)>,
    ) -> Result<Vec<Arc<Object>>, Refusal> {
        let (search, size) = self.search(query, by)?;
        self.read(Read::Search(Arc::new(search)), size)
    }

    pub fn count(&mut self, query: Query, by: Option<(&str, &str)>) -> Result<u32, Refusal> {
        let (search, size) = self.search(query, by)?;
        let search = Arc::new(Search { count_only: true, ..search });
        let view = self.subscribe(&Read::Search(search.clone()), size)?;
        Ok(view.count(&search).try_into().unwrap_or(u32::MAX))
    }

    pub fn owned(&mut self, kind: &Kind) -> Result<Vec<Arc<Object>>, Refusal> {
        let (index, _) = self.declared(kind)?;
        if self.env()?.primary.is_none() {
            refuse!("owned needs a primary, and the manifest names none; use find");
        }
        self.read(Read::Owned(index), 0)
    }

    pub fn is_served(&mut self, kind: &Kind) -> Result<bool, Refusal> {
        let (index, _) = self.declared(kind)?;
        Ok(self.subscribe(&Read::Served(index), 0)?.serves(index))
    }

    pub fn why_unhealthy(&mut self, target: &ObjectRef) -> Result<Option<String>, Refusal> {
        let (index, used) = self.declared(&target.kind)?;
        check_scope(used, &target.key)?;
        self.trouble(index, target, true)
    }

    pub fn why_pending(&mut self, child: &str) -> Result<Option<String>, Refusal> {
        let Some(wanted) = &self.env()?.wanted else {
            refuse!("why-pending needs a primary, and the manifest names none");
        };
        if child.len() > MAX_STEP_MIB << 20 {
            refuse!("why-pending: the child is larger than {MAX_STEP_MIB} MiB; make it smaller");
        }
        let wanted = wanted(&**self.view()?, child)
            .map_err(|Refusal(problem)| Refusal(format!("why-pending: {problem}")))?;
        self.trouble(wanted.kind, &wanted.target, wanted.is_applied)
    }

    fn trouble(
        &mut self,
        kind: KindIndex,
        target: &ObjectRef,
        is_applied: bool,
    ) -> Result<Option<String>, Refusal> {
        let view = self.subscribe(&Read::Get(kind, target.key.clone()), target.size())?;
        let target = &target.clone().within(view.cluster());
        let why = match view.get(kind, &target.key) {
            None => Some("it does not exist".into()),
            Some(live) if live.terminating => Some("it is being deleted".into()),
            Some(_) if !is_applied => Some("it has yet to be updated".into()),
            Some(live) if live.is_trimmed() => refuse!(
                "the health of {target} depends on more than the manifest's fields; take fields \
                 off that kind"
            ),
            Some(live) => live.trouble(&target.kind),
        };
        Ok(why.map(|why| format!("{target}: {why}")))
    }

    fn declared(&self, kind: &Kind) -> Result<(KindIndex, &KindUse), Refusal> {
        declared(&self.env()?.manifest, &**self.view()?, kind)
    }

    fn readable(&self, kind: &Kind) -> Result<(KindIndex, &KindUse), Refusal> {
        let (index, used) = self.declared(kind)?;
        if self.env()?.manifest.can_read(index) {
            Ok((index, used))
        } else {
            Err(lacks_access(used, Access::Read))
        }
    }

    /// The search, and about how many bytes it holds.
    fn search(&self, query: Query, by: Option<(&str, &str)>) -> Result<(Search, usize), Refusal> {
        let Query { kind, namespace, selector } = query;
        let (index, used) = self.readable(&kind)?;
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        if used.cluster_scoped && namespace.is_some() {
            refuse!("{} is cluster-scoped: leave the namespace out of the query", used.kind);
        }
        let mut size = namespace.as_ref().map_or(0, |namespace| namespace.len());
        for requirement in &selector.0 {
            size += READ_OVERHEAD + requirement.key.len();
            if let LabelTest::OneOf(values) | LabelTest::NoneOf(values) = &requirement.test {
                size += values.iter().map(|value| READ_OVERHEAD + value.len()).sum::<usize>();
            }
        }
        let mut indexed = None;
        if let Some((name, value)) = by {
            let Some((position, _)) = (0..).zip(used.indexes.keys()).find(|(_, it)| *it == name)
            else {
                refuse!("{} has no index {:?}; add it to indexes", used.kind, clip(name, 100));
            };
            size += value.len();
            indexed = Some((position, value.into()));
        }
        Ok((Search { kind: index, namespace, selector, indexed, count_only: false }, size))
    }

    fn read(&mut self, read: Read, size: usize) -> Result<Vec<Arc<Object>>, Refusal> {
        let (view, env) = (self.subscribe(&read, size)?, self.env()?);
        let answer = read.answer(&*view, env.primary.as_deref()).into_iter();
        Ok(answer.map(|object| env.filters[read.kind()].shown(object)).collect())
    }

    /// Notes a read, provided that it can be answered in full. Returns the view that answers it.
    fn subscribe(&mut self, read: &Read, size: usize) -> Result<Arc<dyn View>, Refusal> {
        let (env, view) = (self.env()?, self.view()?.clone());
        if !matches!(read, Read::Served(_)) {
            check_served(&env.manifest, &*view, read.kind())?;
        }
        if let Some(gap) = view.gap(read, env.primary.as_deref()) {
            self.gap = Some((view.cluster().into(), gap.clone()));
            return Err(Refusal(gap));
        }
        if self.reads.insert(read.clone().within(view.cluster())) {
            self.read_bytes += READ_OVERHEAD + size;
            if self.read_bytes > MAX_READ_BYTES {
                refuse!(
                    "the call makes too many distinct reads; use one find in place of many gets"
                );
            }
        }
        Ok(view)
    }
}
