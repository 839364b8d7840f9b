//! Finds the objects that a plugin would inherit or adopt although it does not watch them.

use crate::review::scopes;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio::sync::OnceCell;
use windlass_cluster::{ApiError, Cluster, Collection, Intake};
use windlass_model::{
    Action, Decision, Key, KindIndex, LabelTest, Object, Ownership, Program, Requirement, Selector,
    WatchFilter, marks, may_be_taken_over,
};

/// Names of one kind that are looked up one by one, before a list becomes the cheaper way.
const SINGLE_READS: usize = 32;

pub(super) struct Holders {
    program: Arc<Program>,
    account: Arc<dyn Cluster>,
    /// For each owned kind that is watched through a selector.
    kinds: HashMap<KindIndex, Unwatched>,
}

struct Unwatched {
    watched: WatchFilter,
    reads: AtomicUsize,
    listed: OnceCell<HashMap<Key, Arc<Object>>>,
}

impl Holders {
    pub fn new(program: Arc<Program>, account: Arc<dyn Cluster>) -> Self {
        let kinds = program.manifest.owned_kinds().filter_map(|(kind, _)| {
            let watched = program.filters[kind].clone();
            let (reads, listed) = Default::default();
            watched.is_partial().then_some((kind, Unwatched { watched, reads, listed }))
        });
        Self { kinds: kinds.collect(), program, account }
    }

    pub async fn any(&self) -> Result<bool, ApiError> {
        for (kind, unwatched) in &self.kinds {
            if !self.list(*kind, unwatched).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Those that have the name of a child that the decision would create, and that it may take.
    pub async fn claimable(
        &self,
        decision: &Decision,
    ) -> Result<Vec<(KindIndex, Arc<Object>)>, ApiError> {
        let mut found = Vec::new();
        for write in decision.writes() {
            if let (Action::CreateChild(_), Some(primary), Some(unwatched)) =
                (&write.action, &decision.primary, self.kinds.get(&write.kind))
                && let Some(holder) = self.get(write.kind, unwatched, &write.target.key).await?
                && !unwatched.watched.admits(&holder)
                && Ownership::of(&holder, &self.program, primary) != Ownership::Foreign
            {
                found.push((write.kind, holder));
            }
        }
        Ok(found)
    }

    async fn get(
        &self,
        kind: KindIndex,
        unwatched: &Unwatched,
        key: &Key,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        if !unwatched.listed.initialized()
            && unwatched.reads.fetch_add(1, Ordering::Relaxed) < SINGLE_READS
        {
            match self.account.get(&self.program.manifest.kind_at(kind).resource(), key).await {
                Err(error) if !error.is_outage() => {}
                holder => return Ok(holder?.map(Arc::new)),
            }
        }
        Ok(self.list(kind, unwatched).await?.get(key).cloned())
    }

    async fn list<'a>(
        &self,
        kind: KindIndex,
        unwatched: &'a Unwatched,
    ) -> Result<&'a HashMap<Key, Arc<Object>>, ApiError> {
        let program = &self.program;
        let used = program.manifest.kind_at(kind);
        // Most of the kind is none of the plugin's business, and is let go as it is read.
        let intake: Intake = {
            let program = program.clone();
            Arc::new(move |it| may_be_taken_over(&it, &program).then_some(it))
        };
        let list = async || {
            let test = LabelTest::NoneOf([program.name.clone()].into());
            let others = Selector(vec![Requirement { key: marks::MANAGED_BY.into(), test }]);
            let mut found = HashMap::new();
            for namespace in scopes(program, &used.resource()) {
                let all = Collection {
                    resource: used.resource(),
                    namespace,
                    filter: others.clone().into(),
                };
                let objects = match self.account.list_through(&all, intake.clone()).await {
                    // The plugin does not work in a namespace where it has no rights.
                    Err(error) if !error.is_outage() => continue,
                    listing => listing?.objects,
                };
                let kept = objects.into_iter().filter(|it| program.reach.sees(used, &it.key));
                found.extend(kept.map(|object| (object.key.clone(), object)));
            }
            Ok(found)
        };
        unwatched.listed.get_or_try_init(list).await
    }
}
