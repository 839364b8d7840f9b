//! The alerts, the dashboard and the list of metrics, held against Prometheus and a real host.

use std::collections::BTreeSet;
use std::fs;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use windlass_e2e::*;

use crate::{COPY, Fixture};

const ALERTS: &str = "deploy/chart/files/alerts.yaml";

fn alerts() -> Vec<Value> {
    parse_yaml(&repo_text(ALERTS))[0]["groups"][0]["rules"].as_array().unwrap().clone()
}

#[test]
fn every_alert_passes_its_tests_and_has_a_runbook_entry() {
    tool("promtool").args(["check", "rules", "--lint-fatal"]).arg(repo(ALERTS)).run().success();
    tool("promtool").args(["test", "rules"]).arg(repo("deploy/alerts.test.yaml")).run().success();
    let (runbook, tests) =
        (repo_text("docs/troubleshooting.md"), repo_text("deploy/alerts.test.yaml"));
    for alert in alerts() {
        let name = alert["alert"].as_str().unwrap();
        assert!(runbook.contains(&format!("\n### {name}\n")), "{name} has no runbook entry");
        assert_eq!(
            alert["annotations"]["runbook"],
            format!("docs/troubleshooting.md#{}", name.to_lowercase())
        );
        assert!(tests.contains(&format!("alertname=\"{name}\"")), "no rule test makes {name} fire");
    }
}

#[test]
fn the_charts_rules_are_valid_and_scoped_to_their_install() {
    let mut helm = tool("helm");
    helm.args([
        "template",
        "-n",
        "east",
        "--set",
        "prometheusRule.enabled=true",
        "-s",
        "templates/monitoring.yaml",
    ]);
    let rules =
        parse_yaml(&helm.arg(repo("deploy/chart")).run().success().stdout)[0]["spec"].take();
    let file = scratch_file("rules.yaml", rules.to_string());
    tool("promtool").args(["check", "rules"]).arg(file).run().success();
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        let query = rule["expr"].as_str().unwrap();
        assert_eq!(
            query.matches('{').count(),
            query.matches("namespace=\"east\"").count(),
            "{query}"
        );
    }
}

/// The member is refused, which is enough for it to have a series.
fn push_a_plugin_with_a_member(install: &Install) {
    install.add_member("eu", "{}");

    let grants = scratch_file("grants.yaml", "members: {selector: windlass.dev/member=true}");
    let read = json!({"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["read"]});
    let config =
        json!({"settings": {"manifest": {"primary": null, "uses": [], "memberUses": [read]}}});
    let mut push = install.push_command(guest("puppet"), "fleet", &config.to_string());
    push.arg("--grants").arg(grants).run().success();
}

/// A service has its series before its first request.
fn push_a_plugin_with_a_service(install: &Install, service: &FakeService) {
    let services = json!({"services": {"api": {"url": service.url, "allow": ["GET /**"]}}});
    let grants = scratch_file("grants.yaml", services.to_string());
    let read = json!({"apiVersion": "v1", "kind": "LimitRange", "plural": "limitranges", "access": ["read"]});
    let manifest =
        json!({"primary": null, "uses": [read], "services": {"api": {"access": ["read"]}}});
    let config = json!({"settings": {"manifest": manifest}});
    let mut push = install.push_command(guest("puppet"), "outside", &config.to_string());
    push.arg("--grants").arg(grants).run().success();
}

fn ask_a_webhook(fixture: &Fixture) {
    let grants =
        scratch_file("grants.yaml", "admission: {validate: [{apiVersion: v1, kind: ConfigMap}]}");
    let hook = json!({"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps"});
    let manifest = json!({"primary": null, "uses": [], "webhooks": {"validate": [hook]}});
    let config = json!({"settings": {"manifest": manifest}, "namespaces": [fixture.team]});
    let mut push = fixture.install.push_command(guest("puppet-hooks"), "rule", &config.to_string());
    push.arg("--grants").arg(grants).run().success();
    cluster()
        .objects("v1", "configmaps", &fixture.team)
        .create(json!({"metadata": {"name": "asked"}}));
}

#[test]
fn prometheus_answers_every_dashboard_query_and_every_metric_is_documented() {
    let fixture = Fixture::on(cluster(), "dashboard");
    let host = fixture.install.host().webhooks().shards(2).start();
    fixture.push(COPY, "");
    fixture.edit_and_wait("text");
    push_a_plugin_with_a_member(&fixture.install);
    wait_until("the member's series", || host.metrics().text.contains("member=\"eu\"} 0"));
    let service = FakeService::start(|_| ServiceReply::json(200, json!({})));
    push_a_plugin_with_a_service(&fixture.install, &service);
    ask_a_webhook(&fixture);
    let prometheus = Prometheus::scraping(&host);

    let dashboard: Value =
        serde_json::from_str(&repo_text("deploy/chart/files/dashboard.json")).unwrap();
    let panels =
        dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let mut queries: Vec<String> =
        targets.map(|target| target["expr"].as_str().unwrap().to_owned()).collect();
    for variable in &dashboard["templating"]["list"].as_array().unwrap()[1..] {
        let arguments = variable["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
        queries.push(arguments.rsplit_once(',').unwrap().0.to_owned());
    }
    // Rule tests bring their own series, so they would not notice a misspelt name.
    for alert in alerts() {
        let mut before_selectors: Vec<&str> = alert["expr"].as_str().unwrap().split('{').collect();
        before_selectors.pop();
        queries.extend(
            before_selectors.iter().map(|text| text.rsplit('(').next().unwrap().to_owned()),
        );
    }
    for query in queries {
        let query = query
            .replace("$namespace", "here")
            .replace("$plugin", ".*")
            .replace("$__rate_interval", "5m");
        wait_until(&format!("an answer to {query}"), || prometheus.has_answer(&query));
    }

    let docs = repo_text("docs/metrics.md");
    let documented = docs.lines().filter_map(|line| line.strip_prefix("| `")?.split(" |").next());
    let documented = documented
        .filter(|cell| !cell.starts_with("OTEL_"))
        .flat_map(|cell| cell.split('`').step_by(2));
    let documented: BTreeSet<_> = documented.map(str::to_owned).collect();
    let served = served_names(&host.metrics());
    let differing: Vec<_> = served.symmetric_difference(&documented).collect();
    assert!(differing.is_empty(), "in docs/metrics.md or served, but not both: {differing:?}");
    assert!(
        !host.metrics().text.contains(&fixture.team),
        "no label names an object or its namespace"
    );
}

fn served_names(metrics: &Metrics) -> BTreeSet<String> {
    let declared =
        metrics.text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let names = declared.map(|(name, kind)| match kind {
        "counter" => format!("{name}_total"),
        "info" => format!("{name}_info"),
        _ => name.to_owned(),
    });
    names.collect()
}

struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    fn scraping(host: &Host) -> Self {
        let dir = scratch_dir();
        let config = json!({
            "global": {"scrape_interval": "2s"},
            "scrape_configs": [{
                "job_name": "windlass",
                "static_configs": [{"targets": [host.address()], "labels": {"namespace": "here"}}],
            }],
        });
        fs::write(dir.join("config.yaml"), config.to_string()).unwrap();
        let args = [
            "--config.file=config.yaml",
            "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:0",
        ];
        let process = Process::spawn(tool("prometheus").current_dir(dir).args(args));
        let address = wait_for("Prometheus to listen", || {
            let logs = process.logs();
            let line = logs.lines().find(|line| line.contains("Listening on"))?;
            Some(line.split_once("address=")?.1.split(' ').next()?.to_owned())
        });
        wait_until("Prometheus to be ready", || {
            http_get(&format!("http://{address}/-/ready")).is_success()
        });
        Self { address, _process: process }
    }

    fn has_answer(&self, query: &str) -> bool {
        let url = format!(
            "http://{}/api/v1/query?query={}",
            self.address,
            utf8_percent_encode(query, NON_ALPHANUMERIC)
        );
        !http_get(&url).json()["data"]["result"][0].is_null()
    }
}
