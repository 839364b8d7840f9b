//! Reads and steps in member clusters.

use serde::Deserialize;
use windlass_sdk::Access::{Own, Read, Status};
use windlass_sdk::testing::{FakeCluster, FullPlan};
use windlass_sdk::{Context, Error, Manifest, MemberState, Plugin, Query, Result, json};

use super::{App, Secret, app, secret};

#[derive(Deserialize)]
struct Spreader {
    #[serde(skip)]
    decide: Option<fn(&Context) -> Result>,
}

impl Plugin for Spreader {
    type Primary = App;

    fn manifest(&self) -> Result<Manifest> {
        let manifest = Manifest::new("spreader", "1").primary::<App>(&[Status]);
        Ok(manifest.uses::<Secret>(&[Read]).member_uses::<Secret>(&[Read, Own]))
    }

    fn reconcile(&self, cx: &Context, _: App) -> Result {
        self.decide.unwrap()(cx)
    }
}

/// `eu` is ready and has a child, and `us` is not ready.
fn run(decide: fn(&Context) -> Result) -> Result<FullPlan> {
    let primary = app(json!({}));
    let eu = FakeCluster::new().with_child(&primary, secret("shop", "in-eu"));
    FakeCluster::new()
        .with(secret("shop", "in-hub"))
        .with_member("us", &[], FakeCluster::new())
        .with_member("eu", &[("zone", "west")], eu)
        .member_state("us", MemberState::Unreachable, "connection refused")
        .reconcile_in_full(&Spreader { decide: Some(decide) }, &primary)
}

#[test]
fn the_manifest_has_member_uses_only_if_there_are_some() {
    let manifest = json!(Spreader { decide: None }.manifest().unwrap());
    assert_eq!(manifest["memberUses"][0]["access"], json!(["read", "own"]));
    assert_eq!(json!(Manifest::new("plain", "1")).get("memberUses"), None);
}

#[test]
fn members_are_listed_by_name_with_their_labels_and_state() {
    let plan = run(|cx| {
        let members = cx.members().into_iter();
        let notes = members.map(|it| json!([it.name, it.labels, it.state.as_str(), it.message]));
        cx.set_status(&notes.collect::<Vec<_>>());
        Ok(())
    });
    let expected = json!([
        ["eu", {"zone": "west"}, "ready", ""],
        ["us", {}, "unreachable", "connection refused"],
    ]);
    assert_eq!(plan.unwrap().status(), expected);
}

#[test]
fn contexts_of_the_hub_and_a_member_can_be_used_by_turns() {
    let plan = run(|cx| {
        let eu = cx.member("eu")?;
        let first = |cx: &Context| cx.find::<Secret>(&Query::everywhere()).unwrap().remove(0);
        let (there, here) = (first(&eu), first(cx));
        let raw = eu.with_host(|host| host.owned("v1", "Secret").len());
        eu.apply_in_order(&[&there]);
        eu.prune();
        eu.set_status(&json!([there.metadata.name, here.metadata.name, eu.owns(&there), raw]));
        Ok(())
    })
    .unwrap();
    assert_eq!(plan.status(), json!(["in-eu", "in-hub", true, 1]));
    assert_eq!(plan.summary(), ["prune", "status", "apply Secret/in-eu in eu"]);
    assert_eq!(plan.in_member("eu").objects().len(), 1);
}

#[test]
fn a_member_that_is_not_ready_is_an_error_that_leaves_the_hub_in_reach() {
    let outcome = run(|cx| {
        assert!(cx.member("nowhere").is_err());
        assert!(cx.get::<Secret>("in-hub")?.is_some());
        cx.member("us")?;
        Ok(())
    });
    assert_eq!(outcome, Err(Error::retry("member us is not ready: connection refused")));
}

#[test]
#[should_panic(expected = "no read access to App")]
fn a_kind_of_the_hub_cannot_be_read_in_a_member() {
    let _ = run(|cx| cx.member("eu")?.get::<App>("web").map(drop));
}
