//! `windlass cluster`: a local control plane in the foreground.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::control_plane::{ControlPlane, Options};
use crate::output;
use crate::signals::stop_requested;

/// Run a throwaway Kubernetes control plane on this machine
///
/// Prints the path of an administrator's kubeconfig once the API server is ready, and runs until
/// it is interrupted. There are no nodes, so Pods never start. Your own kubeconfig is not touched.
///
/// The programs come from $KUBEBUILDER_ASSETS or PATH, or else are installed from conda-forge.
/// SIGUSR1 restarts the API server, and SIGUSR2 stops it until the next SIGUSR1. Each prints the
/// path again when it is done.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  windlass cluster --audit-log audit.jsonl")]
pub struct Args {
    /// Record every request to the API server in this file, as JSON lines
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,

    /// Leave out the controller manager, and with it garbage collection and namespace deletion
    #[arg(long)]
    no_controllers: bool,

    /// Also stop when standard input closes, so that it never outlives the program that started it
    #[arg(long)]
    until_stdin_closes: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let stop = stop_requested()?;
    let options = Options { audit_log: args.audit_log, without_controllers: args.no_controllers };
    tokio::select! {
        result = serve(options) => result,
        () = stop => Ok(()),
        () = stdin_closed(), if args.until_stdin_closes => Ok(()),
    }
}

async fn serve(options: Options) -> Result<()> {
    let mut restart = signal(SignalKind::user_defined1())?;
    let mut outage = signal(SignalKind::user_defined2())?;
    let mut plane = ControlPlane::start(options).await?;
    output::print(&plane.kubeconfig().to_string_lossy())?;
    if std::io::stderr().is_terminal() {
        eprintln!("In another terminal: export KUBECONFIG={}", plane.kubeconfig().display());
    }
    loop {
        tokio::select! {
            _ = restart.recv() => plane.restart_api_server().await?,
            _ = outage.recv() => plane.stop_api_server(),
            error = plane.failure() => return Err(error),
        }
        output::print(&plane.kubeconfig().to_string_lossy())?;
    }
}

async fn stdin_closed() {
    let (closed, wait) = tokio::sync::oneshot::channel::<()>();
    // A thread of its own: the runtime would wait at exit for a blocking task that still reads.
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        drop(closed);
    });
    let _ = wait.await;
}
