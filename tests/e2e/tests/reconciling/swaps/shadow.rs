//! What is found out before a version takes over.

use std::sync::atomic::{AtomicBool, Ordering};

use windlass_e2e::*;

use super::fixture::*;

#[test]
fn among_a_thousand_objects_one_trap_rejects_a_version_and_equivalent_logic_writes_nothing() {
    let fixture = Fixture::new("thousand");
    std::thread::scope(|scope| {
        for part in 0..4 {
            let fixture = &fixture;
            scope.spawn(move || {
                for i in part * 250..(part + 1) * 250 {
                    fixture.add_puppet(&format!("p{i}"), json!({"text": "t", "busy": i % 20 == 0}));
                }
            });
        }
    });
    let host = fixture.install.host().start();
    let with_status = |colour| {
        let mut settings = painting(colour);
        settings["script"].as_array_mut().unwrap().push(json!({"status": {"colour": colour}}));
        // Only one in twenty has a child and a status, which keeps the set-up short.
        json!({"script": [{"if": "${spec.busy}", "then": settings["script"]}]})
    };
    fixture.push(&fixture.config(with_status("blue"), json!({})));
    // A pass that writes is followed by one that finds nothing to do.
    let settled = wait_reconciles(&host, 1050.0);
    let mark = cluster().audit();

    let mut trapping = with_status("red");
    trapping["scriptFor"] = json!({"p737": [{"panic": "an odd object"}]});
    let refused = fixture.push_command(&fixture.config(trapping, json!({}))).run();
    let culprit = format!("Puppet {}/p737", fixture.team);
    refused.failure().says(&culprit).says("an odd object");
    let status = fixture.phase("Rejected");
    assert_eq!(status["shadow"]["failures"][0]["object"], culprit);
    assert_eq!(status["shadow"]["broken"], 1);
    assert_ne!(status["rejected"], status["active"]["digest"]);
    assert!(fixture.event("Rejected").contains(&culprit));
    fixture.install.wait_condition(PLUGIN, "Ready", true);
    fixture.install.wait_condition(PLUGIN, "UpToDate", false);
    assert_eq!(fixture.requests(&mark).writes().len(), 0);

    let mark = cluster().audit();
    fixture.install.push(
        puppet_with(b"rebuilt"),
        PLUGIN,
        &fixture.config(with_status("blue"), no_probation()),
    );
    let status = fixture.phase("Active");
    assert_eq!(
        (&status["shadow"]["compared"], &status["shadow"]["changed"]),
        (&json!(1000), &json!(0))
    );
    wait_reconciles(&host, settled + 1000.0);

    let requests = fixture.requests(&mark);
    assert_eq!(requests.writes().len() + requests.dry_runs().len(), 0, "{requests:#?}");
    assert_eq!(requests.lists().len() + requests.watches().len(), 0, "{requests:#?}");
    assert_eq!((swaps(&host, "rejected"), swaps(&host, "activated")), (1.0, 2.0));
}

#[test]
fn a_version_that_would_prune_every_child_is_held_with_the_count_until_it_is_approved() {
    let (fixture, mut host) = Fixture::running("prune", painting("blue"));
    for name in ["a", "b", "c"] {
        fixture.add_puppet(name, json!({"text": "t"}));
        fixture.wait_colour(name, "blue");
    }
    let mark = cluster().audit();

    let pruning = json!({"script": [{"prune": true}]});
    let held = fixture.edit(&fixture.config(pruning.clone(), json!({})), "Held");
    let digest = text(&held["candidate"]);
    assert!(text(&held["message"]).contains("delete 3 objects"), "{held:#}");
    assert!(text(&held["nextStep"]).contains(digest), "{held:#}");
    assert_eq!(
        held["shadow"]["changes"][0],
        json!({"object": format!("ConfigMap {}/a", fixture.team), "reason": "delete"})
    );
    let event = fixture.event("Held");
    assert!(event.contains("delete 3 objects") && event.contains(digest), "{event}");

    // Neither a restart, nor another version's approval, nor a limit that is too low lets it by.
    host.restart();
    fixture.edit(
        &fixture.config(pruning.clone(), json!({"rollout": {"approve": held["active"]["digest"]}})),
        "Held",
    );
    fixture.edit(&fixture.config(pruning.clone(), json!({"rollout": {"maxDeleted": 2}})), "Held");
    assert_eq!(fixture.requests(&mark).writes().len(), 0);
    fixture.add_puppet("d", json!({"text": "t"}));
    fixture.wait_colour("d", "blue");

    let active = fixture
        .edit(&fixture.config(pruning, json!({"rollout": {"approve": digest}})), "Probation");
    assert_eq!(active["active"]["digest"], digest);
    ["a", "b", "c", "d"].iter().for_each(|name| fixture.children().wait_gone(name));
}

#[test]
fn a_limit_on_changes_holds_a_first_install_and_a_swap_and_the_status_names_the_field() {
    let fixture = Fixture::new("limit");
    let _host = fixture.install.host().start();
    ["a", "b"].iter().for_each(|name| fixture.add_puppet(name, json!({"text": "t"})));
    let limited = |colour, limit: u32| {
        fixture.config(painting(colour), json!({"rollout": {"maxChanged": limit}}))
    };

    fixture.push_command(&limited("blue", 1)).run().failure().says("change 2 objects");
    fixture.install.wait_condition(PLUGIN, "Ready", false);
    assert!(fixture.children().try_get("a").is_none());

    fixture.edit(&limited("blue", 2), "Active");
    ["a", "b"].iter().for_each(|name| fixture.wait_colour(name, "blue"));
    let held = fixture.edit(&limited("red", 1), "Held");
    assert_eq!(held["shadow"]["changes"][0]["message"], "data.colour");
}

#[test]
fn swaps_during_continuous_edits_lose_none_and_list_nothing_again() {
    let (fixture, _host) = Fixture::running("edits", painting("v0"));
    fixture.add_puppet("edited", json!({"text": "0"}));
    fixture.wait_colour("edited", "v0");
    let (mark, done) = (cluster().audit(), AtomicBool::new(false));

    let edits = std::thread::scope(|scope| {
        let editor = scope.spawn(|| {
            let mut edits = 0;
            while !done.load(Ordering::Relaxed) && edits < 2000 {
                edits += 1;
                fixture.puppets().patch("edited", json!({"spec": {"text": edits.to_string()}}));
                // Each edit must arrive by itself, so a later one cannot cover for a lost event.
                fixture.children().wait("edited", "the edit", |child| {
                    child["data"]["text"] == edits.to_string().as_str()
                });
                fixture.add_puppet(&format!("new-{edits}"), json!({"text": "t"}));
            }
            edits
        });
        for version in 1..=6 {
            let colour = format!("v{version}");
            fixture.edit(&fixture.config(painting(&colour), no_probation()), "Active");
            fixture.wait_colour("edited", &colour);
        }
        done.store(true, Ordering::Relaxed);
        editor.join().unwrap()
    });

    (1..=edits).for_each(|edit| fixture.wait_colour(&format!("new-{edit}"), "v6"));
    let requests = fixture.requests(&mark);
    assert_eq!(requests.lists().len() + requests.watches().len(), 0, "{requests:#?}");
}

#[test]
fn a_swap_that_would_strand_a_finalizer_is_rejected_until_the_holders_have_gone() {
    let fixture = Fixture::new("strand");
    let _host = fixture.install.host().start();
    let holding = json!({
        "manifest": {"finalizer": "test.windlass.dev/hold"},
        "script": [{"if": "${terminating}", "then": [{"finalizer": false}], "else": [{"finalizer": true}]}],
    });
    fixture.push(&fixture.config(holding, json!({})));
    fixture.add_puppet("a", json!({"text": "t"}));
    fixture
        .puppets()
        .wait("a", "the finalizer", |puppet| puppet["metadata"]["finalizers"].is_array());

    let rejected = fixture.edit(&fixture.config(painting("blue"), no_probation()), "Rejected");
    assert_eq!(rejected["reason"], "StrandsFinalizer");
    assert!(
        text(&rejected["message"]).contains("test.windlass.dev/hold from 1 object"),
        "{rejected:#}"
    );

    fixture.puppets().delete("a");
    fixture.phase("Active");
}

#[test]
fn a_fix_does_not_wait_for_the_version_that_spins_on_every_primary() {
    const PRIMARIES: usize = 40;
    let fixture = Fixture::new("spinning");
    let _host = fixture.install.host().start();
    // At this limit, waiting out each key would take several times the deadline.
    let spinning = json!({"script": [{"spin": true}]});
    fixture.push(&fixture.config(spinning, json!({"limits": {"timeMillis": 15_000}})));
    (0..PRIMARIES).for_each(|index| fixture.add_puppet(&format!("p{index}"), json!({"text": "t"})));

    fixture.edit(&fixture.config(painting("blue"), no_probation()), "Active");
    wait_until("every child", || fixture.children().names().len() == PRIMARIES);
}

#[test]
fn an_old_version_that_spins_on_one_key_still_gets_its_full_time_where_the_verdict_needs_it() {
    let fixture = Fixture::new("patience");
    let host = fixture.install.host().start();
    let limits = json!({"limits": {"timeMillis": 4000}});
    let old = json!({"script": [{"spin": 400_000_000}], "scriptFor": {"a": [{"spin": true}]}});
    fixture.push(&fixture.config(old, limits));
    fixture.add_puppet("b", json!({}));
    wait_reconciles(&host, 1.0);
    fixture.add_puppet("a", json!({}));
    fixture.status_when("it to run out of time", |status| status["counts"]["failing"] == 1);

    let new = json!({"scriptFor": {"b": [{"panic": "on purpose"}]}});
    let status = fixture.edit(&fixture.config(new, json!({})), "Rejected");
    assert_eq!(status["shadow"]["failures"][0]["object"], format!("Puppet {}/b", fixture.team));
}
