//! What a version's caches show of whoever was there before it.

use std::sync::Arc;

use windlass_model::{Object, marks, may_be_taken_over};
use windlass_reconcile::Reconciler;
use windlass_rollout::PluginFinalizer;

/// Whether some version of the plugin has made a child here, or taken its finalizer.
pub async fn has_left_marks(version: &Arc<Reconciler>) -> bool {
    let reconciler = version.clone();
    let look = move || {
        let (name, finalizers) =
            (&reconciler.program.name, PluginFinalizer::of(&reconciler.program));
        let is_marked = |object: &Arc<Object>| {
            object.label(marks::MANAGED_BY) == Some(name)
                || finalizers.iter().any(|it| !it.is_inherited && object.has_finalizer(&it.name))
        };
        reconciler.subscriptions().any(|watch| watch.store().objects().any(is_marked))
    };
    version.call(look).await
}

/// Whether it watches an object that it may inherit or adopt; none if it has no primaries.
pub(super) async fn may_take_over_watched(version: &Arc<Reconciler>) -> Option<bool> {
    let reconciler = version.clone();
    let look = move || {
        let program = &reconciler.program;
        let primaries = 0..program.manifest.primaries().len();
        primaries
            .flat_map(|kind| reconciler.watches_of(kind))
            .find(|watch| !watch.store().is_empty())?;
        let mut watches =
            program.manifest.owned_kinds().flat_map(|(kind, _)| reconciler.watches_of(kind));
        Some(watches.any(|watch| watch.store().objects().any(|it| may_be_taken_over(it, program))))
    };
    version.call(look).await
}
