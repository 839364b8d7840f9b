//! Where a real API server reaches the webhooks of whichever scenario is running.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Weak};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use windlass_cluster::{Clock, Cluster, Request, SystemClock, Verb};
use windlass_model::webhook::{Address, AdmissionGrant, Conversion, Phase, Registration, Scope};
use windlass_model::{Key, Resource};
use windlass_reconcile::Admitter;
use windlass_webhook::{Authorities, Certificates, Plugins, Served, Server};

use super::fixture::eventually;
use super::witness::Witness;

/// Every plugin is served under this name, so that a CRD can stay for the next scenario.
const PLUGIN: &str = "scenario";
const CONFIGURATION: &str = "scenario.windlass.dev";
const PROBE_LABEL: &str = "windlass.dev/probe";

pub struct Endpoint {
    address: Address,
    ca_bundle: String,
    plugins: Plugins,
    witness: Arc<Mutex<Weak<Witness>>>,
    _server: Server,
}

impl Endpoint {
    pub fn start() -> Result<Self> {
        let (listener, now) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, SystemClock.now());
        let (socket, authorities) = (listener.local_addr()?, Authorities::default().renewed(now)?);
        let certificates = Arc::new(Certificates::default());
        certificates.take(&authorities.offer(&socket.ip().to_string(), now)?);
        let witness = Arc::new(Mutex::new(Weak::<Witness>::new()));
        let current = witness.clone();
        let plugins = Plugins::heard_by(move |phase, request, admission| {
            current.lock().upgrade().inspect(|witness| witness.hear(phase, request, admission));
        });
        Ok(Self {
            _server: Server::start(listener, certificates, plugins.clone(), Default::default())?,
            address: Address::Url(format!("https://{socket}")),
            ca_bundle: authorities.bundle(),
            plugins,
            witness,
        })
    }

    fn registration(&self) -> Registration<'_> {
        Registration { plugin: PLUGIN, address: &self.address, ca_bundle: &self.ca_bundle }
    }

    /// Has a CRD name this as its conversion webhook. That is done before it is installed, since
    /// nothing tells when a server has followed a change to it.
    pub fn claim(&self, crd: &mut Value, conversions: &[Conversion]) {
        if conversions.iter().any(|it| crd["metadata"]["name"] == it.crd())
            && crd["spec"].is_object()
        {
            crd["spec"]["conversion"] = self.registration().conversion();
        }
    }

    /// A request for a webhook that this does not have passes, so none needs to be unregistered.
    pub fn serve(&self, served: Served, witness: &Arc<Witness>) {
        *self.witness.lock() = Arc::downgrade(witness);
        self.plugins.set(PLUGIN, served);
    }

    /// Returns once the server calls the granted admission webhooks.
    pub async fn register(
        &self,
        admin: &dyn Cluster,
        admitter: &Admitter,
        grant: &AdmissionGrant,
    ) -> Result<(), String> {
        let program = &admitter.program;
        let scope = Scope::of(program, grant);
        for phase in Phase::ADMISSION {
            let hooks = program.manifest.webhooks.hooks(phase).iter();
            let entries = hooks.filter(|hook| grant.allows(phase, &hook.kind())).map(|hook| {
                let mut entry = self.registration().entry(phase, hook, &scope);
                entry["name"] = hook.entry_name(&program.name).into();
                entry
            });
            let configured = self.configure(admin, phase, entries.collect()).await;
            configured.map_err(|why| format!("cannot register its {phase} webhooks: {why}"))?;
        }
        Ok(())
    }

    /// One more entry, which always fails and has a new name, shows when the others are in force.
    async fn configure(
        &self,
        admin: &dyn Cluster,
        phase: Phase,
        mut entries: Vec<Value>,
    ) -> Result<(), String> {
        let (Some(first), Address::Url(url)) = (entries.first(), &self.address) else {
            return Ok(());
        };
        let name = format!("probe-{:x}.windlass.dev", rand::random::<u64>());
        entries.push(json!({
            "name": name,
            "clientConfig": {"url": format!("{url}/probe"), "caBundle": first["clientConfig"]["caBundle"]},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
            "objectSelector": {"matchLabels": {PROBE_LABEL: name}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }));
        let mut configuration = json!(phase.registry().kind);
        configuration["metadata"] = json!({"name": CONFIGURATION});
        configuration["webhooks"] = entries.into();
        let apply =
            Request::new(phase.registry(), Key::new("", CONFIGURATION), Verb::Apply(configuration));
        admin.write(apply).await.map_err(|error| error.message)?;

        let metadata = json!({"name": name, "labels": {PROBE_LABEL: name}});
        let probe =
            Verb::Create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
        let probe =
            Request::new(Resource::config_maps(), Key::new("kube-system", name.as_str()), probe);
        let probe = Request { dry_run: true, ..probe };
        eventually(|| async {
            match admin.write(probe.clone()).await {
                Err(error) if error.is_from_webhook_call() => Ok(true),
                written => written.map(|_| false),
            }
        })
        .await
    }
}
