//! Each mistake in the table of docs/reference/rollouts.md is stopped where the table says.

use std::time::Duration;

use windlass_e2e::*;

use super::fixture::*;
use super::fleet::*;

struct Mistake {
    what: &'static str,
    make: fn(&mut Value, &Fleet),
    phase: &'static str,
    /// A part of the status's message.
    says: &'static str,
}

fn add(config: &mut Value, step: Value) {
    config["settings"]["script"].as_array_mut().unwrap().insert(STATUS, step);
}

const BEFORE_ANY_WRITE: [Mistake; 15] = [
    Mistake {
        what: "refuses its settings",
        make: |config, _| config["settings"]["describe"] = json!([{"permanent": "no colour"}]),
        phase: "Rejected",
        says: "no colour",
    },
    Mistake {
        what: "needs a right that it was not given",
        make: |config, _| {
            let pods =
                json!({"apiVersion": "v1", "kind": "Pod", "plural": "pods", "access": ["read"]});
            config["settings"]["manifest"]["uses"].as_array_mut().unwrap().push(pods)
        },
        phase: "Blocked",
        says: "pods",
    },
    Mistake {
        what: "panics on one primary",
        make: |config, _| config["settings"]["scriptFor"]["site-150"] = json!([{"panic": "odd"}]),
        phase: "Rejected",
        says: "site-150",
    },
    Mistake {
        what: "never returns",
        make: |config, _| {
            config["limits"]["timeMillis"] = 500.into();
            add(config, json!({"spin": true}))
        },
        phase: "Rejected",
        says: "timeMillis",
    },
    Mistake {
        what: "runs out of memory",
        make: |config, _| add(config, json!({"allocate": true})),
        phase: "Rejected",
        says: "memoryMiB",
    },
    Mistake {
        what: "writes a kind that its manifest lacks",
        make: |config, _| add(config, json!({"delete": "Service/${name}"})),
        phase: "Rejected",
        says: "Service",
    },
    Mistake {
        what: "prunes a child that it should apply",
        make: |config, _| *step(config, SECRET) = json!([]),
        phase: "Held",
        says: "delete 200 objects",
    },
    Mistake {
        what: "changes more than was meant",
        make: |config, _| {
            config["rollout"]["maxChanged"] = 20.into();
            step(config, CONFIG_MAP)["apply"]["data"]["colour"] = "red".into()
        },
        phase: "Held",
        says: "change 200 objects",
    },
    Mistake {
        what: "writes a quantity that is answered with 500",
        make: |config, _| container(config)["resources"]["limits"]["memory"] = "1GB".into(),
        phase: "Rejected",
        says: "quantities must match",
    },
    Mistake {
        what: "changes an immutable field",
        make: |config, _| {
            let spec = &mut step(config, DEPLOYMENT)["apply"]["spec"];
            spec["selector"]["matchLabels"]["tier"] = "web".into();
            spec["template"]["metadata"]["labels"]["tier"] = "web".into()
        },
        phase: "Rejected",
        says: "immutable",
    },
    Mistake {
        what: "creates an invalid object under a generated name",
        make: |config, _| {
            let (metadata, data) = (json!({"generateName": "p-"}), json!({"not valid": "x"}));
            add(
                config,
                json!({"create": {"kind": "ConfigMap", "metadata": metadata, "data": data}}),
            )
        },
        phase: "Rejected",
        says: "not valid",
    },
    Mistake {
        what: "breaks an admission policy",
        make: |config, _| container(config)["image"] = "web:latest".into(),
        phase: "Rejected",
        says: "pin the image",
    },
    Mistake {
        what: "takes the name of someone else's object",
        make: |config, _| {
            let child = json!({"kind": "ConfigMap", "metadata": {"name": "theirs"}, "data": {}});
            add(config, json!({"apply": child}))
        },
        phase: "Rejected",
        says: "theirs",
    },
    Mistake {
        what: "draws a new password on every call",
        make: |config, _| {
            let mut apply = step(config, SECRET).take();
            apply["apply"]["stringData"]["password"] = "${it}".into();
            *step(config, SECRET) = json!([{"random": 16}, apply])
        },
        phase: "Rejected",
        says: "settle",
    },
    Mistake {
        what: "deletes on its second pass",
        make: |config, _| {
            let apply = step(config, SECRET).take();
            *step(config, SECRET) = json!({"if": "${status.migrated}", "else": apply});
            step(config, STATUS)["status"]["migrated"] = true.into()
        },
        phase: "Held",
        says: "delete",
    },
];

const IN_THE_STAGE: [Mistake; 5] = [
    Mistake {
        what: "names an image that does not exist",
        make: |config, _| container(config)["image"] = "web:typo".into(),
        phase: "RolledBack",
        says: "availableReplicas is 0 of 1",
    },
    Mistake {
        what: "asks for more pods than fit",
        make: |config, _| step(config, DEPLOYMENT)["apply"]["spec"]["replicas"] = 50.into(),
        phase: "RolledBack",
        says: "availableReplicas is 3 of 50",
    },
    Mistake {
        what: "leaves its primaries not ready",
        make: |config, _| {
            step(config, STATUS)["status"]["conditions"][0]["status"] = "False".into()
        },
        phase: "RolledBack",
        says: "Ready is False",
    },
    Mistake {
        what: "panics on what the kubelet reports",
        make: |config, _| {
            step(config, DEPLOYMENT)["apply"]["spec"]["replicas"] = 2.into();
            let ready = "${it.0.status.readyReplicas}";
            let check = json!({"if": ready, "equals": 2, "then": {"panic": "two are ready"}});
            add(config, json!([{"owned": "Deployment"}, check]))
        },
        phase: "RolledBack",
        says: "two are ready",
    },
    Mistake {
        what: "writes an object that etcd has no room for",
        make: |config, fleet| {
            let mut large = config.clone();
            container(&mut large)["env"] = json!([{"name": "BULK", "value": "${it}"}]);
            let script = json!([{"filler": 1_700_000}, large["settings"]["script"]]);
            config["settings"]["scriptFor"][fleet.staged.first().unwrap()] = script
        },
        phase: "RolledBack",
        says: "too large",
    },
];

#[test]
fn twenty_bad_versions_reach_no_more_than_the_first_stage_and_a_good_one_passes_an_outage() {
    let fleet = Fleet::new("fleet");
    let fixture = &fleet.fixture;
    fixture.children().create(json!({"metadata": {"name": "theirs"}}));
    let policy = cluster().webhook(&fixture.team, &["deployments"]).validating(|request| {
        let image = &request["object"]["spec"]["template"]["spec"]["containers"][0]["image"];
        if image == "web:latest" { Err("pin the image".into()) } else { Ok(()) }
    });
    let (contents, active) = (fleet.contents(), fixture.phase("Active")["active"].take());

    for Mistake { what, make, phase, says } in BEFORE_ANY_WRITE.iter().chain(&IN_THE_STAGE) {
        let (mut config, mark) = (good(), cluster().audit());
        make(&mut config, &fleet);
        fixture.install.edit(PLUGIN, &fleet.text(&config));

        let status = fleet.verdict();
        let is_expected = status["phase"] == *phase && text(&status["message"]).contains(says);
        assert!(is_expected && status["active"] == active, "a version that {what}: {status:#}");
        let written = fleet.written(&mark);
        println!("{phase}, with {} of {PRIMARIES} written: {what}", written.len());
        if *phase == "RolledBack" {
            assert!(!written.is_empty() && written.is_subset(&fleet.staged), "{what}: {written:?}");
            wait_until(&format!("the repair after one that {what}"), || {
                fleet.contents() == contents
            });
            fleet.run_pods(true);
        } else {
            assert!(written.is_empty(), "a version that {what} wrote {written:?}");
        }
    }
    drop(policy);
    a_bad_version_is_not_excused_by_the_one_before_it(&fleet);
    a_good_version_passes_an_outage(&fleet);
}

fn a_bad_version_is_not_excused_by_the_one_before_it(fleet: &Fleet) {
    let (contents, mut config) = (fleet.contents(), good());
    container(&mut config)["image"] = "web:typo".into();
    config["rollout"]["stages"][0]["seconds"] = 3600.into();
    fleet.fixture.edit(&fleet.text(&config), "Staging");
    let all_worse = |status: &Value| status["stage"]["staged"]["worse"] == fleet.staged.len();
    fleet.fixture.status_when("the harm", all_worse);

    let mut config = good();
    container(&mut config)["image"] = "web:another-typo".into();
    fleet.fixture.edit(&fleet.text(&config), "Staging");
    assert_eq!(fleet.verdict()["phase"], "RolledBack");
    wait_until("the repair", || fleet.contents() == contents);
    fleet.run_pods(true);
}

/// A webhook hangs throughout, and all nodes go down during the stage.
fn a_good_version_passes_an_outage(fleet: &Fleet) {
    let fixture = &fleet.fixture;
    let secrets = cluster().webhook(&fixture.team, &["secrets"]).timeout_seconds(1);
    let _hanging = secrets.validating(|_| {
        std::thread::sleep(Duration::from_secs(2));
        Ok(())
    });
    let mut config = good();
    container(&mut config)["image"] = "web:2".into();
    config["rollout"] =
        json!({"probationSeconds": 2, "stages": [{"percent": PERCENT, "manual": true}]});
    fixture.edit(&fleet.text(&config), "Staging");
    fixture.status_when("the stage's writes", |status| status["reason"] == "NeedsPromotion");

    fleet.objects("v1", "secrets").delete(fleet.staged.first().unwrap());
    fleet.run_pods(false);
    let status = fixture.status_when("the outage to show", |status| {
        let worse = |group: &str| status["stage"][group]["worse"].as_u64().unwrap_or(0) as usize;
        worse("staged") + worse("control") == PRIMARIES && status["counts"]["failing"] == 1
    });
    assert_eq!(status["stage"]["staged"]["primaries"], fleet.staged.len());

    fixture.install.windlass(["promote", PLUGIN]).success();
    fixture.phase("Active");
    wait_until("every Deployment to have the new image", || {
        let deployments = fleet.objects("apps/v1", "deployments").list();
        deployments
            .iter()
            .all(|it| it["spec"]["template"]["spec"]["containers"][0]["image"] == "web:2")
    });
}
