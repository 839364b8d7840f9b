//! Leader election on a Lease, such that two replicas never write at once.
//!
//! With the default duration, counted from when the leader *sent* its last successful renewal:
//!
//! ```text
//!  0 s ─────────── 10 s ─────────────── 15 s ────────────────── 17 s
//!  renewed         it starts no write   a standby may take over  its last write is over; the new
//!                                                                leader lists and begins
//! ```
//!
//! A standby counts from when it *saw* that renewal, on its own clock, so clocks need not agree.
//!
//! That leaves a write 12 s or more. While writes need longer, as behind a slow webhook, the leader
//! states a longer duration in the Lease, and so a standby waits out the server's full time.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use windlass_cluster::{ApiError, Cluster, Request, Verb, WRITE_DEADLINE};
use windlass_model::{Key, Resource};

use crate::cluster::HttpCluster;
use crate::gate::{CurrentGate, Window, WriteGate};

/// In the host's namespace.
pub const LEASE_NAME: &str = "windlass";
/// With no holder, this duration marks a Lease that its leader gave up with no write under way.
const RELEASED_DURATION_SECONDS: u64 = 1;
const QUIET_POLL: Duration = Duration::from_millis(10);

pub fn leases() -> Resource {
    Resource::namespaced("coordination.k8s.io/v1", "Lease", "leases")
}

/// The Lease's requests have a thread of their own, so that no amount of other work delays one.
fn own_thread() -> Handle {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).thread_name("lease").enable_all().build()
    });
    RUNTIME.as_ref().map_or_else(|_| Handle::current(), |runtime| runtime.handle().clone())
}

/// Every interval is a fixed share of the Lease's duration; at 15 s they are client-go's.
#[derive(Clone, Copy)]
struct Timing(Duration);

impl Timing {
    fn poll(self) -> Duration {
        self.0 / 15
    }

    fn renew_every(self) -> Duration {
        self.0 * 2 / 15
    }

    /// Short enough that a renewal lost on a dead connection leaves time for another.
    fn attempt(self) -> Duration {
        self.0 * 4 / 15
    }

    /// How long after the Lease expires its holder's last write may still be running.
    fn settle(self) -> Duration {
        self.0 * 2 / 15
    }

    /// How long after a renewal writes may start.
    fn writing(self) -> Duration {
        self.0 * 2 / 3
    }

    fn window(self, renewed: Instant) -> Window {
        let end_by = renewed + self.0 + self.settle();
        Window { start_by: renewed + self.writing(), end_by, lengthened: false }
    }

    /// The duration to state for a standby to wait until a write with the server's full time is
    /// over.
    fn lengthened(self) -> Duration {
        let needed = (self.writing() + WRITE_DEADLINE) * 15 / 17;
        self.0.max(Duration::from_secs(needed.as_secs() + 1))
    }
}

/// One replica's access to the Lease.
#[derive(Clone)]
struct Lease {
    api: HttpCluster,
    key: Key,
    identity: String,
    timing: Timing,
}

impl Lease {
    /// Null if there is none.
    async fn read(&self) -> Result<Value, ApiError> {
        let (api, key) = (self.api.clone(), self.key.clone());
        let lease = self.bounded(async move { api.get(&leases(), &key).await }).await?;
        Ok(lease.map(|lease| lease.value()).unwrap_or_default())
    }

    /// Takes or renews it, unless it has changed since `seen` was read.
    async fn hold(&self, seen: &Value, duration: Duration) -> Result<Value, ApiError> {
        let now = format!("{:.6}", jiff::Timestamp::now());
        let mut spec = seen["spec"].clone();
        if !self.is_ours(seen) {
            spec["leaseTransitions"] =
                spec["leaseTransitions"].as_u64().map_or(0, |count| count + 1).into();
            spec["holderIdentity"] = self.identity.as_str().into();
            spec["acquireTime"] = now.as_str().into();
        }
        spec["renewTime"] = now.into();
        spec["leaseDurationSeconds"] = duration.as_secs().into();
        self.store(seen, spec).await
    }

    async fn release(&self) -> Result<(), ApiError> {
        let seen = self.read().await?;
        if self.is_ours(&seen) {
            let mut spec = seen["spec"].clone();
            spec["holderIdentity"] = "".into();
            spec["leaseDurationSeconds"] = RELEASED_DURATION_SECONDS.into();
            self.store(&seen, spec).await?;
        }
        Ok(())
    }

    async fn store(&self, seen: &Value, spec: Value) -> Result<Value, ApiError> {
        let verb = match seen {
            Value::Null => Verb::Create(json!({"metadata": {"name": LEASE_NAME}, "spec": spec})),
            _ => Verb::Replace(json!({"metadata": seen["metadata"], "spec": spec})),
        };
        let (api, request) = (self.api.clone(), Request::new(leases(), self.key.clone(), verb));
        let written = self.bounded(async move { api.write(request).await }).await?;
        Ok(written.object.map(|lease| lease.value()).unwrap_or_default())
    }

    /// On the Lease's thread, since a connection is served by the thread that opened it.
    async fn bounded<T: Send + 'static>(
        &self,
        request: impl Future<Output = Result<T, ApiError>> + Send + 'static,
    ) -> Result<T, ApiError> {
        let mut task = JoinSet::new();
        task.spawn_on(request, &own_thread());
        match timeout(self.timing.attempt(), task.join_next()).await {
            Ok(Some(Ok(reply))) => reply,
            _ => Err(ApiError::unreachable("no reply in time")),
        }
    }

    fn is_ours(&self, lease: &Value) -> bool {
        holder(lease) == self.identity
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn is_released(lease: &Value) -> bool {
    holder(lease).is_empty() && lease["spec"]["leaseDurationSeconds"] == RELEASED_DURATION_SECONDS
}

/// The Lease as a standby last saw it change.
struct Observation {
    lease: Value,
    at: Instant,
    /// The holder's, which may differ from ours during an upgrade.
    timing: Timing,
}

pub struct Election {
    cluster: HttpCluster,
    lease: Lease,
    leading: Gauge,
    observed: Option<Observation>,
    /// Until when another replica's writes may still be running.
    others_write_until: Instant,
    last_gate: CurrentGate,
}

impl Election {
    /// `identity` must differ between processes, restarts of one Pod included.
    pub fn new(cluster: &HttpCluster, namespace: &str, identity: &str, duration: Duration) -> Self {
        let (key, timing) = (Key::new(namespace, LEASE_NAME), Timing(duration));
        Self {
            cluster: cluster.clone(),
            lease: Lease { api: cluster.urgent(), key, identity: identity.to_owned(), timing },
            leading: Gauge::default(),
            observed: None,
            others_write_until: Instant::now(),
            last_gate: CurrentGate::default(),
        }
    }

    /// The gauge is 1 during a term. A replica that holds no election sets it itself.
    pub fn register(&self, registry: &mut Registry) -> Gauge {
        let registry = registry.sub_registry_with_label(("name".into(), LEASE_NAME.into()));
        let help = "1 on the leader, 0 on a standby";
        registry.register("leader_election_master_status", help, self.leading.clone());
        self.leading.clone()
    }

    /// A client for what outlives a term. It writes only during one.
    pub fn cluster(&self) -> Arc<dyn Cluster> {
        Arc::new(self.cluster.behind(self.last_gate.clone()))
    }

    /// Returns once this replica holds the Lease and every earlier term's writes are over.
    pub async fn campaign(&mut self) -> Term {
        let mut last_failure = String::new();
        let (held, renewed) = loop {
            match self.try_to_acquire().await {
                Ok(Some(acquired)) => break acquired,
                Ok(None) => last_failure.clear(),
                Err(error) if error.is_conflict() || error.message == last_failure => {}
                Err(error) => {
                    tracing::warn!(
                        lease = %self.lease.key,
                        %error,
                        "cannot take part in the election; still trying"
                    );
                    last_failure = error.message;
                }
            }
            let next_poll = Instant::now() + self.lease.timing.poll();
            let expiry = self.observed.as_ref().map(|seen| seen.at + seen.timing.0);
            let upcoming = expiry.filter(|expiry| *expiry > Instant::now());
            sleep_until(upcoming.map_or(next_poll, |expiry| expiry.min(next_poll))).await;
        };

        self.observed =
            Some(Observation { lease: held.clone(), at: renewed, timing: self.lease.timing });
        let gate = WriteGate::open(self.lease.timing.window(renewed));
        let mut renewals = JoinSet::new();
        let renewing = keep_renewing(self.lease.clone(), held, renewed, gate.clone());
        renewals.spawn_on(renewing, &own_thread());
        let term = Term {
            cluster: self.cluster.behind(CurrentGate::holding(gate.clone())),
            lease: self.lease.clone(),
            gate: gate.clone(),
            renewals,
            leading: self.leading.clone(),
        };
        sleep_until(self.others_write_until).await;
        if let Some(earlier) = self.last_gate.get() {
            until_quiet(&earlier).await;
        }
        self.last_gate.set(gate);
        self.leading.set(1);
        term
    }

    async fn try_to_acquire(&mut self) -> Result<Option<(Value, Instant)>, ApiError> {
        let lease = self.lease.read().await?;
        // A Lease that was deleted or emptied by hand may still have a leader, and must expire.
        let never_held = lease.is_null() && self.observed.is_none();
        if !never_held && !is_released(&lease) && !self.lease.is_ours(&lease) {
            let observed = self.note(&lease);
            if observed.at.elapsed() < observed.timing.0 {
                return Ok(None);
            }
            self.others_write_until = observed.at + observed.timing.0 + observed.timing.settle();
        }
        // Taking our own Lease again would shorten it under the last term's slow writes.
        if let Some(earlier) = self.last_gate.get().filter(|_| self.lease.is_ours(&lease))
            && earlier.needs_longer_than(self.lease.timing.window(Instant::now()))
            && !earlier.is_quiet()
        {
            return Ok(None);
        }
        let sent = Instant::now();
        Ok(Some((self.lease.hold(&lease, self.lease.timing.0).await?, sent)))
    }

    fn note(&mut self, lease: &Value) -> &Observation {
        let earlier = self.observed.take();
        if earlier.as_ref().is_none_or(|earlier| holder(&earlier.lease) != holder(lease)) {
            tracing::info!(leader = holder(lease), "standing by");
        }
        let seconds = lease["spec"]["leaseDurationSeconds"].as_u64();
        let timing = seconds.map(|seconds| Timing(Duration::from_secs(seconds)));
        let timing =
            timing.or(earlier.as_ref().map(|earlier| earlier.timing)).unwrap_or(self.lease.timing);
        let unchanged = earlier.filter(|earlier| earlier.lease["spec"] == lease["spec"]);
        let changed = || Observation { lease: lease.clone(), at: Instant::now(), timing };
        self.observed.insert(unchanged.unwrap_or_else(changed))
    }
}

/// Returns why the term ended.
async fn keep_renewing(lease: Lease, held: Value, mut renewed: Instant, gate: WriteGate) -> String {
    let mut held = Some(held);
    let mut last_failure = "no reply".to_owned();
    let reason = loop {
        let attempt = async {
            sleep(if held.is_some() { lease.timing.renew_every() } else { lease.timing.poll() })
                .await;
            let seen = match held.take() {
                Some(held) => held,
                None => lease.read().await?,
            };
            if !seen.is_null() && !lease.is_ours(&seen) {
                return Ok(None);
            }
            let sent = Instant::now();
            let plain = lease.timing.window(sent);
            let lengthened = gate.needs_longer_than(plain);
            let duration = if lengthened { lease.timing.lengthened() } else { lease.timing.0 };
            let stored = lease.hold(&seen, duration).await?;
            Ok::<_, ApiError>(Some((stored, sent, Window { lengthened, ..plain })))
        };
        match timeout_at(lease.timing.window(renewed).start_by, attempt).await {
            Ok(Ok(Some((stored, sent, window)))) if gate.extend(window) => {
                (held, renewed) = (Some(stored), sent)
            }
            Ok(Ok(None)) => break "the Lease names another holder".to_owned(),
            Ok(Err(error)) => {
                tracing::warn!(%error, "cannot renew the Lease");
                last_failure = error.message;
            }
            Ok(Ok(Some(_))) | Err(_) => {
                break format!("the Lease was not renewed in time: {last_failure}");
            }
        }
    };
    gate.shut();
    reason
}

async fn until_quiet(gate: &WriteGate) {
    while !gate.is_quiet() {
        sleep(QUIET_POLL).await;
    }
}

/// One stretch of leadership. Dropping it stops writes and renewals, and lets the Lease expire.
pub struct Term {
    cluster: HttpCluster,
    lease: Lease,
    gate: WriteGate,
    renewals: JoinSet<String>,
    leading: Gauge,
}

impl Term {
    /// A client that starts no write once this term is over, whoever it impersonates.
    pub fn cluster(&self) -> Arc<dyn Cluster> {
        Arc::new(self.cluster.clone())
    }

    /// Waits for the term to be lost, and says how it was.
    pub async fn lost(&mut self) -> String {
        match self.renewals.join_next().await {
            Some(Ok(reason)) => reason,
            _ => "renewals have stopped".to_owned(),
        }
    }

    /// Ends the term and frees the Lease, so that a standby need not wait for it to expire. If a
    /// write may still land, the Lease is left as it is, and the standby does wait.
    pub async fn release(mut self) -> Result<(), ApiError> {
        self.gate.shut();
        self.renewals.shutdown().await;
        let unanswered =
            |_| ApiError::unreachable("a write has had no answer, and may still take effect");
        timeout(self.lease.timing.attempt(), until_quiet(&self.gate)).await.map_err(unanswered)?;
        match self.lease.release().await {
            // A renewal that was cut short has landed in between.
            Err(error) if error.is_conflict() => self.lease.release().await,
            outcome => outcome,
        }
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        self.gate.shut();
        self.leading.set(0);
    }
}
