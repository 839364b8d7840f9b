//! Makes up a new token on every call, so that each write causes the next.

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
        Ok(sites::manifest(env!("CARGO_PKG_NAME"), Access::Own))
    }

    fn reconcile(&self, cx: &Context, site: Site) -> Result {
        let with_token = |metadata| {
            let token = cx.random_bytes(16).iter().map(|byte| format!("{byte:02x}")).collect();
            ConfigMap { metadata, data: [("token".into(), token)].into() }
        };
        if self.fixed {
            cx.apply_once(&site.metadata.name, with_token)?;
        } else {
            cx.apply(&with_token(cx.child(site.metadata.name)));
        }
        Ok(())
    }
}

export!(Wrong);
