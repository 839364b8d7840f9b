use windlass_sdk::testing::{FakeCluster, with_settings};
use windlass_sdk::{Context, Error, Manifest, Plugin, Query, Result, Value, WholeCluster, json};

use crate::{Secret, app, run, secret};

fn echo(spec: Value) -> Result<Value> {
    let plan = run(&FakeCluster::new(), &app(spec), |cx, app| {
        cx.set_status(&app.spec);
        Ok(())
    });
    plan.map(|plan| plan.status())
}

#[test]
fn a_decode_error_is_permanent_and_names_the_object_and_the_field() {
    let cases = [
        (
            json!({"ports": [{"port": 1}, {"port": true}]}),
            "spec.ports[1].port: invalid type: boolean `true`, expected an integer or a string",
        ),
        (json!({"ports": [{"port": "a,]}\"\\"}, {}]}), "spec.ports[1]: missing field `port`"),
        (json!({"ports": [{"port": null}]}), "spec.ports[0]: missing field `port`"),
        (json!({"ports": {}}), "spec.ports: invalid type: map, expected a sequence"),
        (json!({"ports": [7]}), "spec.ports[0]: invalid type: integer `7`, expected struct Port"),
        (
            json!({"env": {"größe": "é", "ü": [1]}}),
            "spec.env.ü: invalid type: sequence, expected a string",
        ),
        (json!({"unsigned": -1}), "spec.unsigned: invalid value: integer `-1`, expected u64"),
    ];
    for (spec, problem) in cases {
        assert_eq!(
            echo(spec),
            Err(Error::Permanent(format!("cannot read App shop/web: {problem}")))
        );
    }
}

#[test]
fn null_counts_as_absent() {
    let spec = echo(json!({"ports": null, "env": {"a": null, "b": "1"}, "signed": -3})).unwrap();
    assert_eq!(spec, json!({"ports": [], "env": {"b": "1"}, "signed": -3, "unsigned": 0}));
}

#[test]
fn integers_stay_exact_with_and_without_nulls() {
    for env in [json!({}), Value::Null] {
        for (signed, unsigned) in [(9_007_199_254_740_993, 3), (i64::MIN, u64::MAX)] {
            let spec = echo(json!({"signed": signed, "unsigned": unsigned, "env": env})).unwrap();
            assert_eq!(spec["signed"].as_i64(), Some(signed));
            assert_eq!(spec["unsigned"].as_u64(), Some(unsigned));
        }
    }
}

fn with_an_odd_secret() -> FakeCluster {
    let mut odd = secret("shop", "odd");
    odd["data"] = json!({"password": "aHVudGVyMg=="});
    FakeCluster::new().with(odd).with(secret("shop", "plain"))
}

#[test]
fn a_decode_error_quotes_nothing_from_a_secret() {
    let outcome =
        run(&with_an_odd_secret(), &app(json!({})), |cx, _| cx.get::<Secret>("odd").map(drop));
    assert_eq!(
        outcome.unwrap_err().to_string(),
        "cannot read Secret shop/odd: data.password: the value does not fit the plugin's type"
    );
}

#[test]
fn find_each_goes_on_past_an_object_that_does_not_fit() {
    let plan = run(&with_an_odd_secret(), &app(json!({})), |cx, _| {
        assert!(cx.find::<Secret>(&Query::everywhere()).is_err());
        cx.find_each::<Secret>(&Query::everywhere())
            .iter()
            .flatten()
            .for_each(|one| cx.delete(one));
        Ok(())
    });
    assert_eq!(plan.unwrap().summary(), ["delete Secret/plain"]);
}

#[derive(Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Tuned {
    limit: u64,
}

impl Plugin for Tuned {
    type Primary = WholeCluster;

    fn manifest(&self) -> Result<Manifest> {
        match self.limit {
            0 => Err(Error::permanent("limit must be positive")),
            _ => Ok(Manifest::new("tuned", "1")),
        }
    }

    fn reconcile(&self, cx: &Context, _: WholeCluster) -> Result {
        cx.count::<Secret>(&Query::everywhere());
        Ok(())
    }
}

#[test]
fn bad_settings_are_refused_with_the_key() {
    let refusal = |settings| with_settings::<Tuned>(&settings).unwrap_err().to_string();
    assert_eq!(
        refusal(json!({"limit": "3"})),
        "cannot read settings: limit: invalid type: string \"3\", expected u64"
    );
    assert!(refusal(json!({"limt": 3})).ends_with("unknown field `limt`, expected `limit`"));
    assert_eq!(refusal(json!({"limit": 0})), "limit must be positive");
}

#[test]
#[should_panic(expected = "the manifest gives no read access to Secret")]
fn the_fake_cluster_refuses_a_read_beyond_the_manifest() {
    let _ = FakeCluster::new().reconcile(&Tuned { limit: 1 }, &Value::Null);
}
