//! The server's record of which manager holds which fields (FieldsV1), and what follows from it.

mod apply;
mod drift;
mod items;
mod managers;
mod record;
mod recorded;
mod repair;
mod set;

pub(crate) use apply::applied_to_cached;
pub use apply::{applied, joint_owners};
pub(crate) use drift::still_holds;
pub use managers::{
    UNKNOWN_MANAGER, all_held_by, hand_over, may_share_dropped_field, other_versions,
    reclaim_dropped, rejoined, rename_version,
};
pub(crate) use record::record;
pub(crate) use recorded::as_recorded;
pub use repair::{Repair, Rival, difference};
pub(crate) use set::joined;
pub use set::{changed_scalars, drops_created_field};
