//! How the other writes of a plan bear on one, whose dry run is made without them.

use std::collections::HashSet;
use windlass_cluster::ApiError;
use windlass_model::{Kind, Write};

#[derive(Clone, Copy)]
pub(super) struct Bearing {
    /// An earlier one is to the same object.
    pub same_object: bool,
    /// One changes what admission may look at.
    sways_admission: bool,
    /// One may give up something that only one object of the kind can have, such as a node port.
    frees_place: bool,
}

impl Bearing {
    /// With `independent` writes a refusal stops none of the later ones, so those count too.
    pub fn of_each(writes: &[Write], independent: bool) -> Vec<Self> {
        let mut bearings = of_earlier(writes.iter());
        if independent {
            let of_later = of_earlier(writes.iter().rev()).into_iter().rev();
            for (bearing, later) in bearings.iter_mut().zip(of_later) {
                bearing.sways_admission |= later.sways_admission;
                bearing.frees_place |= later.frees_place;
            }
        }
        bearings
    }

    /// A kind's own validation looks at nothing but the object.
    pub fn may_cure(self, refusal: &ApiError) -> bool {
        let says = |text| refusal.message.contains(text);
        // A webhook says the one, and a ValidatingAdmissionPolicy the other.
        let is_denied = says("denied the request") || says("denied request");
        let is_by_admission = is_denied || matches!(refusal.code, 403 | 404);
        (self.sways_admission && is_by_admission) || (self.frees_place && says("already allocated"))
    }
}

fn of_earlier<'a>(writes: impl Iterator<Item = &'a Write>) -> Vec<Bearing> {
    let (mut targets, mut changed_kinds, mut swayed) = (HashSet::new(), HashSet::new(), false);
    let bearing = |write: &'a Write| {
        let bearing = Bearing {
            same_object: !targets.insert(&write.target),
            sways_admission: swayed,
            frees_place: changed_kinds.contains(&write.kind),
        };
        changed_kinds.extend(write.before.is_some().then_some(write.kind));
        swayed |= write.action.is_creation()
            || write.action.is_deletion()
            || governs_admission(&write.target.kind);
        bearing
    };
    writes.map(bearing).collect()
}

fn governs_admission(kind: &Kind) -> bool {
    matches!(
        (kind.group(), &*kind.kind),
        ("", "Namespace" | "LimitRange" | "ResourceQuota")
            | ("rbac.authorization.k8s.io" | "admissionregistration.k8s.io", _)
    )
}
