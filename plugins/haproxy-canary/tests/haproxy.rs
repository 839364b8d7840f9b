//! Gives the configs that the plugin renders to real HAProxy.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use haproxy_canary::HaproxyCanary;
use tempfile::NamedTempFile;
use windlass_sdk::json;
use windlass_sdk::testing::{FakeCluster, Plan};

const PATIENCE: Duration = Duration::from_secs(60);

static HAPROXY: LazyLock<PathBuf> = LazyLock::new(|| {
    let installer = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/install-tools");
    let output = Command::new(installer).arg("haproxy").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let installed = PathBuf::from(String::from_utf8(output.stdout).unwrap().trim()).join("haproxy");
    if installed.exists() { installed } else { "haproxy".into() }
});

#[derive(Clone, Debug)]
struct Route {
    service: String,
    percent: usize,
    pods: Vec<SocketAddr>,
}

/// Each pod has a slice of its own, so that it can have its own port.
fn plan(routes: &[Route]) -> Plan {
    let mut cluster = FakeCluster::new();
    for Route { service, pods, .. } in routes {
        let family = if pods.iter().any(SocketAddr::is_ipv6) { "IPv6" } else { "IPv4" };
        cluster = cluster.with(json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "shop", "name": service},
            "spec": {"ipFamilies": [family], "ports": [{"port": 80}]},
        }));
        for (index, pod) in pods.iter().enumerate() {
            cluster = cluster.with(json!({
                "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
                "metadata": {
                    "namespace": "shop", "name": format!("{service}.{index}"),
                    "labels": {"kubernetes.io/service-name": service},
                },
                "addressType": family,
                "ports": [{"port": pod.port()}],
                "endpoints": [{"addresses": [pod.ip().to_string()]}],
            }));
        }
    }
    let route = |r: &Route| json!({"weight": r.percent, "backend": {"serviceName": r.service, "servicePort": 80}});
    let kanary = json!({
        "apiVersion": "kanary.k8s.io/v1", "kind": "Kanary",
        "metadata": {"namespace": "shop", "name": "k", "uid": "u1"},
        "spec": {"destination": "front", "routes": routes.iter().map(route).collect::<Vec<_>>()},
    });
    cluster.reconcile(&HaproxyCanary::default(), &kanary).unwrap()
}

fn config(routes: &[Route]) -> String {
    let plan = plan(routes);
    let config_map = plan.objects().into_iter().next();
    let config_map = config_map.unwrap_or_else(|| panic!("no proxy: {}", plan.status()));
    config_map["data"]["haproxy.cfg"].as_str().unwrap().into()
}

fn file_with(config: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, config).unwrap();
    file
}

/// `-c` only reads the config: it neither listens nor connects. `-dW` makes a warning an error.
fn check(config: &str) -> Result<(), String> {
    let file = file_with(config);
    let output =
        Command::new(&*HAPROXY).args(["-c", "-dW", "-f"]).arg(file.path()).output().unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

fn random_pods(rng: &mut Rng) -> Vec<SocketAddr> {
    let ipv6 = rng.u8(..4) == 0;
    let count = [0, 1, rng.usize(..6), rng.usize(..6), rng.usize(..150)][rng.usize(..5)];
    let pod = |_| {
        // Runs of zeros exercise the short forms of an IPv6 address.
        let segments = [(); 7].map(|()| if rng.bool() { 0 } else { rng.u16(..) });
        let [a, b, c, d, e, f, g] = segments;
        let v6 = IpAddr::from(Ipv6Addr::new(0xfd00, a, b, c, d, e, f, g));
        let v4 = IpAddr::from([10, rng.u8(..), rng.u8(..), rng.u8(..)]);
        SocketAddr::new(if ipv6 { v6 } else { v4 }, rng.u16(1..))
    };
    (0..count).map(pod).collect()
}

/// A valid spec: up to six routes, some at zero, some without pods, and some sharing a Service.
fn random_routes(rng: &mut Rng) -> Vec<Route> {
    let mut routes: Vec<Route> = Vec::new();
    let mut left = 100;
    for index in (0..rng.usize(1..=6)).rev() {
        let some = [0, 1, rng.usize(..=100)][rng.usize(..3)];
        let percent = if index == 0 { left } else { some.min(left) };
        left -= percent;
        routes.push(match routes.last() {
            Some(last) if rng.u8(..5) == 0 => Route { percent, ..last.clone() },
            _ => {
                let middle: String =
                    (0..rng.usize(..=61)).map(|_| ['a', '0', '-'][rng.usize(..3)]).collect();
                Route { service: format!("s{middle}{index}"), percent, pods: random_pods(rng) }
            }
        });
    }
    routes
}

fn weights_of(config: &str, route: usize) -> Vec<usize> {
    let servers = config.lines().filter(|line| line.starts_with(&format!("  server r{route}-")));
    servers.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn haproxy_accepts_every_generated_config_without_a_warning() {
    for seed in 0..120 {
        let config = config(&random_routes(&mut Rng::with_seed(seed)));
        assert_eq!(check(&config), Ok(()), "seed {seed}:\n{config}");
    }
}

#[test]
fn haproxy_refuses_a_weight_over_the_limit_so_the_check_can_fail() {
    let pods = vec![([10, 0, 0, 1], 80).into()];
    let config = config(&[Route { service: "a".into(), percent: 100, pods }]);
    assert!(check(&config.replace("weight 200", "weight 257")).unwrap_err().contains("weight"));
}

#[test]
fn routes_with_pods_keep_their_exact_ratio_and_their_pods_differ_by_one_at_most() {
    for seed in 0..300 {
        let routes = random_routes(&mut Rng::with_seed(seed));
        let config = config(&routes);
        let mut factor = None;
        for (index, route) in routes.iter().enumerate().filter(|(_, route)| !route.pods.is_empty())
        {
            let weights = weights_of(&config, index);
            let total: usize = weights.iter().sum();
            let (least, most) = (weights.iter().min().unwrap(), weights.iter().max().unwrap());
            assert!(most - least <= 1 && *most <= 256, "seed {seed}: {weights:?}");
            let expected = total.checked_div(route.percent).map_or(0, |own| {
                assert!(own >= 2, "seed {seed}: route {index} is starved");
                *factor.get_or_insert(own) * route.percent
            });
            assert_eq!(total, expected, "seed {seed}, route {index}");
        }
    }
}

#[test]
fn the_most_servers_that_haproxy_takes_are_served_and_one_more_is_reported() {
    let routes = |servers: u16| {
        let pods = (1..=servers).map(|port| ([10, 0, 0, 1], port).into()).collect();
        [Route { service: "a".into(), percent: 100, pods }]
    };
    let config = config(&routes(4095));
    assert_eq!(weights_of(&config, 0).len(), 4095);
    assert_eq!(check(&config), Ok(()));

    let plan = plan(&routes(4096));
    assert_eq!(plan.summary(), ["status", "event TooManyEndpoints"]);
}

#[test]
fn the_limit_on_servers_counts_every_route() {
    let pods: Vec<_> = (1..=1024).map(|port| ([10, 0, 0, 1], port).into()).collect();
    let routes = vec![Route { service: "a".into(), percent: 25, pods }; 4];
    assert_eq!(plan(&routes).summary(), ["status", "event TooManyEndpoints"]);
}

fn listen() -> TcpListener {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap()
}

/// A pod that answers each connection with the index of its route.
fn start_pod(route: u8) -> SocketAddr {
    let listener = listen();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            connection.write_all(&[route]).unwrap();
        }
    });
    address
}

fn exchange(address: SocketAddr, request: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut connection = TcpStream::connect(address)?;
    connection.set_read_timeout(Some(PATIENCE))?;
    connection.write_all(request)?;
    let mut reply = Vec::new();
    connection.read_to_end(&mut reply)?;
    Ok(reply)
}

fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

struct Proxy {
    process: Child,
    traffic: SocketAddr,
    metrics: SocketAddr,
}

impl Proxy {
    /// Runs the config with its `bind` lines moved to free ports on loopback.
    fn start(config: &str) -> Self {
        let [health, traffic, metrics] =
            [listen(), listen(), listen()].map(|free| free.local_addr().unwrap());
        let config = config
            .replace("  bind :8404\n", &format!("  bind {health}\n"))
            .replace("  bind :9101\n", &format!("  bind {metrics}\n"))
            .replace("  bind :8080\n", &format!("  bind {traffic}\n"));
        let mut binds = config.lines().filter(|line| line.contains("bind "));
        assert!(binds.all(|line| line.starts_with("  bind 127.0.0.1:")), "{config}");

        let file = file_with(&config);
        let mut command = Command::new(&*HAPROXY);
        let process = command.args(["-db", "-f"]).arg(file.path()).stdout(Stdio::null()).spawn();
        let mut proxy = Self { process: process.unwrap(), traffic, metrics };

        wait_for("HAProxy to pass its readiness probe", || {
            assert_eq!(proxy.process.try_wait().unwrap(), None, "HAProxy stopped");
            let reply = exchange(health, b"GET /healthz HTTP/1.0\r\n\r\n").ok()?;
            reply.starts_with(b"HTTP/1.1 200").then_some(())
        });
        proxy
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // It may have stopped already.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn a_thousand_connections_split_within_one_point_of_the_percentages() {
    let percents_and_pods: [&[(usize, usize)]; 3] =
        [&[(80, 3), (20, 1)], &[(90, 2), (10, 20)], &[(65, 7), (0, 2), (34, 1), (1, 10)]];
    for shares in percents_and_pods {
        let route = |(index, &(percent, pods))| Route {
            service: format!("s{index}"),
            percent,
            pods: (0..pods).map(|_| start_pod(index)).collect(),
        };
        let proxy = Proxy::start(&config(&(0..).zip(shares).map(route).collect::<Vec<_>>()));

        let mut served = vec![0_usize; shares.len()];
        for _ in 0..1000 {
            served[usize::from(exchange(proxy.traffic, b"").unwrap()[0])] += 1;
        }
        println!("{shares:?} served {served:?}");
        for (&(percent, _), &connections) in shares.iter().zip(&served) {
            let tolerance = if percent == 0 { 0 } else { 10 };
            assert!(
                connections.abs_diff(percent * 10) <= tolerance,
                "{shares:?} served {served:?}"
            );
        }
    }
}

fn start_proxy_to(pods: Vec<SocketAddr>) -> Proxy {
    Proxy::start(&config(&[Route { service: "web".into(), percent: 100, pods }]))
}

#[test]
fn a_ready_pod_that_refuses_connections_fails_none() {
    // The local end of a connection keeps its port from other tests, and does not listen.
    let listener = listen();
    let held = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let proxy = start_proxy_to(vec![held.local_addr().unwrap(), start_pod(7)]);
    for _ in 0..20 {
        assert_eq!(exchange(proxy.traffic, b"").unwrap(), [7]);
    }
}

#[test]
fn the_exporter_counts_the_connections_of_each_server() {
    let proxy = start_proxy_to(vec![start_pod(0)]);
    for _ in 0..3 {
        exchange(proxy.traffic, b"").unwrap();
    }
    let page = exchange(proxy.metrics, b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let page = String::from_utf8(page).unwrap();
    let sample = r#"haproxy_server_sessions_total{proxy="kanary",server="r0-web-0"} 3"#;
    assert!(page.lines().any(|line| line == sample), "{page}");
}

/// SIGUSR1 is the stop signal of HAProxy's image.
#[test]
fn a_proxy_that_is_told_to_stop_serves_its_open_connections_to_their_end() {
    let pod = listen();
    let mut proxy = start_proxy_to(vec![pod.local_addr().unwrap()]);
    let mut client = TcpStream::connect(proxy.traffic).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    pod.set_nonblocking(true).unwrap();
    let (mut server, _) = wait_for("a connection to the pod", || pod.accept().ok());

    let signal = format!("kill -USR1 {}", proxy.process.id());
    assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    wait_for("HAProxy to stop listening", || TcpStream::connect(proxy.metrics).err());

    server.write_all(b"late").unwrap();
    drop(server);
    let mut reply = String::new();
    client.read_to_string(&mut reply).unwrap();
    assert_eq!(reply, "late");
    drop(client);
    assert!(wait_for("HAProxy to exit", || proxy.process.try_wait().unwrap()).success());
}
