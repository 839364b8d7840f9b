//! The hosts. Each process has a token of its own, which tells it apart in the audit log.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use windlass_e2e::*;

use crate::{PLUGINS, Plan};

const REPLICAS: usize = 3;
/// Where a failing run leaves the log of every process.
const LOGS: &str = "target/soak-logs";

struct Replica {
    host: Host,
    name: String,
}

pub struct Replicas<'a> {
    install: &'a Install<'a>,
    plan: &'a Plan,
    /// Oldest first.
    live: Vec<Replica>,
    /// By credential, also of those that have ended.
    names: HashMap<String, String>,
    logs_of_ended: Vec<(String, String)>,
    /// Shared, or compiling for each new replica would be most of the soak's work.
    compiled: PathBuf,
    pub proxy: Proxy,
}

impl<'a> Replicas<'a> {
    pub fn start(install: &'a Install<'a>, plan: &'a Plan) -> Self {
        let (live, names, logs_of_ended) = Default::default();
        let (compiled, proxy) = (scratch_dir().join("compiled"), cluster().proxy());
        let mut replicas = Self { install, plan, live, names, logs_of_ended, compiled, proxy };
        (0..REPLICAS).for_each(|_| replicas.add());
        replicas
    }

    pub fn add(&mut self) {
        let host = self.install.host().webhooks().through(&self.proxy);
        let host = host.args(["--compiled-cache"]).args([&self.compiled]);
        let host = if self.plan.shards > 1 { host.shards(self.plan.shards) } else { host.elect() };
        let host = host.args(["--lease-duration", &self.plan.lease_seconds.to_string()]).start();
        let name = host.instance();
        println!("  {name} has started");
        self.names.insert(host.credential(), name.clone());
        self.live.push(Replica { host, name });
    }

    pub fn remove_newest(&mut self, end: impl FnOnce(&mut Host)) {
        self.remove(self.live.len() - 1, end);
    }

    /// Ends the leader or another. Its successor starts once the rest have taken over its work.
    pub fn replace(&mut self, is_leader: bool, end: impl FnOnce(&mut Host)) {
        self.remove(self.pick(is_leader), end);
        self.settle();
        self.add();
    }

    /// `meanwhile` gets the others.
    pub fn freeze(&mut self, is_leader: bool, meanwhile: impl FnOnce(&Self)) {
        let index = self.pick(is_leader);
        let frozen = self.live.remove(index);
        println!("  {} is frozen", frozen.name);
        frozen.host.freeze();
        meanwhile(self);
        println!("  {} thaws at {:.3}", frozen.name, jiff::Timestamp::now());
        frozen.host.thaw();
        self.live.insert(index, frozen);
    }

    fn remove(&mut self, index: usize, end: impl FnOnce(&mut Host)) {
        let Replica { mut host, name } = self.live.remove(index);
        println!("  {name} ends");
        end(&mut host);
        self.logs_of_ended.push((name, host.logs()));
    }

    fn pick(&self, is_leader: bool) -> usize {
        wait_for("a leader, and a replica that is none", || {
            self.live.iter().position(|replica| replica.host.is_leader() == is_leader)
        })
    }

    /// Waits until one leads, and all run every plugin on an even share of the buckets.
    pub fn settle(&self) {
        wait_until_ok("the replicas to divide the work", || {
            self.check_metrics().and_then(|()| self.check_statuses())
        });
    }

    fn check_metrics(&self) -> Result<(), String> {
        let scrapes = Vec::from_iter(self.live.iter().map(|replica| replica.host.metrics()));
        let gauge = |name| Vec::from_iter(scrapes.iter().map(|it| it.sum(name, &[]) as usize));
        let leads = gauge("leader_election_master_status");
        require(leads.iter().sum::<usize>() == 1, || format!("leaders: {leads:?}"))?;

        let (shards, held) = (self.plan.shards as usize, gauge("windlass_shard_buckets"));
        let even = shards / held.len()..=shards.div_ceil(held.len());
        let is_even =
            held.iter().sum::<usize>() == shards && held.iter().all(|it| even.contains(it));
        require(shards == 1 || is_even, || format!("buckets: {held:?}"))?;

        for (index, scrape) in scrapes.iter().enumerate() {
            let lines = scrape.text.lines();
            let running = lines
                .filter(|it| it.starts_with("windlass_plugin_blocked{") && it.ends_with(" 0.0"))
                .count();
            let works = if shards == 1 { leads[index] == 1 } else { held[index] > 0 };
            let name = &self.live[index].name;
            require(!works || running == PLUGINS.len(), || format!("{name} runs {running}"))?;
        }
        Ok(())
    }

    /// Each plugin's status names the live replicas, and each bucket once.
    fn check_statuses(&self) -> Result<(), String> {
        let live = BTreeSet::from_iter(self.live.iter().map(|replica| replica.name.as_str()));
        for plugin in PLUGINS.into_iter().filter(|_| self.plan.shards > 1) {
            let reply = cluster().request("GET", &self.install.statuses().path(plugin), None);
            require(reply.is_success(), || format!("the status of {plugin}: {reply:?}"))?;
            let shards = reply.json()["status"]["shards"].take();
            let replicas = shards["replicas"].as_array().into_iter().flatten();
            let named = BTreeSet::from_iter(replicas.clone().filter_map(|it| it["name"].as_str()));
            let buckets = replicas.filter_map(|it| it["buckets"].as_array()).flatten();
            let mut buckets = Vec::from_iter(buckets.filter_map(Value::as_u64));
            buckets.sort_unstable();
            let is_right = named == live && buckets.into_iter().eq(0..self.plan.shards.into());
            require(is_right, || format!("{live:?} live, but {plugin} shows {shards}"))?;
        }
        Ok(())
    }

    pub fn wait_until_idle(&self) {
        let busy = [
            "workqueue_depth",
            "controller_runtime_active_workers",
            "windlass_failing_objects",
            "windlass_throttled_objects",
            "windlass_objects_waiting_for_services",
        ];
        wait_until("the replicas to have nothing to do", || {
            let mut scrapes = self.live.iter().map(|replica| replica.host.metrics());
            scrapes.all(|scrape| busy.iter().all(|name| scrape.sum(name, &[]) == 0.0))
        });
    }

    /// Of the oldest three, as a fourth lives for less than a round.
    pub fn resident_mib(&self) -> Vec<f64> {
        let bytes = |it: &Replica| it.host.metrics().sum("process_resident_memory_bytes", &[]);
        self.live.iter().take(REPLICAS).map(|it| bytes(it) / f64::from(1 << 20)).collect()
    }

    /// By credential.
    pub fn names(&self) -> &HashMap<String, String> {
        &self.names
    }

    /// No replica panicked, or blamed an outage on a version.
    pub fn assert_clean_logs(&self) {
        for (name, log) in self.logs() {
            let is_bad = |it: &&str| it.contains("failed its probation") || it.contains("panicked");
            assert_eq!(log.lines().find(is_bad), None, "in the log of {name}");
        }
    }

    fn logs(&self) -> impl Iterator<Item = (String, String)> {
        let live = self.live.iter().map(|replica| (replica.name.clone(), replica.host.logs()));
        self.logs_of_ended.iter().cloned().chain(live)
    }
}

impl Drop for Replicas<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let folder = repo(LOGS).join(std::process::id().to_string());
            let saved = fs::create_dir_all(&folder).and_then(|()| {
                self.logs().try_for_each(|(name, log)| fs::write(folder.join(name), log))
            });
            eprintln!("saving the replicas' logs in {}: {saved:?}", folder.display());
        }
    }
}

fn require(holds: bool, flaw: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(flaw()) }
}
