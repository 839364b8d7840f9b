//! A host with `dns-records`, and a PowerDNS behind a proxy.

use std::time::{Duration, Instant};

use windlass_e2e::*;

use crate::plugins::cluster_for;

pub const ZONE: &str = "example.com.";
pub const OTHER_ZONE: &str = "example.org.";

pub struct Rig {
    pub host: Host,
    pub proxy: LossyProxy,
    pub dns: PowerDns,
    pub install: Install<'static>,
    teams: [String; 2],
}

impl Rig {
    /// With the shipped grants, but for their URL and a higher rate.
    pub fn start(poll_seconds: u32) -> Self {
        let cluster = cluster_for("dns-records");
        let teams = ["dns-a", "dns-b"].map(|prefix| cluster.namespace(prefix));
        let install = cluster.install("dns");
        let dns = PowerDns::start(&[ZONE, OTHER_ZONE]);
        let proxy = LossyProxy::to(dns.origin());
        let secret = json!({"metadata": {"name": "dns-key"}, "stringData": {"token": dns.key()}});
        cluster.objects("v1", "secrets", &install.namespace).create(secret);

        let shipped = repo_text("plugins/dns-records/grants.yaml");
        let (before, after) = shipped.split_once("https://dns.example.com").unwrap();
        let grants = scratch_file(
            "grants.yaml",
            [before, &proxy.origin(), after, "    requestsPerSecond: 1000\n"].concat(),
        );
        let host = install.host().start();
        let config = json!({"namespaces": teams, "settings": {"pollSeconds": poll_seconds}});
        let mut push =
            install.push_command(plugin("dns-records"), "dns-records", &config.to_string());
        push.arg("--grants").arg(grants).run().success();
        Self { host, proxy, dns, install, teams }
    }

    pub fn records(&self, team: usize) -> Objects<'static> {
        self.install.cluster.objects("dns.windlass.dev/v1alpha1", "dnsrecords", &self.teams[team])
    }

    /// Waits until the zone has exactly these records, and shows the difference if it never does.
    #[track_caller]
    pub fn wait_for_zone(&self, zone: &str, lines: &[impl AsRef<str>]) {
        let mut wanted: Vec<_> = lines.iter().map(|line| line.as_ref().to_owned()).collect();
        wanted.sort();
        wait_until_ok(&format!("the records of {zone}"), || {
            let live = self.dns.lines(zone);
            let missing = Vec::from_iter(wanted.iter().filter(|it| !live.contains(it)));
            let extra = Vec::from_iter(live.iter().filter(|it| !wanted.contains(it)));
            match live == wanted {
                true => Ok(()),
                false => Err(format!("missing: {missing:#?}\nnot wanted: {extra:#?}")),
            }
        });
    }

    /// Those that failed too: on SQLite, of two at once, one often gets a 500.
    pub fn patches(&self) -> usize {
        self.proxy.requests().iter().filter(|request| request.starts_with("PATCH")).count()
    }

    /// Waits for more reads of [`ZONE`], and returns how long they took to come.
    #[track_caller]
    pub fn wait_for_polls(&self, count: usize) -> Duration {
        let poll = format!("GET {}/zones/{ZONE}", PowerDns::API_PATH);
        let polls = || self.proxy.requests().iter().filter(|request| **request == poll).count();
        let (start, before) = (Instant::now(), polls());
        wait_until("more polls", || polls() >= before + count);
        start.elapsed()
    }

    /// In the host's log and metrics, and in every object that the host or the plugin can write.
    #[track_caller]
    pub fn assert_key_is_nowhere(&self) {
        let mut texts = vec![self.host.logs(), self.host.metrics().text];
        let kinds = [
            ("dns.windlass.dev/v1alpha1", "dnsrecords"),
            ("windlass.dev/v1alpha1", "pluginstatuses"),
            ("v1", "events"),
            ("v1", "configmaps"),
        ];
        for namespace in self.teams.iter().chain([&self.install.namespace]) {
            for (api_version, plural) in kinds {
                let objects = self.install.cluster.objects(api_version, plural, namespace).list();
                texts.extend(objects.iter().map(Value::to_string));
            }
        }
        assert_eq!(texts.iter().find(|text| text.contains(self.dns.key())), None);
    }
}

pub fn record(object: &str, name: &str, type_: &str, values: &[&str]) -> Value {
    json!({
        "apiVersion": "dns.windlass.dev/v1alpha1", "kind": "DNSRecord", "metadata": {"name": object},
        "spec": {"zone": "example.com", "name": name, "type": type_, "ttl": 60, "values": values},
    })
}

/// An A record in [`ZONE`], for [`PowerDns::change`].
pub fn set(label: &str, address: &str) -> Value {
    let records = json!([{"content": address, "disabled": false}]);
    json!({"name": format!("{label}.{ZONE}"), "type": "A", "ttl": 60, "records": records})
}

/// The reason of Ready, if that is about the present spec.
pub fn reason(record: &Value) -> &str {
    let ready = condition(record, "Ready");
    let is_current = ready["observedGeneration"] == record["metadata"]["generation"];
    ready["reason"].as_str().filter(|_| is_current).unwrap_or_default()
}

/// Returns the condition's message.
#[track_caller]
pub fn wait_for_reason(records: &Objects, name: &str, wanted: &str) -> String {
    let record = records.wait(name, wanted, |record| reason(record) == wanted);
    condition(&record, "Ready")["message"].as_str().unwrap().into()
}
