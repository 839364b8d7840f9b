//! Where components come from and are kept, and who may have signed them.
//!
//! | ConfigMap | Label | Written by |
//! |---|---|---|
//! | `<plugin>` | `windlass.dev/plugin` | people and their tools |
//! | `<plugin>.grants` | none | administrators |
//! | `<plugin>.chunk.<hash>` | `windlass.dev/chunk-of` | `pack` and `push` |
//! | `<plugin>.saved.<number>`, `<plugin>.saved-chunk.<hash>` | `windlass.dev/saved-for`, `windlass.dev/saved-chunk-of` | the host |

mod chunks;
mod config_map;
mod error;
mod grants;
mod gzip;
mod layout;
pub mod oci;
mod package;
mod saved;
pub mod signing;
mod store;

pub use config_map::{
    COMPONENT_KEY, PLUGIN_LABEL, ZIPPED_COMPONENT_KEY, check_plugin_name, config_bytes, config_of,
    is_plugin, settings_refusal,
};
pub use error::Error;
pub use grants::{Granted, grants_config_map, may_hold_grants};
pub use gzip::{MAX_COMPONENT_BYTES, gunzip, is_gzip};
pub use oci::Registries;
pub use package::{Package, Payload, package, signed_package};
pub use saved::saved_among;
pub use store::{Store, Stored};
pub use windlass_rollout::{Saved, SavedVersion};
