//! What a version's caches show of whoever was there before it.

use std::sync::Arc;

use windlass_model::{Object, PRIMARY, Program, marks, may_be_taken_over};
use windlass_reconcile::Reconciler;

/// Whether some version of the plugin has made a child here, or taken its finalizer.
pub async fn has_left_marks(version: &Arc<Reconciler>) -> bool {
    let reconciler = version.clone();
    let look = move || {
        let Program { name, manifest, .. } = &*reconciler.program;
        let is_marked = |object: &Arc<Object>| {
            object.label(marks::MANAGED_BY) == Some(name)
                || manifest.finalizer.iter().any(|finalizer| object.has_finalizer(finalizer))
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
        program.manifest.primary.as_ref()?;
        reconciler.watches_of(PRIMARY).iter().find(|watch| !watch.store().is_empty())?;
        let mut watches =
            program.manifest.owned_kinds().flat_map(|(kind, _)| reconciler.watches_of(kind));
        Some(watches.any(|watch| watch.store().objects().any(|it| may_be_taken_over(it, program))))
    };
    version.call(look).await
}
