//! What `pack` can tell of a change with no cluster, from the CRDs that it printed before.

use anyhow::Result;
use serde_json::Value;
use windlass_model::Program;

use super::definition::Crd;
use super::files::Shipped;
use super::review::{lost_defaults, refuse, unless_accepted};
use super::schema::{Losses, name_some};
use super::versions::{name_clash, needs_more_conversion, schemas_to_check, strandings};
use crate::output::warn;

/// With no objects to look at, any field that the old schema allows counts as held.
pub fn review(
    shipped: &[Shipped],
    packed: &[Value],
    program: &Program,
    drop_fields: bool,
) -> Result<()> {
    let earlier = || packed.iter().filter(|it| it["kind"] == "CustomResourceDefinition").map(Crd);
    let reasons_for = |new: Crd| {
        let mut reasons = Vec::from_iter(earlier().filter_map(|old| name_clash(new, old)));
        let Some(old) = earlier().find(|old| old.name() == new.name()) else { return reasons };
        reasons.extend(strandings(old, new));
        let converts = program.manifest.webhooks.conversion(&new.at("v1").kind).is_some();
        if converts && needs_more_conversion(old, new) {
            warn(format!(
                "the versions of CRD {} change; apply this only once `windlass status {}` says \
                 that their conversion is Registered",
                new.name(),
                program.name
            ));
        }
        reasons.extend(lost_defaults(old, new, drop_fields));
        for (from, to) in schemas_to_check(old, new, converts || new.has_webhook()) {
            let Some((was, is)) = old.schema(from).zip(new.schema(to)) else { continue };
            let Losses { pruned, retyped, .. } = Losses::between(was, is);
            if !retyped.is_empty() {
                reasons.push(format!(
                    "the new schema of {to} gives another type to these fields of {from}: {}. Keep \
                     their types, or let `pack` see in the cluster that no object holds one",
                    name_some(retyped)
                ));
            }
            if !pruned.is_empty() {
                let fields = name_some(pruned);
                let loss =
                    format!("the new schema of {to} cannot hold these fields of {from}: {fields}");
                let fix = "Keep them, let `pack` see in the cluster that no object holds one, or \
                           accept the loss with --drop-fields";
                reasons.extend(unless_accepted(new.name(), loss, fix, drop_fields));
            }
        }
        reasons
    };
    refuse(&Vec::from_iter(shipped.iter().map(|it| (it, reasons_for(Crd(&it.object))))))
}
