//! Releases its finalizer once it has asked for the clean-up, without waiting for it to end.

use sites::{ConfigMap, Site};
use windlass_sdk::{Access, Context, Manifest, Plugin, Result, export};

#[derive(serde::Deserialize)]
pub struct Wrong {
    #[serde(default)]
    fixed: bool,
}

impl Plugin for Wrong {
    type Primary = Site;

    fn manifest(&self) -> Result<Manifest> {
        Ok(sites::manifest(env!("CARGO_PKG_NAME"), Access::Own)
            .finalizer("test.windlass.dev/clean-up"))
    }

    fn reconcile(&self, cx: &Context, site: Site) -> Result {
        if !site.metadata.is_terminating() {
            cx.set_finalizer(true);
            cx.apply(&ConfigMap::empty(cx.child(site.metadata.name)));
            return Ok(());
        }
        let left = cx.owned::<ConfigMap>()?;
        for child in left.iter().filter(|child| !child.metadata.is_terminating()) {
            cx.delete(child);
        }
        if left.is_empty() || !self.fixed {
            cx.set_finalizer(false);
        }
        Ok(())
    }
}

export!(Wrong);
