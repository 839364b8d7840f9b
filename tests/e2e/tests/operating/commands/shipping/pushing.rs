use windlass_e2e::*;

use super::super::fixture::kubectl;
use super::*;

#[test]
fn a_crd_is_served_before_the_plugin_is_written_and_outlives_its_removal() {
    let shop = Shop::new("ship");
    let (install, gadgets) = (&shop.fixture.install, &shop.gadgets);
    let _host = install.host().start();
    let (settings, crd) = (reading(&gadgets.group, "v1"), shop.crd(&[v1(true)]));
    let push = |crd| shop.ship("push", settings.clone(), crd).args(["-o", "json"]).run().success();
    let first = push(&crd).json();
    assert_eq!(first["crds"], json!([{"name": gadgets.name(), "change": "Created"}]));
    let (live, plugin) = (gadgets.crd(), install.config_maps().get("shop"));
    let revision =
        |it: &Value| it["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
    assert_eq!(condition(&live, "Established")["status"], "True");
    assert!(revision(&live) < revision(&plugin));
    assert_eq!(
        live["metadata"]["annotations"],
        json!({ARGO: "Prune=false,Delete=false", FLUX: "disabled"})
    );

    shop.add_gadget("a", json!({"size": 1}));
    assert_eq!(push(&crd).json()["crds"][0]["change"], "Unchanged");
    assert_eq!(revision(&gadgets.crd()), revision(&live));

    // No object has a colour, so that field may go.
    let mut version = v1(true);
    spec_of(&mut version)["properties"] =
        json!({"size": {"type": "integer"}, "weight": {"type": "integer"}});
    let changed = shop.crd(&[version]);
    let diff = shop.ship("diff", settings.clone(), &changed).run();
    assert_eq!(diff.says(&format!("~ update CRD {}", gadgets.name())).code, Some(1));
    assert_eq!(revision(&gadgets.crd()), revision(&live));
    let second = push(&changed).json();
    assert_eq!(
        (&second["crds"][0]["change"], &second["version"]),
        (&json!("Updated"), &first["version"])
    );
    assert_eq!(revision(&install.config_maps().get("shop")), revision(&plugin));

    install.windlass(["remove", "shop", "--release-finalizers"]).success();
    assert!(gadgets.crd()["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(gadgets.at("v1", &shop.fixture.team).names(), ["a"]);
}

#[test]
fn each_change_that_would_strand_an_object_is_refused_and_nothing_at_all_is_written() {
    let shop = Shop::new("strand");
    let (gadgets, group) = (&shop.gadgets, &shop.gadgets.group);
    cluster().apply_value("", &shop.crd(&[v1(true)]));
    shop.add_gadget("big", json!({"size": 9, "colour": "red"}));
    shop.add_gadget("small", json!({"size": 1}));
    let before = gadgets.crd();

    let with = |patch: Value| {
        let mut crd = shop.crd(&[v1(true)]);
        json_patch::merge(&mut crd, &patch);
        crd
    };
    let with_spec = |patch: Value| {
        let mut version = v1(true);
        json_patch::merge(spec_of(&mut version), &patch);
        shop.crd(&[version])
    };
    let v2 = |storage| gadget_version("v2", "replicas", true, storage);
    let big = format!("1 object: {}/big", shop.fixture.team);
    let rule = json!([{"rule": "self.size < 5", "message": "too big"}]);
    let renamed = json!({"metadata": {"name": format!("gizmos.{group}")}, "spec": {"names": {"plural": "gizmos"}}});
    let refusals = [
        (shop.crd(&[v2(true)]), "it would drop v1, at which objects may be stored".to_owned()),
        (
            shop.crd(&[gadget_version("v1", "size", false, false), v2(true)]),
            "stop serving v1".into(),
        ),
        (with(json!({"spec": {"scope": "Cluster"}})), "scope would change from Namespaced".into()),
        (
            with(json!({"spec": {"names": {"kind": "Gizmo"}}})),
            "kind would change from Gadget".into(),
        ),
        (with(renamed), "its objects would not move to another plural".into()),
        (
            with_spec(json!({"properties": {"colour": null}})),
            format!("would drop fields of {big} (spec.colour)"),
        ),
        (
            with_spec(json!({"properties": {"size": {"maximum": 5}}})),
            format!("would not accept {big} (spec.size"),
        ),
        (with_spec(json!({"required": ["colour"]})), "/small (spec.colour: Required value".into()),
        (
            with_spec(json!({"x-kubernetes-validations": rule})),
            format!("{big} (spec: Invalid value: too big"),
        ),
        (
            shop.crd(&[v1(false), v2(true)]),
            "with no conversion from v1, the schema of v2 would drop fields of 2 objects".into(),
        ),
        (
            with_spec(json!({"properties": {"size": {"tpye": "integer"}}})),
            "the server refuses it".into(),
        ),
    ];
    // A sound one, whose name comes first.
    let bystander = crd_of(&format!("a.{group}"), &[v1(true)]);
    for (crd, refusal) in &refusals {
        let mut push = shop.ship("push", json!({}), crd);
        let output = push.arg("--no-wait").arg("--crd").arg(crd_file(&bystander)).run().failure();
        output.says("nothing was changed").says("crd.yaml:1: CRD ").says(refusal);
    }
    assert_eq!(gadgets.crd(), before);
    assert_eq!(gadgets.crds().try_get(&format!("gadgets.a.{group}")), None);
    assert_eq!(shop.fixture.install.config_maps().try_get("shop"), None);
    assert!(shop.fixture.granted("shop").is_empty());

    // The flag accepts a loss of fields, and nothing else.
    let dropping =
        |crd| shop.ship("push", json!({}), crd).args(["--no-wait", "--drop-fields"]).run();
    dropping(&refusals[6].0).failure();
    dropping(&refusals[5].0).success().says("would drop fields").says("updated CRD");
}

#[test]
fn a_crd_that_helm_or_kubectl_installed_is_taken_on_and_keeps_what_another_plugin_needs() {
    let shop = Shop::new("shared");
    let (fixture, gadgets) = (&shop.fixture, &shop.gadgets);
    let _host = fixture.install.host().start();
    let v2 = || gadget_version("v2", "size", true, false);
    let mut earlier = shop.crd(&[v1(true), v2()]);
    let helms = json!({"meta.helm.sh/release-name": "shop", ARGO: "ServerSideApply=true"});
    earlier["metadata"]["annotations"] = helms;
    kubectl().args(["apply", "-f"]).arg(crd_file(&earlier)).run().success();
    let mut other =
        fixture.command("push", "other", &fixture.config(reading(&gadgets.group, "v2")));
    other.arg("--crd").arg(crd_file(&shop.crd(&[v1(true), v2()]))).run().success();
    let annotations = &gadgets.crd()["metadata"]["annotations"];
    assert_eq!(annotations[ARGO], "Prune=false,Delete=false,ServerSideApply=true");
    assert_eq!(annotations["meta.helm.sh/release-name"], "shop");

    let push = |crd: &Value| shop.ship("push", json!({}), crd).arg("--no-wait").run();
    push(&shop.crd(&[v1(true)]))
        .failure()
        .says("v2, which the active version of plugin other uses");
    // The two have the same fields, so the storage version may change with no conversion.
    shop.add_gadget("a", json!({"size": 1}));
    let moved = shop.crd(&[v1(false), gadget_version("v2", "size", true, true)]);
    push(&moved).success().says("Helm manages CRD");
    assert_eq!(gadgets.crd()["status"]["storedVersions"], json!(["v1", "v2"]));
}

#[test]
fn taking_the_default_from_a_required_field_is_refused_and_safe_after_a_migration() {
    let shop = Shop::new("undefaulted");
    let (gadgets, install) = (&shop.gadgets, &shop.fixture.install);
    cluster().apply_value("", &shop.crd(&[v1(true)]));
    shop.add_gadget("a", json!({"size": 1}));
    let push = |default: Value, flags: &[&str]| {
        let mut version = v1(true);
        let colour =
            json!({"required": ["colour"], "properties": {"colour": {"default": default}}});
        json_patch::merge(spec_of(&mut version), &colour);
        shop.ship("push", json!({}), &shop.crd(&[version])).arg("--no-wait").args(flags).run()
    };
    let objects = gadgets.at("v1", &shop.fixture.team);
    push(json!("red"), &[]).success();
    push(Value::Null, &[]).failure().says("v1 would require spec.colour with no default");
    objects.wait("a", "its default", |it| it["spec"]["colour"] == "red");
    let before = objects.get("a")["metadata"]["resourceVersion"].take();
    install.windlass(["migrate", &gadgets.name()]).success();
    assert_ne!(objects.get("a")["metadata"]["resourceVersion"], before);

    push(Value::Null, &["--drop-fields"]).success().says("updated CRD");
    assert_eq!(objects.get("a")["spec"]["colour"], "red");
}
