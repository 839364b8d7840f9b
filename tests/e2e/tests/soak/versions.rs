//! Pushing the plugins, and then the same logic under ever new digests.

use std::process::Command;

use windlass_e2e::*;

use crate::PLUGINS;
use crate::courier::{COURIER, Courier};

/// All but `cluster-priority`, which has one key and so can have no stages.
const STAGED: [&str; 5] = ["workload-fanout", COURIER, "haproxy-canary", "cpod-status", "binding"];

pub struct Versions<'a> {
    install: &'a Install<'a>,
    courier: &'a Courier,
    pushes: u32,
    swaps: usize,
    stages: usize,
    in_stage: Option<&'static str>,
}

impl<'a> Versions<'a> {
    pub fn install(install: &'a Install<'a>, courier: &'a Courier) -> Self {
        let mut versions =
            Self { install, courier, pushes: 0, swaps: 0, stages: 0, in_stage: None };
        let pushes = PLUGINS.map(|name| versions.push(name, json!([])));
        std::thread::scope(|scope| {
            for mut push in pushes {
                scope.spawn(move || push.run().success());
            }
        });
        versions
    }

    /// The next plugin in turn takes a new version at once.
    pub fn swap(&mut self) {
        let mut in_turn = PLUGINS.into_iter().rev().cycle().skip(self.swaps);
        let name = in_turn.find(|name| Some(*name) != self.in_stage).unwrap();
        self.swaps += 1;
        self.push(name, json!([])).run().success();
    }

    /// The next plugin in turn has two versions, each on half of its keys, until it is promoted.
    pub fn stage(&mut self) {
        let name = STAGED[self.stages % STAGED.len()];
        (self.stages, self.in_stage) = (self.stages + 1, Some(name));
        self.push(name, json!([{"percent": 50, "manual": true}])).arg("--no-wait").run().success();
        self.wait_for_stage(name);
    }

    pub fn promote(&mut self) {
        let name = self.in_stage.take().expect("a stage comes first");
        self.wait_for_stage(name);
        self.install.windlass(["promote", name]).success();
    }

    fn wait_for_stage(&self, name: &str) {
        let waits = |status: &Value| status["status"]["reason"] == "NeedsPromotion";
        self.install.statuses().wait(name, "its stage to wait", waits);
    }

    fn push(&mut self, name: &str, stages: Value) -> Command {
        self.pushes += 1;
        let mut config = json!({"rollout": {"stages": stages}});
        let component = match name {
            COURIER => {
                config["settings"] = self.courier.settings();
                guest("puppet-hooks")
            }
            _ => plugin(name),
        };
        let file = scratch_file("plugin.wasm", variant_of(component, self.pushes));
        let mut push = self.install.push_command(file, name, &config.to_string());
        if name == COURIER {
            let grants = scratch_file("grants.yaml", self.courier.grants().to_string());
            push.arg("--grants").arg(grants);
        }
        push
    }

    /// No outage was blamed on a version.
    pub fn assert_every_swap_stands(&self) {
        for name in PLUGINS {
            self.install.wait_condition(name, "UpToDate", true);
        }
    }
}
