use serde::Deserialize;
use windlass_sdk::testing::FakeCluster;
use windlass_sdk::{Context, Error, KindUse, Manifest, Plugin, Result, Value, json, primaries};

use crate::{App, Secret, app, secret};

primaries! {
    enum Subject {
        App(App),
        Secret(Secret),
    }
}

#[derive(Deserialize)]
struct Both {}

impl Plugin for Both {
    type Primary = Subject;

    fn manifest(&self) -> Result<Manifest> {
        Ok(Manifest::new("both", "1")
            .primaries([KindUse::of::<App>(&[]), KindUse::of::<Secret>(&[])]))
    }

    fn reconcile(&self, cx: &Context, subject: Subject) -> Result {
        cx.set_status(&match subject {
            Subject::App(app) => json!([cx.namespace(), app.spec.signed]),
            Subject::Secret(secret) => json!([cx.namespace(), secret.metadata.name]),
        });
        Ok(())
    }
}

fn status(primary: &Value) -> Result<Value> {
    FakeCluster::new().reconcile(&Both {}, primary).map(|plan| plan.status())
}

#[test]
fn each_primary_arrives_as_the_variant_of_its_kind() {
    assert_eq!(status(&app(json!({"signed": 3}))), Ok(json!(["shop", 3])));
    assert_eq!(status(&secret("vault", "key")), Ok(json!(["vault", "key"])));
}

#[test]
fn a_kind_of_another_group_has_no_variant() {
    let mut namesake = secret("vault", "key");
    namesake["apiVersion"] = "example.com/v1".into();
    let Err(Error::Permanent(message)) = status(&namesake) else { panic!("it was routed") };
    assert!(message.starts_with("Subject has no variant for the primary example.com/v1 Secret"));
}

#[test]
fn a_primary_that_does_not_fit_its_variant_is_named_with_the_field() {
    let message = status(&app(json!({"signed": "three"}))).unwrap_err().to_string();
    assert!(message.starts_with("cannot read App shop/web: spec.signed: "), "{message}");
}
