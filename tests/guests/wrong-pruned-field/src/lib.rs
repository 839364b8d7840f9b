//! Writes a status field under a name that its CRD lacks, so that the server drops it.

use sites::Site;
use windlass_sdk::{Access, Context, Manifest, Plugin, Result, export, json};

#[derive(serde::Deserialize)]
pub struct Wrong {
    #[serde(default)]
    fixed: bool,
}

impl Plugin for Wrong {
    type Primary = Site;

    fn manifest(&self) -> Result<Manifest> {
        Ok(sites::manifest(env!("CARGO_PKG_NAME"), Access::Read))
    }

    fn reconcile(&self, cx: &Context, site: Site) -> Result {
        let field = if self.fixed { "url" } else { "address" };
        let url = format!("https://{}.example.com", site.metadata.name);
        cx.set_status(&json!({"provisioned": true, field: url}));
        Ok(())
    }
}

export!(Wrong);
