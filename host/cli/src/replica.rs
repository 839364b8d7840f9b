//! One replica's life: standing by, leading, and handing over.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::FusedFuture;
use tokio::sync::Notify;
use windlass_cluster::{Cluster, SystemClock};
use windlass_kube::{Election, Term};
use windlass_model::MemoryBudget;
use windlass_reconcile::{Engine, Metrics};
use windlass_server::{Loader, Options, Supervisor};

/// How long running plans get to finish on a stop. A plan may be cut after any write, since the
/// next leader decides again, and a short wait keeps a handover under three seconds.
const DRAIN: Duration = Duration::from_secs(1);

pub struct Replica {
    pub loader: Loader,
    pub metrics: Arc<Metrics>,
    pub memory: MemoryBudget,
    pub instance: String,
    pub options: Options,
}

impl Replica {
    /// Leads whenever it holds the Lease, until `stop`.
    pub async fn take_turns(
        &self,
        mut election: Election,
        mut stop: Pin<&mut impl Future<Output = ()>>,
    ) {
        loop {
            let mut term = tokio::select! {
                biased;
                () = &mut stop => return,
                term = election.campaign() => term,
                _ = self.loader.standby() => return,
            };
            tracing::info!("leading");
            let draining = Notify::new();
            let mut supervisor = pin!(self.supervise(term.cluster(), &draining).fuse());
            tokio::select! {
                () = &mut stop => return hand_over(term, supervisor, &draining).await,
                () = &mut supervisor => return,
                reason = term.lost() => {
                    tracing::warn!(%reason, "no longer leading; the plugins have stopped")
                }
            }
        }
    }

    pub async fn lead_alone(&self, cluster: Arc<dyn Cluster>, stop: impl Future<Output = ()>) {
        let draining = Notify::new();
        let mut supervisor = pin!(self.supervise(cluster, &draining));
        tokio::select! {
            () = stop => drain(supervisor, &draining).await,
            () = &mut supervisor => {}
        }
    }

    /// Each term has an engine of its own, so it lists afresh and trusts no earlier cache.
    async fn supervise(&self, cluster: Arc<dyn Cluster>, draining: &Notify) {
        let engine = Engine::with(
            cluster,
            Arc::new(SystemClock),
            self.metrics.clone(),
            self.memory.clone(),
            &self.instance,
        );
        Supervisor::new(engine, self.loader.clone(), self.options.clone())
            .run(draining.notified())
            .await;
    }
}

async fn drain(supervisor: impl Future<Output = ()>, draining: &Notify) {
    tracing::info!("stopping");
    draining.notify_one();
    if tokio::time::timeout(DRAIN, supervisor).await.is_err() {
        tracing::info!("some plans are unfinished; they will be decided again");
    }
}

async fn hand_over(
    term: Term,
    mut supervisor: Pin<&mut impl FusedFuture<Output = ()>>,
    draining: &Notify,
) {
    drain(&mut supervisor, draining).await;
    // The supervisor lives on meanwhile, so that the writes it has sent get their answers.
    let mut release = pin!(term.release());
    let released = loop {
        tokio::select! {
            released = &mut release => break released,
            () = &mut supervisor => {}
        }
    };
    match released {
        Ok(()) => tracing::info!("released the Lease"),
        Err(error) => {
            tracing::warn!(
                %error,
                "the Lease was not released; the next leader will wait for it to expire"
            )
        }
    }
}
