//! Member clusters, under the greeting `members`.

use windlass_sdk::Access::{Own, Read, Status};
use windlass_sdk::{Context, Manifest, Result, json};

use crate::{ConfigMap, Probe};

pub fn manifest() -> Manifest {
    Manifest::new("conformance", "1.0.0")
        .primary::<Probe>(&[Status])
        .member_uses::<ConfigMap>(&[Read, Own])
}

pub fn visit_all(cx: &Context) -> Result {
    let mut notes = Vec::new();
    for member in cx.members() {
        let owned = match cx.member(&member.name) {
            Ok(there) => copy(&there, &member.name)?,
            Err(_) => 0,
        };
        let (state, zone) = (member.state.as_str(), member.labels.get("zone").map_or("", |it| it));
        notes.push(json!({"name": member.name, "state": state, "zone": zone, "owned": owned}));
    }
    cx.prune();
    cx.set_status(&json!({"members": notes}));
    Ok(())
}

/// Returns how many ConfigMaps the Probe owns there.
fn copy(there: &Context, member: &str) -> Result<usize> {
    let text = there.get::<ConfigMap>("source")?.and_then(|mut source| source.data.remove("text"));
    let data = [("member".into(), member.into()), ("text".into(), text.unwrap_or_default())].into();
    there.apply(&ConfigMap { metadata: there.child("copy"), data });
    Ok(there.owned::<ConfigMap>()?.len())
}
