//! A throwaway Kubernetes control plane on loopback: etcd, the API server, and the controllers
//! that collect garbage. It has no nodes, and never reads or writes the user's kubeconfig.

mod binaries;
mod files;
pub mod members;
mod port;
mod processes;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use windlass_cluster::Cluster;
use windlass_kube::{ClientOptions, HttpCluster};

use self::binaries::Binaries;
use self::port::Port;
use self::processes::{Process, Reaper};

/// Starting takes 4 to 8 s on an idle machine; the rest is for a very busy one.
const START_DEADLINE: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug, Default)]
pub struct Options {
    /// Where the API server records each request, as JSON lines without bodies.
    pub audit_log: Option<PathBuf>,
    /// Leaves out the controller manager, so that nothing changes an object but the caller.
    pub without_controllers: bool,
}

/// Dropping it stops every process and removes every file.
pub struct ControlPlane {
    admin: HttpCluster,
    kubeconfig: PathBuf,
    // Fields drop in this order: the processes, then their ports and their files.
    controllers: Option<Process>,
    api_server: Process,
    etcd: Process,
    _ports: [Port; 3],
    reaper: Reaper,
    _dir: tempfile::TempDir,
}

impl ControlPlane {
    /// Returns once the API server is ready. Progress goes to standard error.
    pub async fn start(options: Options) -> Result<Self> {
        Self::start_as("control plane", options).await
    }

    /// `title` is what the progress calls it.
    async fn start_as(title: &str, options: Options) -> Result<Self> {
        let binaries = tokio::task::spawn_blocking(Binaries::find_or_install).await??;
        eprintln!("Starting a local {title}");
        let started = Instant::now();
        let dir = tempfile::Builder::new()
            .prefix("windlass-cluster-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create a directory for the control plane; check TMPDIR")?;
        let reaper = Reaper::start(dir.path())?;
        let [api, store, peer] = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
        files::write_all(dir.path(), &api.url("https"))?;
        let kubeconfig = dir.path().join(files::KUBECONFIG);
        let config = windlass_kube::load_config(Some(&kubeconfig), None).await?;

        let api_server_args = api_server_args(&api, &store, &options)?;
        let mut plane = Self {
            admin: HttpCluster::new(config, ClientOptions::default())?,
            kubeconfig,
            controllers: None,
            etcd: reaper.spawn("etcd", &binaries.etcd, &etcd_args(&store, &peer))?,
            api_server: reaper.spawn("kube-apiserver", &binaries.api_server, &api_server_args)?,
            _ports: [api, store, peer],
            reaper,
            _dir: dir,
        };
        plane.wait_until_ready().await?;
        if !options.without_controllers {
            let program = &binaries.controller_manager;
            plane.controllers =
                Some(plane.reaper.spawn("kube-controller-manager", program, &controller_args())?);
        }
        eprintln!("The {title} is ready ({:.1} s)", started.elapsed().as_secs_f64());
        Ok(plane)
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The API, as an administrator.
    pub fn client(&self) -> HttpCluster {
        self.admin.clone()
    }

    pub fn cluster(&self) -> Arc<dyn Cluster> {
        Arc::new(self.client())
    }

    /// Kills the API server and starts it again, on the same port and data.
    pub async fn restart_api_server(&mut self) -> Result<()> {
        self.api_server.restart()?;
        self.wait_until_ready().await
    }

    /// Kills the API server, which stays down until it is restarted.
    pub fn stop_api_server(&mut self) {
        self.api_server.stop();
    }

    /// Waits for a process to end, and gives the end of its log.
    pub async fn failure(&mut self) -> anyhow::Error {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Err(error) = self.ensure_running() {
                return error;
            }
        }
    }

    fn ensure_running(&mut self) -> Result<()> {
        self.etcd.ensure_running()?;
        self.api_server.ensure_running()?;
        self.controllers.as_mut().map_or(Ok(()), Process::ensure_running)
    }

    async fn wait_until_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_DEADLINE;
        // The server makes `default` a moment after it reports ready.
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            while let Err(error) = self.admin.get_path(path).await {
                self.ensure_running()?;
                if Instant::now() > deadline {
                    bail!(
                        "the API server is not ready after {START_DEADLINE:?}: {error}. {}",
                        self.api_server.log_tail()
                    );
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        Ok(())
    }
}

fn etcd_args(client: &Port, peer: &Port) -> Vec<String> {
    let (client, peer) = (client.url("http"), peer.url("http"));
    vec![
        "--data-dir=etcd".into(),
        "--unsafe-no-fsync".into(),
        format!("--listen-client-urls={client}"),
        format!("--advertise-client-urls={client}"),
        format!("--listen-peer-urls={peer}"),
        format!("--initial-advertise-peer-urls={peer}"),
        format!("--initial-cluster=default={peer}"),
    ]
}

fn api_server_args(port: &Port, etcd: &Port, options: &Options) -> Result<Vec<String>> {
    let mut args = vec![
        format!("--etcd-servers={}", etcd.url("http")),
        format!("--secure-port={}", port.number),
        "--bind-address=127.0.0.1".into(),
        "--advertise-address=127.0.0.1".into(),
        "--endpoint-reconciler-type=none".into(),
        format!("--tls-cert-file={}", files::SERVING_CERTIFICATE),
        format!("--tls-private-key-file={}", files::SERVING_KEY),
        format!("--token-auth-file={}", files::TOKENS),
        format!("--client-ca-file={}", files::CLIENT_AUTHORITY),
        "--authorization-mode=RBAC".into(),
        format!("--service-account-key-file={}", files::ACCOUNT_PUBLIC_KEY),
        format!("--service-account-signing-key-file={}", files::ACCOUNT_SIGNING_KEY),
        "--service-account-issuer=https://kubernetes.default.svc".into(),
        "--service-cluster-ip-range=10.96.0.0/16".into(),
        // Nothing here makes the `default` account that this plugin wants for every Pod.
        "--disable-admission-plugins=ServiceAccount".into(),
    ];
    if let Some(log) = &options.audit_log {
        let log = std::path::absolute(log)?;
        std::fs::File::create(&log)
            .with_context(|| format!("cannot write the audit log {}", log.display()))?;
        args.extend([
            format!("--audit-policy-file={}", files::AUDIT_POLICY),
            format!("--audit-log-path={}", log.display()),
            // In megabytes. Readers follow one file, so it must not rotate under them.
            "--audit-log-maxsize=100000".into(),
        ]);
    }
    Ok(args)
}

fn controller_args() -> Vec<String> {
    vec![
        format!("--kubeconfig={}", files::CONTROLLERS_KUBECONFIG),
        "--controllers=garbagecollector,namespace,clusterrole-aggregation".into(),
        "--leader-elect=false".into(),
        "--secure-port=0".into(),
        "--kube-api-qps=500".into(),
        "--kube-api-burst=1000".into(),
    ]
}
