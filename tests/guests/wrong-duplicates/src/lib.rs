//! Trusts its status to remember a create, so that a crash between the two makes a second object.

use sites::{ConfigMap, Site, SiteStatus};
use windlass_sdk::{Access, Context, Manifest, Metadata, Plugin, Query, Result, export};

#[derive(serde::Deserialize)]
pub struct Wrong {
    #[serde(default)]
    fixed: bool,
}

impl Plugin for Wrong {
    type Primary = Site;

    fn manifest(&self) -> Result<Manifest> {
        Ok(sites::manifest(env!("CARGO_PKG_NAME"), Access::Create))
    }

    fn reconcile(&self, cx: &Context, site: Site) -> Result {
        let name = site.metadata.name;
        let ordered = if self.fixed {
            cx.count::<ConfigMap>(&Query::within(cx.namespace()).label("site", &name)) > 0
        } else {
            site.status.provisioned
        };
        if !ordered {
            let metadata = Metadata { generate_name: "order-".into(), ..cx.child("") };
            cx.create(&ConfigMap::empty(metadata.with_label("site", name)));
        }
        cx.set_status(&SiteStatus { provisioned: true });
        Ok(())
    }
}

export!(Wrong);
