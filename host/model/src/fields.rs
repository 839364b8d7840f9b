//! The server's record of which manager holds which fields (FieldsV1), and what follows from it.

mod drift;
mod items;
mod managers;
mod preview;
mod record;
mod repair;
mod set;

pub(crate) use drift::still_holds;
pub(crate) use managers::UNKNOWN_MANAGER;
pub use managers::{
    hand_over, may_share_dropped_field, other_versions, reclaim_dropped, rejoined, rename_version,
};
pub(crate) use preview::preview_apply;
pub(crate) use record::record;
pub use repair::{Repair, Rival};
pub(crate) use set::joined;
pub use set::{changed_scalars, drops_created_field};
