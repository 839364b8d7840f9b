//! Records success before the write, so that a write that fails is never tried again.

use sites::{ConfigMap, Site, SiteStatus};
use windlass_sdk::{Access, Context, Manifest, Plugin, Result, export};

#[derive(serde::Deserialize)]
pub struct Wrong {
    #[serde(default)]
    fixed: bool,
}

impl Plugin for Wrong {
    type Primary = Site;

    fn manifest(&self) -> Result<Manifest> {
        Ok(sites::manifest(env!("CARGO_PKG_NAME"), Access::Own))
    }

    fn reconcile(&self, cx: &Context, site: Site) -> Result {
        if site.status.provisioned {
            return Ok(());
        }
        let child = ConfigMap::empty(cx.child(site.metadata.name));
        let done = SiteStatus { provisioned: true };
        if self.fixed {
            cx.apply(&child);
            cx.set_status(&done);
        } else {
            cx.set_status(&done);
            cx.apply(&child);
        }
        Ok(())
    }
}

export!(Wrong);
