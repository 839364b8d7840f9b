//! `--kubeconfig` and `--context`, for every command that reaches a cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use windlass_cluster::Cluster;
use windlass_kube::{ClientOptions, HttpCluster};

const FIRST_CONTACT_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConnectArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub context: Option<String>,
}

pub struct Connection {
    pub cluster: Arc<dyn Cluster>,
    /// The context's namespace, for commands that were given no `-n`.
    pub default_namespace: String,
    pub http: HttpCluster,
}

impl ConnectArgs {
    /// Fails, saying what to check, unless the API server answers and accepts the credentials.
    pub async fn connect(&self) -> Result<Connection> {
        self.connect_with(ClientOptions::default()).await
    }

    pub async fn connect_with(&self, options: ClientOptions) -> Result<Connection> {
        let config =
            windlass_kube::load_config(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        let default_namespace = config.default_namespace.clone();
        let route = config.proxy_url.as_ref().and_then(|proxy| proxy.host());
        let route = route.map(|host| format!(" through the proxy at {host}")).unwrap_or_default();
        let http = tokio::task::spawn_blocking(move || HttpCluster::new(config, options)).await??;
        let server = format!("{}{route}", http.server());
        let advice =
            "check that it is running, and that --kubeconfig and --context name the right one";
        match tokio::time::timeout(FIRST_CONTACT_DEADLINE, http.get_path("/version")).await {
            Err(_) => bail!(
                "the cluster at {server} did not answer within {FIRST_CONTACT_DEADLINE:?}; {advice}"
            ),
            Ok(Err(error)) => match error.code {
                401 => bail!(
                    "the cluster at {server} refused the credentials; log in again, or renew the \
                     token"
                ),
                // It knows who we are, which is all that matters here.
                403 => {}
                _ if error.to_string().contains("invalid peer certificate") => bail!(
                    "cannot trust the cluster at {server}: {error}; check the kubeconfig's \
                     certificate-authority and tls-server-name"
                ),
                _ => bail!("cannot reach the cluster at {server}: {error}; {advice}"),
            },
            Ok(Ok(_)) => {}
        }
        Ok(Connection { cluster: Arc::new(http.clone()), default_namespace, http })
    }
}
