//! Copies a Secret into the namespaces that ask for it and that it allows.

use serde::{Deserialize, Serialize};
use windlass_sdk::Access::{Own, Read};
use windlass_sdk::{Context, KindUse, Manifest, Metadata, Plugin, Query, Result, StringMap};
use windlass_sdk::{OWNER_ANNOTATION, export, resource};

/// On a Secret: the namespaces that may have it, or `*`.
const ALLOW: &str = "replicator.example.com/allow";
/// On a Namespace: the Secrets that it asks for, each as `namespace/name`.
const WANT: &str = "replicator.example.com/want";
/// On a copy: its source.
const FROM: &str = "replicator.example.com/from";

#[derive(Deserialize, Serialize)]
pub struct Secret {
    metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<String>,
    #[serde(default)]
    data: StringMap,
}
resource!(Secret, "v1", "Secret", "secrets");

#[derive(Deserialize)]
struct Namespace {
    metadata: Metadata,
}
resource!(Namespace, "v1", "Namespace", "namespaces", cluster_scoped);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replicator {}

impl Plugin for Replicator {
    type Primary = Secret;

    fn manifest(&self) -> Result<Manifest> {
        let want = format!("metadata.annotations[\"{WANT}\"]");
        Ok(Manifest::new("replicator", "0.1.0")
            .primary_with(KindUse::of::<Secret>(&[Own]).tracked().recreate_on_immutable())
            .uses_with(KindUse::of::<Namespace>(&[Read]).fields(&[&want]))
            // A name that is taken in one namespace must not hold up the others.
            .independent_writes())
    }

    fn reconcile(&self, cx: &Context, Secret { metadata: source, r#type, data }: Secret) -> Result {
        // First, so that a withdrawn consent takes effect whatever else fails.
        cx.prune();
        // A copy bears the host's mark. Passing it on would get round its source's list.
        if source.annotation(ALLOW).is_none() || source.annotation(OWNER_ANNOTATION).is_some() {
            return Ok(());
        }
        let path = format!("{}/{}", source.namespace, source.name);
        for Namespace { metadata: target } in cx.find(&Query::everywhere())? {
            let allowed = lists(&source, ALLOW, &target.name) || lists(&source, ALLOW, "*");
            let can_take_it = target.name != source.namespace && !target.is_terminating();
            if allowed && can_take_it && lists(&target, WANT, &path) {
                let metadata =
                    Metadata::new(&target.name, &source.name).with_annotation(FROM, &path);
                cx.apply(&Secret { metadata, r#type: r#type.clone(), data: data.clone() });
            }
        }
        Ok(())
    }
}
export!(Replicator);

/// Whether an annotation has this among its comma-separated items.
fn lists(object: &Metadata, annotation: &str, item: &str) -> bool {
    object.annotation(annotation).is_some_and(|list| list.split(',').any(|it| it.trim() == item))
}
