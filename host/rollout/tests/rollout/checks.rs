//! Which versions are shadowed, and against what.

use windlass_model::Digest;
use windlass_rollout::Baseline::*;
use windlass_rollout::{Saved, check_host_namespace, shadow_baseline};

use crate::fixtures::*;

#[test]
fn only_a_first_install_or_the_version_that_ran_last_goes_without_a_shadow() {
    let (free, limited) = (config("{}"), config(r#"{"rollout": {"maxChanged": 5}}"#));
    let active = |word| Some(Saved::of(version(word)));
    let removed = |word| Some(Saved { removed: true, ..Saved::of(version(word)) });
    // The record, whether its version can be called, and whether objects bear the plugin's marks.
    for (config, record, callable, marks, expected) in [
        (&free, None, false, false, None),
        (&limited, None, false, false, Some(FirstInstall)),
        (&free, None, false, true, Some(Forgotten)),
        (&free, removed("old"), false, true, Some(Forgotten)),
        (&free, removed("new"), false, true, None),
        (&free, active("old"), true, false, Some(Compared)),
        (&free, active("new"), true, false, Some(Compared)),
        (&free, active("old"), false, false, Some(Unavailable)),
        (&limited, active("new"), false, false, None),
    ] {
        let baseline = shadow_baseline(Digest::of("new"), config, record.as_ref(), callable, marks);
        assert_eq!(baseline, expected, "{record:?}, {callable}, {marks}");
    }
}

#[test]
fn no_plugin_may_list_the_hosts_namespace() {
    let check = |text| check_host_namespace(&config(text), "host").map_err(|error| error.reason);
    assert_eq!(check("{}"), Ok(()));
    assert_eq!(check(r#"{"namespaces": ["shop"]}"#), Ok(()));
    assert_eq!(check(r#"{"namespaces": ["shop", "host"]}"#), Err("InvalidConfig"));
}
