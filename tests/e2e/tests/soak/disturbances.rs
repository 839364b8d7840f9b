//! The two hosts, and what is done to them.

use crate::PLUGINS;
use windlass_e2e::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disturbance {
    Swap,
    CutWatches,
    KillLeader,
    RestartApiServer,
    StopLeader,
}

impl Disturbance {
    pub const ALL: [Self; 5] =
        [Self::Swap, Self::CutWatches, Self::KillLeader, Self::RestartApiServer, Self::StopLeader];

    pub fn ends_a_host(self) -> bool {
        matches!(self, Self::KillLeader | Self::StopLeader)
    }
}

pub struct Site {
    install: Install<'static>,
    hosts: [Host; 2],
    proxy: Proxy,
    swaps: u32,
}

impl Site {
    pub fn start() -> Self {
        let (install, proxy) = (cluster().install("soak"), cluster().proxy());
        let hosts = [(); 2].map(|()| install.host().elect().through(&proxy).start());
        for name in PLUGINS {
            install.push(plugin(name), name, "");
        }
        Self { install, hosts, proxy, swaps: 0 }
    }

    /// Waits until one host leads, with every plugin running.
    fn leader(&mut self) -> &mut Host {
        let is_working = |host: &Host| {
            let metrics = host.metrics();
            let running =
                metrics.text.lines().filter(|line| line.starts_with("windlass_plugin_blocked{"));
            host.is_leader()
                && running.filter(|line| line.ends_with(" 0.0")).count() == PLUGINS.len()
        };
        let index =
            wait_for("a leader with five plugins", || self.hosts.iter().position(is_working));
        &mut self.hosts[index]
    }

    pub fn disturb(&mut self, disturbance: Disturbance) {
        match disturbance {
            Disturbance::Swap => self.swap(),
            Disturbance::CutWatches => {
                self.proxy.expire_watches("deploymenttargets");
                for resource in
                    ["workloads", "deploymenttargets", "virtualmachines", "deployments", "cpods"]
                {
                    self.proxy.cut_watches(resource);
                }
            }
            Disturbance::KillLeader => {
                let leader = self.leader();
                leader.kill();
                leader.restart();
            }
            Disturbance::RestartApiServer => cluster().restart_api_server(),
            Disturbance::StopLeader => self.leader().restart(),
        }
        self.leader();
    }

    /// The next plugin in turn gets the same logic under a new digest.
    fn swap(&mut self) {
        self.swaps += 1;
        let name = PLUGINS[self.swaps as usize % PLUGINS.len()];
        let file = scratch_dir().join("plugin.wasm");
        std::fs::write(&file, variant_of(plugin(name), self.swaps)).unwrap();
        self.install.push(file, name, "");
    }

    pub fn largest_resident_mib(&self) -> f64 {
        let resident =
            self.hosts.iter().map(|host| host.metrics().sum("process_resident_memory_bytes", &[]));
        resident.fold(0.0, f64::max) / f64::from(1 << 20)
    }

    /// No outage was blamed on a version.
    pub fn assert_every_swap_stands(&self) {
        for name in PLUGINS {
            self.install.wait_condition(name, "UpToDate", true);
        }
        for host in &self.hosts {
            assert!(
                !host.logs().contains("failed its probation") && !host.logs().contains("panicked")
            );
        }
    }

    pub fn assert_a_new_leader_writes_nothing(&mut self, namespace: &str) {
        self.wait_until_idle();
        let mark = cluster().audit();
        self.disturb(Disturbance::StopLeader);
        self.wait_until_idle();
        let log = mark.since().in_namespace(namespace).except("events");
        for name in PLUGINS {
            let writes = log.by(&self.install.plugin_user(name)).writes();
            assert!(writes.is_empty(), "{writes:#?}");
        }
    }

    fn wait_until_idle(&mut self) {
        let leader = self.leader();
        wait_until("the leader to have nothing to do", || {
            let metrics = leader.metrics();
            let busy = [
                "workqueue_depth",
                "controller_runtime_active_workers",
                "windlass_failing_objects",
                "windlass_throttled_objects",
            ];
            busy.iter().all(|name| metrics.sum(name, &[]) == 0.0)
        });
    }
}
