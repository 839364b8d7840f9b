use serde_json::{Value, json};
use windlass_model::{Digest, Key, PluginConfig, Promotion, Serialization, Stage, StageKeys};

fn stages(stages: Value) -> Vec<Stage> {
    serde_json::from_value(stages).unwrap()
}

fn sites_in(keys: &StageKeys) -> Vec<usize> {
    (0..200).filter(|index| keys.contains(&Key::new("shop", format!("site-{index}")))).collect()
}

/// Two hosts must agree on it in the middle of a stage.
#[test]
fn which_keys_a_share_has_is_fixed_and_a_larger_share_keeps_them() {
    let five = StageKeys::default().and(&stages(json!([{"percent": 5}])));
    assert_eq!(sites_in(&five), [20, 41, 47, 77, 95, 124, 133, 193]);
    let half = sites_in(&five.and(&stages(json!([{"percent": 50}]))));
    assert!(sites_in(&five).iter().all(|site| half.contains(site)));
    assert!((80..120).contains(&half.len()), "{}", half.len());
    assert_eq!(sites_in(&five.and(&stages(json!([{"percent": 100}])))).len(), 200);
}

#[test]
fn keys_that_are_serialized_together_are_on_one_side() {
    let sizes = (1..=100).map(|percent| {
        let serialize = Serialization::Namespace;
        sites_in(&StageKeys { percent, serialize, ..StageKeys::default() }).len()
    });
    assert_eq!(std::collections::BTreeSet::from_iter(sizes), [0, 200].into());
}

#[test]
fn a_stage_of_namespaces_has_their_primaries_and_those_namespaces_themselves() {
    let keys = StageKeys::default().and(&stages(json!([{"namespaces": ["staging"]}])));
    let has = |namespace, name| keys.contains(&Key::new(namespace, name));
    assert_eq!(
        [has("staging", "web"), has("", "staging"), has("shop", "staging")],
        [true, true, false]
    );
}

#[test]
fn a_wrong_stage_is_named_by_its_path() {
    for (stages, path) in [
        (json!([{"seconds": 5}]), "[0]"),
        (json!([{"percent": 5, "namespaces": ["a"]}]), "[0]"),
        (json!([{"percent": 0}]), "[0].percent"),
        (json!([{"percent": 101}]), "[0].percent"),
        (json!([{"percent": 50}, {"percent": 10}]), "[1].percent"),
        (json!([{"namespaces": []}]), "[0].namespaces"),
        (json!([{"namespaces": ["team-*"]}]), "[0].namespaces"),
        (json!(vec![json!({"percent": 1}); Stage::MAX + 1]), ""),
    ] {
        let config: PluginConfig =
            serde_json::from_value(json!({"rollout": {"stages": stages}})).unwrap();
        assert_eq!(config.fault().map(|fault| fault.0), Some(format!("rollout.stages{path}")));
    }
}

#[test]
fn a_promotion_covers_one_version_up_to_its_stage() {
    let (version, parse) = (Digest::of("a"), Promotion::try_from);
    let (all, second) =
        (parse(version.to_string()).unwrap(), parse(format!("{version}/2")).unwrap());
    assert_eq!([1, 2, 3].map(|stage| second.covers(version, stage)), [true, true, false]);
    assert!(all.covers(version, 9) && !all.covers(Digest::of("b"), 1));
    assert!(parse(format!("{version}/0")).is_err() && parse("true".into()).is_err());
}
