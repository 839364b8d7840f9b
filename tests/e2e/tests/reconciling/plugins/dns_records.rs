//! `dns-records` on a real PowerDNS.

mod crashes;
mod rig;

use windlass_e2e::{json, wait_for};

use self::rig::{OTHER_ZONE, Rig, ZONE, reason, record, set, wait_for_reason};

const WWW: [&str; 1] = ["www.example.com. 60 A 192.0.2.1"];

#[test]
fn a_record_is_made_repaired_moved_and_deleted() {
    let rig = Rig::start(1);
    let records = rig.records(0);
    let made = records.create(record("www", "www", "A", &["192.0.2.1"]));
    wait_for_reason(&records, "www", "Published");
    assert_eq!(rig.dns.lines(ZONE), WWW);
    let comments = || {
        let set = rig.dns.sets(ZONE).remove(0);
        let comments = set["comments"].as_array().unwrap().iter();
        comments.map(|it| it["content"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let [mark] = comments().try_into().unwrap();
    assert!(mark.ends_with(made["metadata"]["uid"].as_str().unwrap()), "{mark}");

    let edits = [
        json!({"changetype": "DELETE", "records": []}),
        json!({"ttl": 5}),
        json!({"records": [{"content": "192.0.2.1", "disabled": true}]}),
        json!({"records": [{"content": "203.0.113.9"}], "comments": [{"content": "hi", "account": ""}]}),
    ];
    for edit in edits {
        let mut changed = set("www", "192.0.2.1");
        json_patch::merge(&mut changed, &edit);
        rig.dns.change(ZONE, changed);
        rig.wait_for_zone(ZONE, &WWW);
        wait_for_reason(&records, "www", "Published");
    }
    assert!(comments().len() == 2 && comments().contains(&mark), "{:?}", comments());

    records.patch("www", json!({"spec": {"type": "CNAME", "values": ["web"]}}));
    rig.wait_for_zone(ZONE, &["www.example.com. 60 CNAME web.example.com."]);
    records.patch("www", json!({"spec": {"zone": "example.org", "name": "w3"}}));
    rig.wait_for_zone(OTHER_ZONE, &["w3.example.org. 60 CNAME web.example.org."]);
    assert_eq!(rig.dns.lines(ZONE), [""; 0]);

    rig.proxy.set_down(true);
    wait_for_reason(&records, "www", "ServiceUnavailable");
    records.delete("www");
    wait_for_reason(&records, "www", "ServiceUnavailable");
    rig.proxy.set_down(false);
    records.wait_gone("www");
    assert!(rig.dns.sets(OTHER_ZONE).is_empty());
    rig.assert_key_is_nowhere();
}

#[test]
fn records_that_it_did_not_make_are_untouched_even_if_no_poll_has_seen_them() {
    let rig = Rig::start(3600);
    let records = rig.records(0);
    rig.dns.change(ZONE, set("early", "192.0.2.1"));
    records.create(record("early", "early", "A", &["192.0.2.1"]));
    wait_for_reason(&records, "early", "Conflict");

    // The host now has an answer for the zone, which is good for an hour.
    rig.dns.change(ZONE, set("late", "203.0.113.9"));
    let before = rig.dns.sets(ZONE);
    records.create(record("late", "late", "A", &["192.0.2.1"]));
    records.create(record("alias", "early", "CNAME", &["web"]));
    for name in ["early", "late", "alias"] {
        wait_for_reason(&records, name, "Conflict");
        records.delete(name);
        records.wait_gone(name);
    }
    assert_eq!((rig.dns.sets(ZONE), rig.patches()), (before, 0));
}

#[test]
fn of_two_dnsrecords_for_one_name_one_writes_and_the_other_follows_when_it_goes() {
    const PAIRS: usize = 10;
    let rig = Rig::start(1);
    let teams = [rig.records(0), rig.records(1)];
    let names: Vec<_> = (0..PAIRS).map(|pair| format!("n{pair}")).collect();
    std::thread::scope(|scope| {
        for (team, records) in teams.iter().enumerate() {
            let (names, address) = (&names, format!("192.0.2.{team}"));
            scope.spawn(move || {
                for name in names {
                    records.create(record(name, name, "A", &[&address]));
                }
            });
        }
    });
    let winner = |name: &String| {
        wait_for("a winner and a loser", || {
            match teams.each_ref().map(|it| it.get(name)).each_ref().map(reason) {
                ["Published", "Conflict"] => Some(0),
                ["Conflict", "Published"] => Some(1),
                _ => None,
            }
        })
    };
    let winners: Vec<usize> = names.iter().map(winner).collect();
    let lines = |flip: usize| -> Vec<_> {
        let line = |(name, team)| format!("{name}.{ZONE} 60 A 192.0.2.{}", team ^ flip);
        names.iter().zip(&winners).map(line).collect()
    };
    rig.wait_for_zone(ZONE, &lines(0));
    assert_eq!(rig.proxy.changes_made(), PAIRS);

    names.iter().zip(&winners).for_each(|(name, &team)| teams[team].delete(name));
    rig.wait_for_zone(ZONE, &lines(1));
}

#[test]
fn whatever_the_spelling_powerdns_accepts_it_and_it_is_sent_once() {
    let long = "x".repeat(300);
    let split = format!("\"{}\" \"{}\"", &long[..255], &long[255..]);
    let spellings = [
        ("@", "mx", "10  Mail.Example.net", "10 mail.example.net."),
        ("*.Apps", "A", "192.0.2.1", "192.0.2.1"),
        ("full", "AAAA", "2001:0DB8:0:0:0:0:0:1", "2001:db8::1"),
        ("mapped", "AAAA", "::ffff:192.0.2.1", "::ffff:192.0.2.1"),
        ("low", "AAAA", "::102:304", "::1.2.3.4"),
        ("to", "CNAME", "web.example.net", "web.example.net."),
        ("_sip._tcp", "SRV", "0 5 5060 sip", "0 5 5060 sip.example.com."),
        ("plain", "TXT", r#"a "B"; é\"#, r#""a \"B\"; \195\169\\""#),
        ("empty", "TXT", "", r#""""#),
        ("long", "TXT", &long, &split),
        ("@", "CAA", "0 issue ca.example.net", r#"0 issue "ca.example.net""#),
        ("ssh", "SSHFP", "1 1 AB CD", "1 1 abcd"),
        ("svc", "HTTPS", "1 Web.example.net. alpn=h2", "1 Web.example.net. alpn=h2"),
        (
            "loc",
            "LOC",
            "51 56 0.123 N 5 54 0.000 E 4.00M 1.00m 10000.00m 10.00m",
            "51 56 0.123 N 5 54 0.000 E 4.00m 1.00m 10000.00m 10.00m",
        ),
    ];
    let rig = Rig::start(1);
    let records = rig.records(0);
    let mut lines = Vec::new();
    for (index, (name, type_, typed, stored)) in spellings.into_iter().enumerate() {
        records.create(record(&format!("r{index}"), name, type_, &[typed, typed]));
        let name = format!("{name}.{ZONE}").replace("@.", "").to_lowercase();
        lines.push(format!("{name} 60 {} {stored}", type_.to_uppercase()));
    }
    rig.wait_for_zone(ZONE, &lines);
    (0..lines.len())
        .for_each(|index| _ = wait_for_reason(&records, &format!("r{index}"), "Published"));
    // A change to the zone has every DNSRecord compare once more.
    rig.dns.change(ZONE, set("other", "192.0.2.1"));
    rig.wait_for_polls(3);
    assert_eq!(rig.proxy.changes_made(), lines.len());

    records.create(record("refused", "refused", "HTTPS", &["1 . port=1 alpn=h2"]));
    let message = wait_for_reason(&records, "refused", "UpdateFailed");
    assert!(message.contains("parsed as '1 . alpn=h2 port=1'"), "{message}");
    records.delete("refused");
    records.wait_gone("refused");
}

#[test]
fn a_dnsrecord_waits_for_its_zone_and_can_be_deleted_without_it() {
    let reverse = "0/26.2.0.192.in-addr.arpa.";
    let rig = Rig::start(1);
    let records = rig.records(0);
    let mut pointer = record("ptr", "10", "PTR", &["www.example.com"]);
    pointer["spec"]["zone"] = reverse.into();
    records.create(pointer);
    wait_for_reason(&records, "ptr", "ZoneNotFound");

    rig.dns.create_zone(reverse);
    wait_for_reason(&records, "ptr", "Published");
    assert_eq!(rig.dns.lines(reverse), [format!("10.{reverse} 60 PTR www.example.com.")]);

    let path = format!("/zones/{}", reverse.replace('/', "=2F"));
    assert!(rig.dns.request("DELETE", &path, None).is_success());
    records.delete("ptr");
    records.wait_gone("ptr");
}
