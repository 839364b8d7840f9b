//! The labels, annotations and field managers that Windlass leaves on objects. They are stored
//! data: a later host must still recognise them.

use crate::{Digest, Key, Kind};

/// Label on every applied child; its value is the plugin's name.
pub const MANAGED_BY: &str = "windlass.dev/managed-by";

/// Annotation on every applied child: `v1:` and a hash of the content last applied.
pub const APPLIED: &str = "windlass.dev/applied";

/// Annotation that names a child's primary in a way that outlasts a backup.
pub const PRIMARY: &str = "windlass.dev/primary";

/// Annotation that records which fields were last applied.
pub const FIELDS: &str = "windlass.dev/fields";

/// The annotations that the host keeps on a child, which are no part of its content.
pub const BOOKKEEPING: [&str; 3] = [APPLIED, PRIMARY, FIELDS];

pub(crate) fn is_on_every_child(key: &str) -> bool {
    key == MANAGED_BY || BOOKKEEPING.contains(&key)
}

/// Annotation with which a person offers an object for adoption.
pub const ADOPT: &str = "windlass.dev/adopt";

const MANAGER_PREFIX: &str = "windlass/";
const DEPENDENT_SUFFIX: &str = "/dependent";

/// The field manager of a plugin's children.
pub fn child_manager(plugin: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}")
}

/// The field manager of a plugin's other writes. It differs from [`child_manager`] so that a
/// later apply does not remove what a patch set.
pub fn direct_manager(plugin: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}/direct")
}

/// The field manager of an object that a plugin creates with an owner of its primary's kind. It is
/// all that shows, once the object has been orphaned, that it had that owner.
pub fn dependent_manager(plugin: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}{DEPENDENT_SUFFIX}")
}

pub(crate) fn plugin_of_dependent_manager(manager: &str) -> Option<&str> {
    plugin_of_manager(manager.strip_suffix(DEPENDENT_SUFFIX)?)
}

/// The plugin whose [`child_manager`] this is.
pub fn plugin_of_manager(manager: &str) -> Option<&str> {
    manager.strip_prefix(MANAGER_PREFIX).filter(|plugin| !plugin.contains('/'))
}

/// The name of the ServiceAccount, in the host's namespace, that a plugin acts as.
pub fn service_account(plugin: &str) -> String {
    format!("plugin-{plugin}")
}

/// The finalizer that keeps a plugin's Role and RoleBinding while primaries in their namespace
/// hold the plugin's own.
pub const ROLE_FINALIZER: &str = "windlass.dev/needed-for-cleanup";

/// The account as which the host sets [`ROLE_FINALIZER`], so that audit logs tell that from the
/// plugin's writes. It need not exist.
pub fn role_account(plugin: &str) -> String {
    format!("roles-of-{plugin}")
}

/// The user name to impersonate for [`role_account`].
pub fn role_user(host_namespace: &str, plugin: &str) -> String {
    format!("system:serviceaccount:{host_namespace}:{}", role_account(plugin))
}

/// The user name to impersonate for a plugin.
pub fn plugin_user(host_namespace: &str, plugin: &str) -> String {
    format!("system:serviceaccount:{host_namespace}:{}", service_account(plugin))
}

pub(crate) fn identity(kind: &Kind, name: &str) -> String {
    match kind.group() {
        "" => format!("{}/{name}", kind.kind),
        group => format!("{}.{group}/{name}", kind.kind),
    }
}

/// Stored data: [`PRIMARY`] is `<Kind>.<group>/<name>/<hash>`. The hash covers the plugin and the
/// child's own kind, namespace and name, so the mark means nothing on a copy.
pub(crate) fn primary_mark(primary: &str, plugin: &str, kind: &Kind, key: &Key) -> String {
    let child = identity(kind, &key.to_string());
    format!("{primary}/{}", &Digest::of(format!("{primary} {plugin} {child}")).hex()[..8])
}
