//! A `windlass run` process that holds only its ServiceAccount's token.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::balancer::Balancer;
use crate::cluster::text;
use crate::command::windlass;
use crate::install::{HOST_ACCOUNT, Install};
use crate::proxy::Proxy;
use crate::scratch::{Process, scratch_dir};
use crate::upstream::{Reply, http_get};
use crate::wait::{wait_for, wait_until};

const LISTENING: &str = "serving health and metrics on http://";
const INSTANCE: &str = " instance=";
const SERVING_WEBHOOKS: &str = "serving webhooks on https://";

pub struct HostBuilder<'a> {
    install: &'a Install<'a>,
    args: Vec<OsString>,
    env: Vec<(String, String)>,
    server: Option<String>,
    elect: bool,
    balancer: Option<Arc<Balancer>>,
}

impl<'a> Install<'a> {
    pub fn host(&'a self) -> HostBuilder<'a> {
        HostBuilder {
            install: self,
            args: Vec::new(),
            env: Vec::new(),
            server: None,
            elect: false,
            balancer: None,
        }
    }
}

impl HostBuilder<'_> {
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn through(mut self, proxy: &Proxy) -> Self {
        self.server = Some(proxy.url());
        self
    }

    /// Takes the Lease. Without this a host leads at once, so a restart after SIGKILL has no wait.
    pub fn elect(mut self) -> Self {
        self.elect = true;
        self
    }

    /// Takes a share of this many buckets. That needs the Lease, and a right, which this grants.
    #[track_caller]
    pub fn shards(self, count: u32) -> Self {
        self.install.allow_shards();
        self.elect().args(["--shards", &count.to_string()])
    }

    /// Serves webhooks, behind a stand-in for the Service that all of the install's hosts share.
    pub fn webhooks(mut self) -> Self {
        let balancer = self.install.balancer.get_or_init(|| Arc::new(Balancer::start()));
        self.balancer = Some(balancer.clone());
        self.args([
            "--webhook-listen",
            "127.0.0.1:0",
            "--webhook-url",
            &balancer.url,
            "--webhook-drain",
            "3",
        ])
    }

    /// Returns once `/readyz` passes.
    #[track_caller]
    pub fn start(self) -> Host {
        let Install { cluster, namespace, .. } = self.install;
        let dir = scratch_dir();
        let token_file = dir.join("token");
        fs::write(&token_file, cluster.token(namespace, HOST_ACCOUNT)).expect("writing the token");
        let kubeconfig =
            cluster.write_kubeconfig(json!({"tokenFile": token_file}), self.server.as_deref());

        let mut args: Vec<OsString> =
            ["run", "--namespace", namespace, "--listen", "127.0.0.1:0"].map(Into::into).into();
        args.extend(["--kubeconfig".into(), kubeconfig.into()]);
        args.extend((!self.elect).then(|| "--no-leader-election".into()));
        args.extend(self.args);
        let launch =
            Launch { args, env: self.env, log: dir.join("host.log"), balancer: self.balancer };
        let (process, address) = launch.start();
        Host { process, address, launch, token_file }
    }
}

struct Launch {
    args: Vec<OsString>,
    env: Vec<(String, String)>,
    log: PathBuf,
    balancer: Option<Arc<Balancer>>,
}

impl Launch {
    #[track_caller]
    fn start(&self) -> (Process, String) {
        let earlier = fs::read(&self.log).map_or(0, |log| String::from_utf8_lossy(&log).len());
        let mut process = Process::spawn_logging_to(
            windlass().args(&self.args).envs(self.env.clone()),
            &self.log,
        );
        let address = wait_for("the host to be ready", || {
            assert!(process.is_running(), "the host ended while starting");
            let address = served_address(&process.logs()[earlier..])?;
            http_get(&format!("http://{address}/readyz")).is_success().then_some(address)
        });
        if let Some(balancer) = &self.balancer {
            let webhooks = address_after(&process.logs()[earlier..], SERVING_WEBHOOKS);
            balancer.add(&webhooks.expect("where it serves webhooks"), &address);
        }
        (process, address)
    }
}

/// Where a host's log says that it serves health and metrics.
pub fn served_address(logs: &str) -> Option<String> {
    address_after(logs, LISTENING)
}

fn address_after(logs: &str, words: &str) -> Option<String> {
    let (address, _) = logs.split_once(words)?.1.split_once(['"', ' ', '\n'])?;
    Some(address.to_owned())
}

/// Also a [`Process`], whose logs span restarts.
pub struct Host {
    process: Process,
    address: String,
    launch: Launch,
    token_file: PathBuf,
}

impl Host {
    /// SIGTERM, and the exit that follows.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.send_sigterm();
        self.wait_for_exit()
    }

    /// Starts a new process with the same arguments, after SIGTERM if the old one still runs.
    #[track_caller]
    pub fn restart(&mut self) {
        self.terminate();
        (self.process, self.address) = self.launch.start();
    }

    /// SIGSTOP. It answers nothing, metrics included, until [`Host::thaw`].
    #[track_caller]
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
        let stat = format!("/proc/{}/stat", self.pid());
        wait_until("the host to stop", || {
            fs::read_to_string(&stat).is_ok_and(|stat| stat.contains(") T "))
        });
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// The name of its latest process, in Leases and in a plugin's status.
    #[track_caller]
    pub fn instance(&self) -> String {
        let logs = self.logs();
        let line = logs.lines().rfind(|line| line.contains("starting") && line.contains(INSTANCE));
        let name = line.and_then(|line| address_after(line, INSTANCE));
        name.expect("its log, which must be text, names no instance")
    }

    /// What tells its requests from other hosts' in the audit log. A restart keeps it.
    #[track_caller]
    pub fn credential(&self) -> String {
        let token = fs::read_to_string(&self.token_file).expect("reading the token");
        let claims = token.split('.').nth(1).and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok());
        let claims: Value = serde_json::from_slice(&claims.expect("a JWT")).expect("its claims");
        format!("JTI={}", text(&claims["jti"]))
    }

    /// How many it holds.
    #[track_caller]
    pub fn buckets(&self) -> u32 {
        self.metrics().sum("windlass_shard_buckets", &[]) as u32
    }

    /// Where it serves health and metrics.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Where its latest process serves webhooks.
    #[track_caller]
    pub fn webhook_address(&self) -> String {
        let logs = self.logs();
        let latest = logs
            .rfind(SERVING_WEBHOOKS)
            .and_then(|at| address_after(&logs[at..], SERVING_WEBHOOKS));
        latest.expect("it serves no webhooks")
    }

    pub fn get(&self, path: &str) -> Reply {
        http_get(&format!("http://{}{path}", self.address))
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        let reply = self.get("/metrics");
        assert!(reply.is_success(), "/metrics answered {reply:?}");
        Metrics { text: reply.body }
    }

    #[track_caller]
    pub fn is_leader(&self) -> bool {
        self.metrics().sum("leader_election_master_status", &[]) == 1.0
    }

    pub fn token_file(&self) -> &Path {
        &self.token_file
    }
}

impl Deref for Host {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

/// One scrape.
pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// The total over the series of that name which carry all the given labels.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let series = self.text.lines().filter_map(|line| line.strip_prefix(name));
        series
            .filter(|rest| rest.starts_with(['{', ' ']))
            .filter(|rest| {
                labels.iter().all(|(key, value)| rest.contains(&format!("{key}=\"{value}\"")))
            })
            .filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }
}
