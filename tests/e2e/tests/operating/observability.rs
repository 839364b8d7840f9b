//! Logs, probes and traces.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use windlass_e2e::*;

use crate::{COPY, Fixture};

const LOGS_ITS_TEXT: &str = "  - log: \"${spec.text}\"";
const FORGERY: &str = "first line\n2030-01-01T00:00:00Z ERROR forged \u{1b}[31m";

#[test]
fn text_from_an_object_stays_on_its_own_log_line() {
    let fixture = Fixture::on(cluster(), "text");
    let host = fixture.install.host().start();
    fixture.push(&format!("{COPY}{LOGS_ITS_TEXT}"), "");
    fixture.edit_and_wait(FORGERY);
    host.wait_for_log("forged");
    let logs = host.logs();
    assert!(!logs.contains("\n2030") && !logs.contains('\u{1b}'), "{logs}");
}

#[test]
fn every_json_log_line_is_an_object_and_a_reconcile_is_exported_as_a_span() {
    let (fixture, collector) = (Fixture::on(cluster(), "json"), Collector::start());
    let mut host = fixture
        .install
        .host()
        .args(["--log-format", "json", "--otlp-endpoint", &collector.url])
        .start();
    fixture.push(&format!("{COPY}{LOGS_ITS_TEXT}"), "");
    fixture.edit_and_wait(FORGERY);
    // In protobuf, names and string attributes are there as they are.
    let expected =
        ["POST /v1/traces", "service.name", "reconcile", "puppet", &format!("{}/a", fixture.team)];
    wait_until("a span for the reconcile", || {
        expected.iter().all(|text| collector.has_received(text))
    });
    assert!(host.terminate().success());

    let lines: Vec<Value> =
        host.logs().lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().all(|line| line["level"].is_string() && line["timestamp"].is_string()));
    let logged =
        lines.iter().find(|line| line.to_string().contains("forged")).expect("the plugin's line");
    assert!(logged.to_string().contains(&format!("{}/a", fixture.team)), "{logged}");
}

#[test]
fn the_default_log_has_one_line_for_each_write() {
    let fixture = Fixture::on(cluster(), "writes");
    let mut host = fixture.install.host().args(["--log-format", "json"]).start();
    let mark = cluster().audit();
    fixture.push(COPY, "");
    for text in ["first", "second"] {
        fixture.edit_and_wait(text);
    }
    assert!(host.terminate().success());

    let lines = Vec::from_iter(host.logs().lines().map(|line| line.parse::<Value>().unwrap()));
    let of_passes = lines.iter().filter(|line| line["span"]["name"] == "reconcile");
    let logged = Vec::from_iter(of_passes.map(|line| line["step"].as_str().unwrap_or_default()));
    let [create, update] =
        ["create", "update"].map(|verb| format!("{verb} ConfigMap {}/a-copy", fixture.team));
    let status = format!("status Puppet {}/a", fixture.team);
    assert_eq!(logged, [&create, &status, &update, &status], "{}", host.logs());
    let writes = mark.since().by(&fixture.install.plugin_user("puppet")).writes();
    assert_eq!(writes.iter().filter(|write| write.code < 300).count(), logged.len());
}

#[test]
fn a_plugins_gauges_are_served_escaped_and_go_with_their_primary() {
    let fixture = Fixture::on(cluster(), "gauges");
    let host = fixture.install.host().start();
    let gauge = "  - gauge: {name: texts, labels: {text: \"${spec.text}\"}, value: 2.5}";
    fixture.push(&format!("{COPY}{gauge}"), "");
    fixture.edit_and_wait("say \"a\\b\"\nforged 1");
    let series = || {
        let text = host.metrics().text;
        let ours = text
            .lines()
            .filter(|it| it.starts_with("windlass_custom_") || it.starts_with("forged"));
        Vec::from_iter(ours.map(str::to_owned))
    };
    let labels = format!(r#"plugin="puppet",kind="Puppet",namespace="{}",name="a""#, fixture.team);
    let text = r#"text="say \"a\\b\"\nforged 1""#;
    assert_eq!(series(), [format!("windlass_custom_texts{{{labels},{text}}} 2.5")]);
    fixture.puppets().delete("a");
    wait_until("the series to go", || series().is_empty());
}

#[test]
fn the_filter_windlass_engine_selects_the_lines_about_plugins_and_no_others() {
    let logs = |name, filter| {
        let fixture = Fixture::on(cluster(), name);
        let mut host = fixture.install.host().args(["--log-level", filter]).start();
        fixture.push(COPY, "");
        fixture.edit_and_wait("logged");
        assert!(host.terminate().success());
        ["wrote", "phase=", "stopping"].map(|text| host.logs().contains(text))
    };
    assert_eq!(logs("engine-debug", "info,windlass_engine=debug"), [true, true, true]);
    assert_eq!(logs("engine-off", "info,windlass_engine=off"), [false, false, true]);
}

#[test]
fn the_standard_variables_say_where_spans_go_and_whose_they_are() {
    let (fixture, collector) = (Fixture::on(cluster(), "otel"), Collector::start());
    let host = fixture
        .install
        .host()
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("{}/general", collector.url))
        .env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("{}/as/given", collector.url))
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b")
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=named-here, site=north%2Cwest")
        .env("OTEL_SERVICE_NAME", "")
        .env("OTEL_BSP_SCHEDULE_DELAY", "100")
        .start();
    fixture.push(COPY, "");
    fixture.edit_and_wait("traced");
    let expected = ["POST /as/given HTTP", "x-team: a b", "named-here", "north,west"];
    wait_until("a span", || expected.iter().all(|text| collector.has_received(text)));
    host.wait_for_log("asks for grpc");
}

#[test]
fn the_standard_variables_turn_export_off_and_a_bad_one_does_not_stop_the_host() {
    let collector = Collector::start();
    // Only a host that exports has a use for the certificate, and so finds that it is missing.
    let start = |name: &str, value: &str| {
        let mut command = windlass();
        command.args(["run", "--listen", "127.0.0.1:0"]);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
        command.env("OTEL_EXPORTER_OTLP_CERTIFICATE", scratch_dir().join("absent.crt"));
        command.env(name, value).run().says("no cluster is configured")
    };
    for (name, value) in [
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", ""),
    ] {
        assert!(!start(name, value).stderr.contains("no traces are exported"), "{name}");
    }
    start("OTEL_SDK_DISABLED", "false").says("no traces are exported").says("absent.crt");
    start("OTEL_EXPORTER_OTLP_ENDPOINT", "collector").says("ENDPOINT: expected a URL");
}

#[test]
fn probes_answer_while_idle_connections_pile_up_and_nothing_else_is_served() {
    let install = cluster().install("probes");
    let host = install.host().start();
    let _idle: Vec<_> = (0..150).map(|_| TcpStream::connect(host.address()).unwrap()).collect();
    assert_eq!(
        ["/healthz", "/readyz", "/metrics", "/api"].map(|path| host.get(path).code),
        [200, 200, 200, 404]
    );
}

#[test]
fn a_host_without_its_rights_is_alive_but_not_ready() {
    let namespace = cluster().namespace("no-rights");
    cluster().apply(&namespace, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
    let mut command = windlass();
    command.args(["run", "-n", &namespace, "--listen", "127.0.0.1:0", "--kubeconfig"]);
    let host = Process::spawn(command.arg(cluster().kubeconfig_of(&namespace, "a")));
    host.wait_for_log("cannot get resource \"leases\"");
    let url = format!("http://{}", served_address(&host.logs()).unwrap());
    assert_eq!(
        ["/healthz", "/readyz"].map(|path| http_get(&format!("{url}{path}")).code),
        [200, 503]
    );
}

/// Accepts whatever is posted, and keeps the bytes.
struct Collector {
    url: String,
    received: Arc<Mutex<String>>,
}

impl Collector {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let collector = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            received: Arc::default(),
        };
        let received = collector.received.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let mut bytes = vec![0; 1];
                let _ = socket.read_exact(&mut bytes);
                let _ = socket.write_all(
                    b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
                );
                let _ = socket.read_to_end(&mut bytes);
                received.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes));
            }
        });
        collector
    }

    fn has_received(&self, text: &str) -> bool {
        self.received.lock().unwrap().contains(text)
    }
}
